#pragma once

#include <sys/socket.h>

#include "agent/background_work.h"
#include "agent/registry/maintenance_threads.h"
#include "commands/message.h"
#include "core/eviction/brake/turn.h"

namespace headroom {

/// All that works on the host under one configuration. A reload replaces it.
class HostService {
 public:
  HostService(Config config, const Path& state_folder, bool dry_run, Cache& cache, Monitor& monitor);

  /// Starts whatever is due. Call it from one thread, every `DiskWatcher::kInterval`.
  void tick();

  /// Asks it to leave the host alone for good, and returns whether it does by now. It can then be dropped without
  /// waiting for a scan or a prune.
  bool release_host();

  /// When the agent stops, rather than reloads.
  void leave() { node_.leave(); }

  /// Nothing if `stop` came before its turn. Safe from any thread.
  std::optional<Reply> answer(const Request& request, const ucred& caller, const std::stop_token& stop);

 private:
  const Config config_;
  const bool dry_run_;
  Monitor& monitor_;
  Host host_;
  SharedHost shared_{host_};
  std::atomic<bool> host_released_{false};
  Worker host_holder_;  ///< Takes the host and keeps it. It ends after all that could want it.
  const BrakeTurn turn_{host_.state_folder()};
  Brake brake_{config_, dry_run_};
  const JobContext context_;
  DiskWatcher disks_{config_, brake_, dry_run_};
  JobWatcher jobs_{context_, disks_, dry_run_};
  NodeService node_{context_, disks_};
  BackgroundWork background_{shared_, disks_, brake_, jobs_, node_, monitor_, dry_run_};
  registry::MaintenanceThreads cache_maintenance_;
};

}  // namespace headroom
