#include <gmock/gmock.h>
#include <poll.h>

#include <thread>

#include "base/socket.h"
#include "core/host/prune.h"
#include "core/sources/docker/source.h"
#include "core/sources/layout/source.h"
#include "tests/support/stores.h"

namespace headroom::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::Not;

std::string http(int status, const std::string& body) {
  return fmt::format("HTTP/1.1 {} X\r\nApi-Version: 1.45\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{}", status,
                     body.size(), body);
}

/// Makes the answer to a request from `serve`, which carries it out and gives the true one.
using Fault = std::function<std::string(const std::function<std::string()>& serve)>;

/// A Docker engine with a classic store and the pulled images "idle" and "busy", of which a container uses the second.
/// It gets one request wrong.
class FaultyEngine {
 public:
  FaultyEngine(const Path& folder, std::size_t faulty_request, Fault fault)
      : root_{folder / "docker"},
        listener_{listen_unix(folder / "docker.sock")},
        faulty_request_{faulty_request},
        fault_{std::move(fault)} {
    Json::Members names;
    for (const std::string name : {"idle", "busy"}) {
      put(root_ / "overlay2" / name / "data", name);
      put(record_of(name) / "cache-id", name);
      put(file_of(name), fmt::format(R"({{"rootfs": {{"diff_ids": ["{}"]}}}})", id_of(name + " layer")));
      names.emplace_back(name, Json::object({{name + "@" + id_of(name), id_of(name)}}));
    }
    put(root_ / "image/overlay2/repositories.json", Json::object({{"Repositories", Json::object(names)}}).dump());
    thread_ = std::jthread{[this](const std::stop_token& stop) { listen(stop); }};
  }

  bool has(const std::string& name) const { return fs::exists(file_of(name)); }

  /// Stops it, and returns the first line of each request.
  std::vector<std::string> requests() {
    thread_ = {};
    return requests_;
  }

 private:
  static std::string id_of(const std::string& name) { return Digest::of(name).string(); }
  Path record_of(const std::string& name) const {
    return root_ / "image/overlay2/layerdb/sha256" / Digest::of(name + " layer").hex();
  }
  Path file_of(const std::string& name) const {
    return root_ / "image/overlay2/imagedb/content/sha256" / Digest::of(name).hex();
  }

  void listen(const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      if (pollfd waiting{listener_.get(), POLLIN}; ::poll(&waiting, 1, 2) <= 0) continue;
      const Fd connection{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)};
      std::string request(4096, '\0');
      if (::read(connection.get(), request.data(), request.size()) <= 0) continue;
      requests_.push_back(request.substr(0, request.find('\r')));
      const auto truly = [&] { return serve(requests_.back()); };
      const std::string answer = requests_.size() == faulty_request_ ? fault_(truly) : truly();
      ::send(connection.get(), answer.data(), answer.size(), MSG_NOSIGNAL);
    }
  }

  std::string serve(const std::string& request) const {
    const auto asks = [&](const std::string& part) { return request.find(part) != std::string::npos; };
    if (asks("/info"))
      return http(200, Json::object({{"DockerRootDir", root_.native()}, {"Driver", "overlay2"}}).dump());
    if (asks("/containers/json?all"))
      return http(200, fmt::format(R"([{{"Id": "c", "ImageID": "{}"}}])", id_of("busy")));
    if (asks("/containers/json")) return http(200, "[]");
    if (asks("/volumes")) return http(200, "{}");
    if (!asks("/images/")) return http(200, "");
    const std::string name = asks(id_of("idle")) ? "idle" : "busy";
    if (!has(name)) return http(404, "{}");
    if (!request.starts_with("DELETE")) return http(200, Json::object({{"Id", id_of(name)}}).dump());
    fs::remove(file_of(name));
    fs::remove_all(root_ / "overlay2" / name);
    fs::remove_all(record_of(name));
    return http(200, fmt::format(R"([{{"Deleted": "{}"}}])", id_of(name)));
  }

  Path root_;
  Fd listener_;
  std::size_t faulty_request_;
  Fault fault_;
  std::vector<std::string> requests_;
  std::jthread thread_;
};

/// Prunes all that may go, checks the outcome, and returns how many requests that took.
std::size_t prune_with_fault(std::size_t faulty_request, const Fault& fault) {
  const Scratch scratch;
  for (const int seed : {1, 2}) write_layout(scratch / "layout", make_image({noise_layer(kib(8), seed)}));
  FaultyEngine engine{scratch.path(), faulty_request, fault};
  Host host{{.discover = false,
             .min_age = {},
             .sources = {{.kind = &kDockerKind, .socket = scratch / "docker.sock"},
                         {.kind = &kLayoutKind, .path = scratch / "layout"}}},
            scratch / "no state"};
  const PruneRequest everything{[](const Filesystem& filesystem) { return Room{{filesystem.size.bytes}}; }};

  const PruneReport report = prune(host, everything);
  const auto reported = [&](ItemKind kind) { return std::ranges::count(report.removed, kind, &RemovalRecord::kind); };
  EXPECT_EQ(reported(ItemKind::unreachable_blobs), 1);
  EXPECT_LE(reported(ItemKind::image), engine.has("idle") ? 0 : 1);

  // Two more, as the fault may come only in the first.
  for (int again = 0; again < 2 && engine.has("idle"); ++again) prune(host, everything);
  EXPECT_FALSE(engine.has("idle"));
  EXPECT_TRUE(engine.has("busy"));
  const std::vector<std::string> requests = engine.requests();
  EXPECT_THAT(requests, testing::Each(Not(HasSubstr("force"))));
  return requests.size();
}

TEST(FaultyEngine, NoSingleWrongAnswerCostsAnImageInUseOrAnotherSourceOrIsReportedAsARemoval) {
  const auto answering = [](const std::string& answer) { return [=](const auto& /*serve*/) { return answer; }; };
  const std::map<std::string, Fault> faults{
      {"restart before", answering("")},
      {"restart after", [](const auto& serve) { return serve().substr(0, 0); }},
      {"cut off",
       [](const auto& serve) {
         std::string answer = serve();
         answer.pop_back();
         return answer;
       }},
      {"500", answering(http(500, R"({"message": "oops"})"))},
      {"full disk", answering(http(500, R"({"message": "no space left on device"})"))},
      {"null", answering(http(200, "null"))},
      {"empty object", answering(http(200, "{}"))},
      {"empty list", answering(http(200, "[]"))},
      {"only untagged", answering(http(200, R"([{"Untagged": "idle"}])"))},
      {"page", answering(http(200, "<html>"))},
  };
  const std::size_t requests = prune_with_fault(0, {});
  ASSERT_GT(requests, 8);
  for (const auto& [name, fault] : faults) {
    for (std::size_t request = 1; request <= requests; ++request) {
      SCOPED_TRACE(fmt::format("{} at request {}", name, request));
      prune_with_fault(request, fault);
    }
  }
}

}  // namespace
}  // namespace headroom::test
