#pragma once

#include <string>
#include <vector>

#include "core/host/cache_maintenance.h"
#include "store/cache/holdings.h"
#include "store/cache/verify.h"

namespace headroom {

/// A result in both forms.
struct Rendered {
  std::string text;
  Json::Members json;
};

/// `added` is how much the cache grew.
Rendered render_import(const CacheName& name, const Transfer& transfer, Bytes added, const Trimming& trimming);
Rendered render_export(const CacheName& name, const Location& location, const Transfer& transfer);
Rendered render_tags(const std::vector<CacheTag>& tags, TimePoint now);
Rendered render_removed(const std::vector<std::string>& names);
Rendered render_tidying(const Tidying& tidying);
Rendered render_stats(const CacheStats& stats, const Path& folder, Bytes limit);
Rendered render_verification(const Verification& verification);

}  // namespace headroom
