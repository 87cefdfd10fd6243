#include "core/sources/docker/api.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "core/sources/owners_socket.h"
#include "oci/reference.h"

namespace headroom {
namespace {

/// From 1.52 on, /system/df has another shape.
constexpr int kHighestVersion = 51;
constexpr int kFirstWithDfTypes = 42;
constexpr int kFirstWithPruneTimestamps = 43;
constexpr std::size_t kLongestEvent = mib(1).count;

std::string timestamp(TimePoint time) {
  constexpr std::int64_t kNanos = 1'000'000'000;
  return fmt::format("{}.{:09}", unix_nanos(time) / kNanos, unix_nanos(time) % kNanos);
}

/// Exec and health events are left out: they are many, and change nothing on disk.
std::string events_path(TimePoint since) {
  const std::string_view filters = R"({"event":["create","start","die","destroy","commit","pull","push","tag",)"
                                   R"("untag","delete","import","load","save","prune"]})";
  return fmt::format("/events?filters={}&since={}", url_encode(filters), timestamp(since));
}

Activity activity_of(std::string_view line) {
  const Json event = Json::parse(line, "an event from Docker");
  const std::string type = event["Type"].string();
  const std::string action = event["Action"].string();
  Activity activity{.time = from_unix_nanos(event["timeNano"].integer())};
  if (type == "container" && action != "destroy") activity.used = event["Actor"]["Attributes"]["image"].string();
  if (type == "image" && action != "untag" && action != "delete") activity.used = event["Actor"]["ID"].string();
  activity.used = familiar_name(activity.used);
  return activity;
}

}  // namespace

std::string engine_message(const HttpResponse& response) {
  try {
    return Json::parse(response.body, "the answer")["message"].string();
  } catch (const Error&) {
    return std::string{trim(response.body).substr(0, 200)};
  }
}

HttpResponse DockerApi::exchange(HttpRequest request) const {
  const OwnersSocket checked{socket_, owner_.value_or(::geteuid())};
  request.unix_socket = checked.path();
  if (checked.path() != socket_) request.headers.emplace_back("Connection", "close");  // That path will name others.
  try {
    return send(request);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unreachable) throw;
    if (::access(socket_.c_str(), W_OK) != 0 && errno == EACCES) throw errno_error("connect to", socket_.native());
    throw Error{error.kind(), error.what(), Hint{"start the engine, or correct this source's host"}};
  }
}

void DockerApi::negotiate() {
  const HttpResponse pong =
      exchange({.url = "http://docker/_ping", .unix_socket = socket_, .timeout = kQuestionTimeout / 2});
  const std::string version = pong.header("api-version");
  const std::optional<std::uint64_t> minor =
      version.starts_with("1.") ? parse_unsigned(version.substr(2)) : std::nullopt;
  if (!pong.ok() || !minor) {
    throw Error{ErrorKind::corrupt, fmt::format("{} does not answer as a Docker engine does", socket_.native()),
                Hint{"correct this source's host"}};
  }
  minor_version_ = static_cast<int>(std::min<std::uint64_t>(*minor, kHighestVersion));
}

int DockerApi::minor_version() {
  if (minor_version_ == 0) negotiate();
  return minor_version_;
}

HttpRequest DockerApi::request(const std::string& method, const std::string& path) {
  return {.method = method, .url = fmt::format("http://docker/v1.{}{}", minor_version(), path), .unix_socket = socket_};
}

HttpResponse DockerApi::call(const std::string& method, const std::string& path, Duration timeout) {
  HttpRequest made = request(method, path);
  made.timeout = timeout;
  return exchange(made);
}

HttpResponse DockerApi::post(const std::string& path, const Json& body, Duration timeout) {
  HttpRequest made = request("POST", path);
  made.headers = {{"Content-Type", "application/json"}};
  made.body = body.dump();
  made.timeout = timeout;
  return exchange(made);
}

Json DockerApi::json(const std::string& method, const std::string& path, Duration timeout) {
  const HttpResponse response = call(method, path, timeout);
  const std::string action = fmt::format("{} {}", method, path.substr(0, path.find('?')));
  if (!response.ok()) throw refusal(action, response);
  return Json::parse(response.body, "the answer to " + action);
}

