#pragma once

#include <sys/socket.h>

#include "agent/keeper.h"
#include "agent/registry/upkeep.h"
#include "commands/message.h"
#include "core/eviction/brake/turn.h"

namespace headroom {

/// All that works on the host under one configuration. A reload replaces it.
class Crew {
 public:
  Crew(Config config, const Path& state_folder, bool dry_run, Cache& cache, Monitor& monitor);

  /// Starts whatever is due. Call it from one thread, every `Watch::kInterval`.
  void tick();

  /// Asks the crew to leave the host alone for good, and returns whether it does by now. It can then be dropped without
  /// waiting for a scan or a prune.
  bool stand_down();

  /// Nothing if `stop` came before its turn. Safe from any thread.
  std::optional<Reply> answer(const Request& request, const ucred& caller, const std::stop_token& stop);

 private:
  const Config config_;
  const bool dry_run_;
  Monitor& monitor_;
  Host host_;
  SharedHost shared_{host_};
  std::atomic<bool> stood_down_{false};
  Worker occupier_;  ///< Takes the host and keeps it. It ends after all that could want it.
  const BrakeTurn turn_{host_.state_folder()};
  Brake brake_{config_, dry_run_};
  const Desk desk_;
  Watch watch_{config_, brake_, dry_run_};
  Foreman foreman_{desk_, watch_, dry_run_};
  Keeper keeper_{shared_, watch_, brake_, foreman_, monitor_, dry_run_};
  registry::Upkeep upkeep_;
};

}  // namespace headroom
