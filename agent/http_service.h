#pragma once

#include <list>

#include "agent/http/server.h"
#include "agent/monitor.h"
#include "agent/registry/registry.h"

namespace headroom {

/// All that `[http]` makes the agent serve: its ports, and which part answers which path.
class HttpService {
 public:
  /// Reads the files that `config` names, and listens.
  HttpService(const HttpConfig& config, Cache& cache, Monitor& monitor);
  ~HttpService() { registry_.stop(); }

  /// Throws if one could not start for a fault in those files. It takes none of the configured ports.
  static void rehearse(HttpConfig config, Cache& cache);

  /// Logs what is served where.
  void announce() const;

  /// The main port's.
  const ListenAddress& address() const { return servers_.front().address(); }

  /// Call it now and then.
  void tick() { registry_.tidy(); }

 private:
  http::Answer answer(const http::Request& request);

  const HttpConfig config_;
  Monitor& monitor_;
  registry::Registry registry_;
  std::list<http::Server> servers_;
};

}  // namespace headroom