Json DockerApi::inspect(const std::string& path) {
  const HttpResponse response = call("GET", path + "/json");
  if (response.status == kNotFound) return {};
  if (!response.ok()) throw refusal("GET " + path, response);
  Json described = Json::parse(response.body, "the answer to GET " + path);
  if (!described["Id"].is_null() || !described["ID"].is_null()) return described;
  throw Error{ErrorKind::corrupt, fmt::format("the answer to GET {} describes nothing", path),
              Hint{"see the engine's log"}};
}

Error DockerApi::refusal(const std::string& action, const HttpResponse& response) const {
  const std::string message = engine_message(response);
  const bool full = message.find("no space left on device") != std::string::npos;
  return Error{full ? ErrorKind::disk_full : ErrorKind::failed,
               fmt::format("the engine at {} refused {} ({}): {}", socket_.native(), action, response.status, message),
               Hint{full ? "free a few MiB by hand; the agent keeps ballast for this" : "see the engine's log"}};
}

std::vector<DockerContainer> DockerApi::containers() {
  const Json listed = json("GET", "/containers/json?all=1");
  if (!listed.is_array()) throw Error{ErrorKind::corrupt, "the engine's list of containers is not a list"};
  std::vector<DockerContainer> all;
  for (const Json& summary : listed.elements()) {
    const std::vector<std::string> names = summary["Names"].strings();
    const std::string id = summary["Id"].string();
    if (id.empty()) throw Error{ErrorKind::corrupt, "the engine lists a container that has no id"};
    const std::string name =
        names.empty() ? id.substr(0, 12) : names.front().substr(names.front().starts_with('/') ? 1 : 0);
    const std::chrono::seconds created{std::clamp<std::int64_t>(summary["Created"].integer(), 0, 1LL << 33)};
    all.push_back({id, name, summary["ImageID"].string(), TimePoint{created}, summary});
  }
  return all;
}

std::set<std::string> DockerApi::records_in_use() {
  // Before 1.42 the engine also sizes every volume, and refuses while another such call runs.
  const std::string path = minor_version() >= kFirstWithDfTypes ? "/system/df?type=build-cache" : "/system/df";
  std::set<std::string> ids;
  for (const Json& record : json("GET", path)["BuildCache"].elements()) {
    if (record["InUse"].boolean()) ids.insert(record["ID"].string());
  }
  return ids;
}

std::string DockerApi::until_filter(TimePoint time) {
  // Engines that take a timestamp round a duration's start down to the second, and so would spare too much.
  if (minor_version() >= kFirstWithPruneTimestamps) return timestamp(time);
  constexpr std::chrono::milliseconds kUnit{1};
  return fmt::format("{}ms", std::max<Duration>(wall_time() - time, kUnit) / kUnit);
}

std::map<std::string, TimePoint> DockerApi::uses_since(TimePoint since) {
  const HttpResponse response = call("GET", events_path(since) + "&until=" + timestamp(std::max(since, wall_time())));
  if (!response.ok()) throw refusal("GET /events", response);
  std::map<std::string, TimePoint> uses;
  for (const std::string_view line : split(response.body, '\n')) {
    const Activity activity = activity_of(line);
    if (!activity.used.empty()) uses[activity.used] = std::max(uses[activity.used], activity.time);
  }
  return uses;
}

void DockerApi::stream_events(TimePoint since, const std::stop_token& stop,
                              const std::function<void(const Activity&)>& report) {
  std::string pending;
  HttpRequest made = request("GET", events_path(since));
  made.timeout.reset();
  made.stop = stop;
  made.on_data = [&](const HttpResponse& /*head*/, std::string_view data) {
    pending += data;
    for (std::size_t end = 0; (end = pending.find('\n')) != std::string::npos; pending.erase(0, end + 1)) {
      if (end > 0) report(activity_of(std::string_view{pending}.substr(0, end)));
    }
    return pending.size() < kLongestEvent;
  };
  const HttpResponse response = exchange(made);
  if (!response.ok() && !stop.stop_requested()) throw refusal("GET /events", response);
}

}  // namespace headroom
