#pragma once

#include <map>

#include "core/config/config.h"
#include "core/sources/source.h"
#include "store/cache/holdings.h"

namespace headroom {

extern const SourceKind kCacheKind;

/// headroom's own cache in the prune plan. Each tag is an item, and so are each dead upload and what nothing leads to.
class CacheSource : public Source {
 public:
  CacheSource(const Path& folder, const Graces& graces) : folder_{folder}, cache_{folder, graces} {}
  CacheSource(const Config& config, const Path& state_folder, std::stop_token stop = {});

  const SourceKind& kind() const override { return kCacheKind; }
  std::string name() const override { return folder_; }
  Survey survey(Purpose purpose) override;
  Removal remove(const Item& item) override { return remove_all({&item}).front(); }
  std::vector<Removal> remove_all(const std::vector<const Item*>& items) override;
  /// One collection serves them all.
  std::size_t batch_size(const Item& /*item*/) const override { return SIZE_MAX; }

  /// What the collections after its removals have done.
  const Collection& collected() const { return collected_; }

 private:
  bool is_mirrored(const std::string& repository) const;
  void list_uploads(Listing& listing);

  Path folder_;
  Cache cache_;
  std::vector<MirrorConfig> mirrors_;
  std::stop_token stop_;  ///< Cuts a collection short.
  Collection collected_;
  std::map<std::string, CacheTag> tags_;  ///< Of the last survey, by item id.
};

/// Null until the cache has been used.
std::shared_ptr<Source> find_cache(const Config& config, const Path& state_folder);

}  // namespace headroom
