#pragma once

#include <list>

#include "agent/bridge_port.h"
#include "agent/http/server.h"
#include "agent/monitor.h"
#include "agent/registry/registry.h"

namespace headroom {

/// All that `[http]` makes the agent serve: its ports, and which part answers which path.
class HttpService {
 public:
  /// Reads the files that `config` names, and listens. Jobs' logins are kept in `state_folder`, if there is one.
  HttpService(const HttpConfig& config, Cache& cache, Monitor& monitor, const Path& state_folder = {});
  ~HttpService() { registry_.stop(); }

  /// Throws if one could not start for a fault in those files. It takes none of the configured ports.
  static void rehearse(HttpConfig config, Cache& cache);

  /// Logs what is served where.
  void announce() const;

  /// The main port's.
  const ListenAddress& address() const { return servers_.front().address(); }

  /// Where a container without the host's network reaches the registry now, if it can.
  std::optional<ListenAddress> address_for_containers();

  /// Also listens for a node's pods, without TLS. They are served as containers on the bridge are, and `grant` answers
  /// at `kPodGrantPath`.
  void serve_pods(const ListenAddress& address, std::function<bool(const sockaddr& peer)> admits, http::Handler grant);

  registry::JobLogins& job_logins() { return job_logins_; }
  const registry::Registry& registry() const { return registry_; }

  /// Call it now and then.
  void tick();

 private:
  http::Answer answer(const http::Request& request);

  const HttpConfig config_;
  Monitor& monitor_;
  registry::JobLogins job_logins_;
  registry::Registry registry_;
  std::list<http::Server> servers_;
  std::optional<BridgePort> bridge_;
};

}  // namespace headroom
