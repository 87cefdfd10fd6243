#pragma once

#include <map>
#include <mutex>

#include "agent/http/server.h"
#include "base/clock.h"

namespace headroom {

/// A port on this host's address in the containers' network, for builders that cannot reach its loopback. It takes
/// connections from containers and from this host only. The bridge may come and change while the agent runs. Safe from
/// any thread.
class BridgePort {
 public:
  BridgePort(std::string bridge, std::uint16_t port, http::Handler handler);

  /// Listens, unless it does already. Nothing if there is no such bridge now, or if the port cannot be had.
  std::optional<ListenAddress> open();
  /// Call it now and then, from one thread.
  void tick();

 private:
  const std::string bridge_;
  const std::uint16_t port_;
  const http::Handler handler_;
  Stopwatch since_look_;
  std::mutex mutex_;
  bool complained_ = false;
  /// By address. One stays when its address goes, as ending it would wait for its requests.
  std::map<std::string, http::Server> servers_;
};

}  // namespace headroom
