#include "tests/support/fake_cluster.h"

#include <fmt/core.h>

#include "base/text.h"

namespace headroom::test {
namespace {

Json parse(const std::string& text) { return Json::parse(text.empty() ? "null" : text, "a test's object"); }
http::Response ok(const Json& object) { return {200, {}, object.dump()}; }

Json review(const std::string& token) {
  const std::vector<std::string_view> words = split(token, ' ');
  if (words.size() != 2) return parse(R"({"status": {"error": "invalid bearer token"}})");
  return parse(fmt::format(R"({{"status": {{"authenticated": true, "audiences": ["{}"],
                               "user": {{"extra": {{"authentication.kubernetes.io/pod-uid": ["{}"]}}}}}}}})",
                           words[0], words[1]));
}

}  // namespace

FakeCluster::FakeCluster()
    : server_{{.port = 0}, std::nullopt, [this](const http::Request& request) {
                const auto body = std::make_shared<std::string>();
                const auto take = [body](std::string_view data) {
                  *body += data;
                  return std::optional<http::Response>{};
                };
                return http::Receiver{take, [this, &request, body] { return answer(request, *body); }};
              }} {
  put(account_ / "token", "the agent's");
  set(kNodePath, R"({"metadata": {"name": "node1"}})");
  set("/api/v1/pods", "{}");
}

KubernetesConfig FakeCluster::config() const {
  return {.node = "node1", .api = "http://" + server_.address().string(), .account = account_.path()};
}

std::string FakeCluster::table() const {
  return fmt::format("[kubernetes]\nnode = 'node1'\napi = '{}'\naccount = '{}'\n", config().api,
                     account_.path().native());
}

void FakeCluster::set_health(Health health) {
  const std::lock_guard lock{mutex_};
  health_ = health;
  recovered_.notify_all();
}

void FakeCluster::store(const std::string& path, const Json& object) {
  const Json metadata = object["metadata"].is_null() ? Json::object({}) : object["metadata"];
  objects_[path] = object.with("metadata", metadata.with("resourceVersion", std::to_string(++version_)));
}

void FakeCluster::set(const std::string& path, const std::string& json) {
  const std::lock_guard lock{mutex_};
  store(path, parse(json));
}

Json FakeCluster::get(const std::string& path) {
  const std::lock_guard lock{mutex_};
  return objects_.contains(path) ? objects_.at(path) : Json{};
}

void FakeCluster::set_before_patch(const std::string& path, const std::string& json) {
  const std::lock_guard lock{mutex_};
  before_patch_[path] = parse(json);
}

std::vector<Json> FakeCluster::requests(const std::string& pattern) {
  const std::lock_guard lock{mutex_};
  std::vector<Json> bodies;
  for (const auto& [line, body] : requests_) {
    if (matches_pattern(pattern, line)) bodies.push_back(body);
  }
  return bodies;
}

http::Response FakeCluster::answer(const http::Request& request, const std::string& body) {
  const Json sent = parse(body);
  std::unique_lock lock{mutex_};
  requests_.emplace_back(request.method + " " + request.path, sent);
  const bool is_well = health_ == Health::well;
  recovered_.wait(lock, [&] { return health_ != Health::hanging; });
  if (!is_well) return http::plain_text(503, "etcd is down");
  if (request.parameter("watch")) return {};
  if (request.path.ends_with("/tokenreviews")) return ok(review(sent["spec"]["token"].string()));
  if (request.method == "POST") return ok(sent);
  if (!objects_.contains(request.path)) return http::plain_text(404, "not found");
  if (request.method == "DELETE") return ok(objects_.extract(request.path).mapped());
  if (request.method != "PATCH") return ok(objects_.at(request.path));

  if (const auto rival = before_patch_.extract(request.path)) store(request.path, rival.mapped());
  const Json object = objects_.at(request.path);
  const std::string version = sent["metadata"]["resourceVersion"].string();
  if (!version.empty() && version != object["metadata"]["resourceVersion"].string())
    return http::plain_text(409, "the object has been modified");
  store(request.path, object.with("spec", sent["spec"]));
  return ok(objects_.at(request.path));
}

}  // namespace headroom::test
