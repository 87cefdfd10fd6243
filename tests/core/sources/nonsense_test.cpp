#include <fmt/core.h>
#include <gmock/gmock.h>
#include <poll.h>

#include <array>
#include <thread>

#include "base/socket.h"
#include "tests/support/program.h"
#include "tests/support/stores.h"

namespace headroom::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string http(const std::string& body) {
  return fmt::format("HTTP/1.1 200 OK\r\nApi-Version: 1.45\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{}",
                     body.size(), body);
}

/// A socket that answers a ping well, if `pings`, and gives every other request the same answer.
class Babbler {
 public:
  struct Manner {
    bool pings = false;
    bool hangs_up = true;
  };

  Babbler(const Path& socket, std::string answer, Manner manner)
      : listener_{listen_unix(socket)}, answer_{std::move(answer)}, manner_{manner} {}

 private:
  void serve(const std::stop_token& stop) const {
    std::vector<Fd> kept_open;
    while (!stop.stop_requested()) {
      if (pollfd waiting{listener_.get(), POLLIN}; ::poll(&waiting, 1, 20) <= 0) continue;
      Fd connection{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)};
      std::array<char, 4096> request{};
      if (::read(connection.get(), request.data(), request.size()) <= 0) continue;
      const bool is_ping = std::string_view{request.data(), request.size()}.find("/_ping") != std::string_view::npos;
      const std::string answer = is_ping && manner_.pings ? http("OK") : answer_;
      ::send(connection.get(), answer.data(), answer.size(), MSG_NOSIGNAL);
      if (!manner_.hangs_up) kept_open.push_back(std::move(connection));
    }
  }

  Fd listener_;
  std::string answer_;
  Manner manner_;
  std::jthread thread_{[this](const std::stop_token& stop) { serve(stop); }};
};

class Nonsense : public testing::Test {
 protected:
  /// Checks that a layout beside the source is still pruned, and returns the warnings.
  std::vector<std::string> warnings_beside_a_layout(const std::string& source) const {
    write_layout(scratch / "layout", make_image({noise_layer(kib(8), 1)}));
    write_layout(scratch / "layout", make_image({noise_layer(kib(8), 2)}));
    const Headroom headroom{"min_age = 0\n[[source]]\n" + source + path_source("layout", scratch / "layout")};
    const Json report = headroom.json({"prune", "--free", "100%"}, 3);
    EXPECT_THAT(removed_names(report), ElementsAre(scratch / "layout")) << source;
    return report["warnings"].strings();
  }

  Scratch scratch;
};

TEST_F(Nonsense, FromAnEnginesSocketCostsOnlyThatSource) {
  for (const std::string& answer :
       {noise(kib(1), 1), http("<html>"), http("[[]]"), http(R"({"store": 7, "DockerRootDir": []})")}) {
    const Babbler engine{scratch / "engine.sock", answer, {}};
    for (const std::string kind : {"docker", "podman", "containerd", "builder"}) {
      const std::string source =
          fmt::format("kind = \"{}\"\nhost = \"{}/engine.sock\"\n", kind, scratch.path().native());
      EXPECT_THAT(warnings_beside_a_layout(source), ElementsAre(testing::StartsWith(kind)));
    }
  }
}

TEST_F(Nonsense, AnAnswerThatBreaksOffOrStallsHalfWayCostsOnlyThatSource) {
  const std::string whole = http(R"({"DockerRootDir": "/nowhere", "Driver": "overlay2"})");
  const Path socket = scratch / "engine.sock";
  for (const bool hangs_up : {true, false}) {
    const Babbler engine{socket, whole.substr(0, whole.size() - 20), {.pings = true, .hangs_up = hangs_up}};
    EXPECT_THAT(
        warnings_beside_a_layout(fmt::format("kind = 'docker'\nhost = '{}'\n", socket.native())),
        ElementsAre(testing::AllOf(testing::StartsWith("docker"), HasSubstr(hangs_up ? "closed" : "timed out"))));
  }
}

TEST_F(Nonsense, InAnEnginesFilesCostsOnlyThatSource) {
  const auto source = [&](const std::string& kind) {
    return fmt::format("kind = \"{0}\"\nhost = \"{1}/none.sock\"\nroot = \"{1}/{0}\"\n", kind, scratch.path().native());
  };
  put(scratch / "containerd/io.containerd.metadata.v1.bolt/meta.db", noise(kib(64), 1));
  EXPECT_THAT(warnings_beside_a_layout(source("containerd")), ElementsAre(HasSubstr("meta.db")));
  put(scratch / "builder/runc-overlayfs/containerdmeta.db", noise(kib(64), 2));
  EXPECT_THAT(warnings_beside_a_layout(source("builder")), ElementsAre(HasSubstr("containerdmeta.db")));
  put(scratch / "podman/overlay-layers/layers.json", R"([{"id": "../../../etc"}])");
  EXPECT_THAT(warnings_beside_a_layout(source("podman")), ElementsAre(HasSubstr("is not an id")));
}

}  // namespace
}  // namespace headroom::test
