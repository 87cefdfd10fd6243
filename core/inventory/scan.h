#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "core/inventory/inventory.h"
#include "store/state/index.h"

namespace headroom {

/// The latest reported use of each name or id, by source.
using ReportedUses = std::map<std::string, std::map<std::string, TimePoint>>;

struct ScanRequest {
  Purpose purpose = Purpose::account;
  Path state_folder;
  std::vector<Path> also;              ///< Folders whose filesystems are of interest too.
  std::vector<Path> usual_roots;       ///< Where an engine that is down now, and was never seen, would keep its data.
  bool amid_jobs = false;              ///< Uses that follow each other closely may be those of different jobs.
  std::set<std::string> stale_mounts;  ///< Their points, as the last scan to `decide` found them.
};

/// Surveys the sources side by side and joins their answers. One that fails is shown as the index last knew it.
/// `reported` loses the uses that went into the index.
Inventory scan(const std::vector<std::shared_ptr<Source>>& sources, Index& index, const ScanRequest& request,
               ReportedUses& reported);

}  // namespace headroom
