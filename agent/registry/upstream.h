#pragma once

#include <memory>
#include <mutex>
#include <stop_token>

#include "core/config/http_config.h"
#include "oci/registry_connection.h"

namespace headroom::registry {

/// A mirrored registry, as a peer for the agent's whole life. It is given the mirror's own credentials or none, never
/// those of the agent's user, since whoever may pull here gets what they open. Safe from any thread.
class Upstream {
 public:
  /// Reads the password file. It is read again for each request, since some passwords last only hours.
  explicit Upstream(const MirrorConfig& config);

  /// `request.url` is a path under the repository. Throws an `unreachable` error for silence, a server's error, a rate
  /// limit, nonsense and a stop.
  HttpResponse ask(const std::string& repository, HttpRequest request);

  /// Whether it was unreachable a moment ago, so that what the cache can answer need not wait for it again.
  bool is_down();

  /// Ends the exchanges that are under way, and all later ones.
  void stop() { stopping_.request_stop(); }

 private:
  std::shared_ptr<RegistryConnection> server();
  void follow_password();
  void note_failure(const Error& error);

  std::string url_;
  Path password_file_;
  RegistrySettings settings_;
  std::stop_source stopping_;
  std::mutex mutex_;
  std::optional<Credentials> login_;
  std::shared_ptr<RegistryConnection> server_;
  std::size_t uses_ = 0;
  std::optional<Stopwatch> since_failure_;
};

}  // namespace headroom::registry
