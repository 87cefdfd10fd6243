#pragma once

#include <atomic>
#include <map>
#include <set>
#include <thread>

#include "agent/disk_watcher.h"
#include "agent/job_watcher.h"
#include "agent/monitor.h"
#include "agent/node_service.h"
#include "agent/shared_host.h"
#include "base/worker.h"

namespace headroom {

/// What the agent does of its own accord: it follows the sources, keeps the index current, prunes and dedupes.
class BackgroundWork {
 public:
  BackgroundWork(SharedHost& host, DiskWatcher& disks, Brake& brake, JobWatcher& jobs, NodeService& node,
                 Monitor& monitor, bool dry_run);
  ~BackgroundWork();

  /// Starts whatever is due, and does not wait for it. Call it from one thread, every `DiskWatcher::kInterval`.
  void tick();

  /// Tells of a change that no source reports. Safe from any thread.
  void scan_soon() { last_change_ = clock_.elapsed(); }

 private:
  void scan(Host& host);
  void prune(Host& host, const std::stop_token& stop);
  void lead_collectors(Host& host, const std::stop_token& stop);
  void dedupe(Host& host, const std::stop_token& stop);
  void follow(Host& host);
  void report(const PruneReport& report);
  /// Logs each message once for as long as it keeps coming.
  static void warn_once(std::set<std::string>& said, const std::vector<std::string>& warnings);

  SharedHost& host_;
  DiskWatcher& disks_;
  Brake& brake_;
  JobWatcher& jobs_;
  NodeService& node_;
  Monitor& monitor_;
  const bool dry_run_;
  const Stopwatch clock_;

  // Times are on `clock_`.
  std::atomic<Duration> last_activity_{};  ///< Of a source.
  std::atomic<Duration> last_change_{};    ///< Of any kind.
  std::atomic<Duration> last_scan_{};
  std::atomic<Duration> last_prune_{};
  std::atomic<Duration> prune_pause_{};  ///< Grows while prunes achieve nothing.
  std::atomic<Duration> next_lead_{};    ///< The soonest that a prune ahead of a collector may begin.
  DiskWatcher::Pressure pressure_ = DiskWatcher::Pressure::none;
  Duration ballast_tried_{};
  std::atomic<bool> dedupe_due_{false};

  // Only for whoever has the host.
  std::set<std::string> scan_warnings_;
  std::set<std::string> prune_warnings_;
  std::set<std::string> dedupe_warnings_;
  std::set<std::string> dry_removals_;
  Duration lead_pause_{};
  std::size_t layers_fingerprint_ = 0;
  bool missing_goal_ = false;
  std::map<std::string, std::jthread> followers_;

  Worker scanner_;
  Worker pruner_;
  Worker collector_leader_;
  Worker deduper_;
};

}  // namespace headroom
