#include <gmock/gmock.h>

#include "base/error.h"
#include "base/socket.h"
#include "core/host/configuration.h"
#include "tests/support/program.h"

namespace headroom::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(Discovery, FindsEachEngineAndEachUsersPodman) {
  const Scratch root;
  for (const char* socket : {"run/containerd/containerd.sock", "run/buildkit/buildkitd.sock", "run/podman/podman.sock",
                             "run/user/1000/podman/podman.sock"}) {
    fs::create_directories((root / socket).parent_path());
    listen_unix(root / socket);
  }
  fs::create_symlink("podman/podman.sock", root / "run/docker.sock");
  for (const char* store : {"var/lib", "home/a/.local/share", "home/b/.local/share"}) {
    fs::create_directories(root / store / "containers/storage/overlay-layers");
  }

  std::vector<std::string> found;
  for (const SourceConfig& source :
       discover_engines({root.path(), {{1000, 0, "/home/a"}, {1001, 0, "/home/b"}, {1002, 0, "/home/c"}}})) {
    const auto relative = [&](const Path& path) { return path.lexically_relative(root.path()).native(); };
    found.push_back(std::string{source.kind->name} + " " + relative(source.socket) + " " +
                    relative(source.root.value_or("")));
  }
  EXPECT_THAT(found, ElementsAre("containerd run/containerd/containerd.sock ", "builder run/buildkit/buildkitd.sock ",
                                 "podman run/podman/podman.sock var/lib/containers/storage",
                                 "podman run/user/1000/podman/podman.sock home/a/.local/share/containers/storage",
                                 "podman  home/b/.local/share/containers/storage"));
}

TEST(Discovery, FindsEachUsersOwnRootlessDockerButFollowsNoLinkOfTheirs) {
  const Scratch root;
  const uid_t self = ::geteuid();
  const auto socket_of = [&](uid_t user) { return root / "run/user" / std::to_string(user) / "docker.sock"; };
  for (const uid_t user : {self, self + 1, self + 2}) fs::create_directories(socket_of(user).parent_path());
  listen_unix(socket_of(self));
  listen_unix(socket_of(self + 1));  // It is not that user's.
  fs::create_symlink(socket_of(self), socket_of(self + 2));
  EXPECT_THAT(discover_engines({root.path(), {{self}, {self + 1}, {self + 2}}}),
              ElementsAre(testing::Field(&SourceConfig::socket, socket_of(self))));
}

std::string complaint_about(const std::string& source) {
  try {
    parse_config("[[source]]\n" + source, "config.toml");
  } catch (const Error& error) {
    return error.describe();
  }
  return "accepted";
}

TEST(SourceConfig, MistakesAreRefusedByName) {
  EXPECT_THAT(complaint_about("kind = 'docker'\nremove_idle.builder = '1d'"), HasSubstr("builders"));
  EXPECT_THAT(complaint_about("kind = 'layout'\npath = '/srv/a/*'\nidle = '1d'"), HasSubstr("idle"));
  EXPECT_THAT(complaint_about("kind = 'directory'"), HasSubstr("path"));
  EXPECT_THAT(complaint_about("kind = 'toolchain'"), HasSubstr("name: missing"));
  EXPECT_THAT(complaint_about("kind = 'toolchain'\nname = '/etc'"), HasSubstr("is no toolchain"));
  for (const std::string pattern : {"/", "/*", "/tmp", "/tmp/", "/usr/*", "/var/lib/*", "/srv/a/../../e*", "/usr/lib/*",
                                    "/home/*", "/home/*/*", "/var/lib/docker", "/var/lib/docker/*", "/usr/bin/*",
                                    "/etc/*", "/etc/ssh/*", "/usr/local/bin/*", "/usr/lib/systemd/system/*"}) {
    EXPECT_THAT(complaint_about("kind = 'directory'\npath = '" + pattern + "'"), HasSubstr("would let a prune delete"));
  }
  for (const std::string pattern : {"/tmp/*", "/usr/lib/jvm", "/usr/share/dotnet", "/home/*/_work/*"})
    EXPECT_EQ(complaint_about("kind = 'directory'\npath = '" + pattern + "'"), "accepted");
}

TEST(SourceConfig, ExamplesAreValid) {
  for (const char* name : {"github-self-hosted.toml", "github-hosted.toml"})
    EXPECT_GT(load_config(source_folder() / "examples" / name).sources.size(), 5U);
}

}  // namespace
}  // namespace headroom::test
