#pragma once

#include <string>
#include <vector>

#include "core/config/config.h"
#include "store/state/ledger.h"

/// A CI system's pod is a job from when it is bound to the node until it has ended.
namespace headroom {

struct NodePods;

/// The `run` of that pod's lease.
inline std::string run_of_pod(const std::string& uid) { return "pod/" + uid; }
/// Any lease that a caller asks for has a process, so none can pass for a pod's.
inline bool is_of_pod(const Lease& lease) { return !lease.process && lease.run.starts_with(run_of_pod("")); }

/// Begins and ends the pods' leases, with a reservation on each of `mounts`. Returns whether any has ended.
bool follow_pod_jobs(Ledger& ledger, const Config& config, const NodePods& pods, const std::vector<Path>& mounts);

/// What a project's pods should ask the scheduler for.
struct StorageRequest {
  std::string project;
  std::size_t runs = 0;  ///< On how many it is based.
  Bytes peak;            ///< The most that one of them took.
  Bytes request;

  /// As a pod's resources have it: "1200Mi".
  std::string quantity() const;
};

/// From the last runs of each job that ended in a pod, by the project's name. `jobs` has the newest first.
std::vector<StorageRequest> storage_requests(const std::vector<Lease>& jobs);

}  // namespace headroom
