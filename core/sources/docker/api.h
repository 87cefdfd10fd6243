#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/http.h"
#include "base/json.h"
#include "core/sources/client_program.h"
#include "core/sources/source.h"

namespace headroom {

struct DockerContainer {
  std::string id;
  std::string name;
  std::string image_id;
  TimePoint created;
  Json summary;  ///< As the engine lists it.
};

/// The Docker Engine API on a local socket, at the highest version that both sides know. Safe from any thread.
class DockerApi {
 public:
  static constexpr int kNotFound = 404;
  static constexpr int kConflict = 409;  ///< It is in use.

  /// With an `owner`, each call goes only to a socket of that user.
  explicit DockerApi(Path socket, std::optional<uid_t> owner = {}) : socket_{std::move(socket)}, owner_{owner} {}

  const Path& socket() const { return socket_; }
  std::optional<uid_t> owner() const { return owner_; }

  /// Asks for the engine's version again, as it may have been upgraded.
  void negotiate();
  /// 41 for API 1.41.
  int minor_version();

  /// Any status is an answer.
  HttpResponse call(const std::string& method, const std::string& path, Duration timeout = kQuestionTimeout);
  HttpResponse post(const std::string& path, const Json& body, Duration timeout);
  /// Throws unless the answer is 2xx.
  Json json(const std::string& method, const std::string& path, Duration timeout = kQuestionTimeout);
  /// The description of the image, container or command at `path`. Null if there is no such thing.
  Json inspect(const std::string& path);
  /// The error for an answer that is not 2xx; `disk_full` where the engine ran out of space.
  Error refusal(const std::string& action, const HttpResponse& response) const;

  /// Running or not.
  std::vector<DockerContainer> containers();
  /// The ids of the daemon's own cache records that a build is using.
  std::set<std::string> records_in_use();
  /// The value of a build prune's `until` filter that spares the records used after `time`.
  std::string until_filter(TimePoint time);

  /// The latest use of each image, by name or id, among the 256 events that the engine remembers.
  std::map<std::string, TimePoint> uses_since(TimePoint since);
  /// Reports events from `since` on, until the stream ends or a stop is requested.
  void stream_events(TimePoint since, const std::stop_token& stop, const std::function<void(const Activity&)>& report);

 private:
  HttpRequest request(const std::string& method, const std::string& path);
  HttpResponse exchange(HttpRequest request) const;

  Path socket_;
  std::optional<uid_t> owner_;
  std::atomic<int> minor_version_{0};
};

/// The engine's own words for a refusal.
std::string engine_message(const HttpResponse& response);

}  // namespace headroom
