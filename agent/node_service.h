#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <thread>

#include "agent/disk_watcher.h"
#include "core/host/job_context.h"

namespace headroom {

/// What the agent does for a Kubernetes node: it gives the CI pods their leases, tells the brake of them, and tells
/// the cluster of the room. It does nothing until a scan has found the source `kubernetes`. No caller but that of
/// `leave` waits for the API server. Safe from any thread.
class NodeService {
 public:
  NodeService(const JobContext& context, DiskWatcher& disks);
  ~NodeService();

  /// After each scan, by whoever has the host.
  void observe(Host& host, const Inventory& inventory);
  void after_prune(const PruneReport& report);
  /// Whether a pod's lease has ended since the last call.
  bool has_job_ended() { return job_ended_.exchange(false); }

  /// When the agent stops. Nothing says whether another will come, so this leaves the node as if none does.
  void leave();

 private:
  class Node;

  void give_up_ballast();

  const JobContext& context_;
  DiskWatcher& disks_;
  std::atomic<bool> job_ended_{false};
  std::mutex mutex_;
  bool left_ = false;
  std::unique_ptr<Node> node_;
};

}  // namespace headroom
