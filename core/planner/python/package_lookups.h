#pragma once

#include <string>
#include <vector>

#include "base/once.h"
#include "core/planner/python/index_client.h"
#include "core/planner/python/index_page.h"
#include "core/planner/python/wheel.h"
#include "store/state/plan_store.h"

namespace headroom {

/// What indexes offer, and what is in their wheels. Each question is asked once, and the answers are kept in the store
/// for later plans. A question without an answer throws. Safe from any thread.
class PackageLookups {
 public:
  /// Offline, only the store and folders are read.
  PackageLookups(bool offline, PlanStore& store) : offline_{offline}, store_{store} {}

  /// The files for Linux on a page, or in a folder on this machine. An absent page has none.
  const std::vector<PackageFile>& files_at(const std::string& location);
  const WheelContents& contents_of(const PackageFile& wheel);
  /// Empty unless the index has it as a file of its own.
  const std::string& metadata_of(const PackageFile& wheel);
  /// Nothing if that cannot be had either.
  std::optional<Bytes> size_of(const PackageFile& file);

 private:
  std::vector<PackageFile> read_page(const std::string& url);
  WheelContents download(const PackageFile& wheel);
  HttpResponse fetch(HttpRequest& request);

  bool offline_;
  PlanStore& store_;
  IndexClient client_;
  Once<std::vector<PackageFile>> pages_;
  Once<WheelContents> wheels_;
  Once<std::string> metadata_;
  Once<std::optional<Bytes>> sizes_;
};

}  // namespace headroom
