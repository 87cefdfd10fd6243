#include <gmock/gmock.h>

#include "base/json.h"
#include "core/host/configuration.h"
#include "core/setup/journal.h"
#include "core/setup/mirror_settings.h"
#include "tests/support/scratch.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

const std::string kMirror = "http://127.0.0.1:5960";

/// The files of a host that has every engine, in a folder of the test's. Nothing here reaches an engine or a port.
class CacheSetup : public testing::Test {
 protected:
  SetupPlan plan() const {
    return plan_setup(config_, [&] { return engines_; });
  }

  std::vector<std::string> set_up() const {
    SetupPlan made = plan();
    SetupJournal{state_.path()}.apply(made);
    return made.warnings;
  }

  std::vector<std::string> undo() const {
    SetupJournal journal{state_.path()};
    const SetupPlan made = journal.plan_undo();
    journal.undo(made);
    return made.warnings;
  }

  std::map<Path, std::string> everything() const {
    std::map<Path, std::string> all;
    for (const Path& path : std::filesystem::recursive_directory_iterator{root_.path()})
      all[path] = is_directory(path) ? "a folder" : read_file(path).value();
    return all;
  }

  void expect_set_up_once_and_undone_exactly() const {
    const auto before = everything();
    EXPECT_THAT(set_up(), IsEmpty());
    EXPECT_TRUE(load_config(config_).http.value().builds);
    EXPECT_EQ(docker_mirrors(read_file(daemon_)).at(0), kMirror);
    EXPECT_THAT(plan().changes, IsEmpty());
    EXPECT_THAT(undo(), IsEmpty());
    EXPECT_EQ(everything(), before);
    EXPECT_TRUE(is_empty(state_.path()));
  }

  Scratch root_;
  Scratch state_;
  Path config_ = root_ / "headroom/config.toml";
  Path daemon_ = root_ / "docker/daemon.json";
  EngineFiles engines_{.docker = daemon_,
                       .buildkitd = root_ / "buildkit/buildkitd.toml",
                       .containerd = root_ / "containerd/certs.d",
                       .podman = root_ / "containers"};
};

TEST_F(CacheSetup, MakesMissingFilesAndRemovesThemAgain) {
  EXPECT_EQ(plan().changes.size(), 5U);
  EXPECT_THAT(plan().new_ports, ElementsAre(5959, 5960));
  EXPECT_THAT(everything(), IsEmpty());
  expect_set_up_once_and_undone_exactly();
}

TEST_F(CacheSetup, KeepsDockersFileHoweverItWasSaved) {
  for (const char* saved :
       {"", "{}", "{\n}\n", R"({"debug":true})", "\xEF\xBB\xBF{\r\n\t\"debug\": true\r\n}\r\n",
        R"({"registry-mirrors": []})", "{\n    \"registry-mirrors\" : [\n        \"http://127.0.0.1:1/\"\n    ]\n}"}) {
    SCOPED_TRACE(saved);
    put(daemon_, saved);
    expect_set_up_once_and_undone_exactly();
  }
  put(daemon_, "{\r\n\t\"debug\": true\r\n}\r\n");
  set_up();
  EXPECT_EQ(read_file(daemon_), "{\r\n\t\"registry-mirrors\": [\"" + kMirror + "\"],\r\n\t\"debug\": true\r\n}\r\n");
}

TEST_F(CacheSetup, KeepsItsOwnConfigurationHoweverItWasSaved) {
  for (const char* saved :
       {"# [cache]\n# builds = true\n", "min_age = '1h' # no line end", "[cache]", "[http]\nanonymous_push = true\n",
        "\xEF\xBB\xBF[ cache ]  # ours\r\nlimit = '1GB'\r\n[brake]\r\nenabled = false\r\n",
        "[cache]\n  builds=false # for now\n# builds = true\n"}) {
    SCOPED_TRACE(saved);
    put(config_, saved);
    expect_set_up_once_and_undone_exactly();
  }
  put(config_, "cache = { limit = '1GB' }\n");
  EXPECT_THAT([&] { plan(); }, testing::ThrowsMessage<Error>(HasSubstr("cannot add to the configuration")));
}

TEST_F(CacheSetup, KeepsALinkAndTheModeOfItsTarget) {
  using std::filesystem::perms;
  const Path target = put(root_ / "docker/managed.json", "{}");
  permissions(target, perms::owner_read | perms::owner_write);
  create_symlink(target, daemon_);
  set_up();
  EXPECT_TRUE(is_symlink(daemon_));
  EXPECT_THAT(docker_mirrors(read_file(target)), ElementsAre(kMirror));
  EXPECT_EQ(status(target).permissions(), perms::owner_read | perms::owner_write);
}

TEST_F(CacheSetup, GoesBeforeAndThroughTheMirrorThatAHostHas) {
  put(daemon_, R"({"registry-mirrors": ["http://127.0.0.1:1"]})");
  const Path hosts = put(*engines_.containerd / "docker.io/hosts.toml", "server = 'x'\n[host.'http://127.0.0.1:1']\n");
  expect_set_up_once_and_undone_exactly();
  set_up();
  EXPECT_EQ(load_config(config_).http.value().mirrors.at(0).url, "http://127.0.0.1:1");
  EXPECT_THAT(read_file(hosts).value(), testing::StartsWith("server = 'x'\n[host.\"http://127.0.0.1:5959\"]\n"));
}

TEST_F(CacheSetup, LeavesWhatItCannotReadOrWouldOverrideAndSaysSo) {
  put(daemon_, "{ // a comment\n}");
  put(*engines_.buildkitd, "[registry.\"docker.io\"]\nmirrors = ['127.0.0.1:1']\n");
  put(*engines_.podman / "registries.conf", "[[registry]]\nlocation = 'docker.io'\nblocked = true\n");
  const auto before = everything();
  EXPECT_THAT(set_up(), testing::UnorderedElementsAre(HasSubstr("daemon.json"), HasSubstr("to their mirrors"),
                                                      HasSubstr("another of Podman's files")));
  for (const auto& [path, content] : before) EXPECT_EQ(everything().at(path), content);
  EXPECT_THAT(read_file(*engines_.podman / "registries.conf.d/50-headroom.conf").value(),
              AllOf(HasSubstr("127.0.0.1:5959"), Not(HasSubstr("docker.io"))));

  put(daemon_, "{}");
  engines_.docker_has_mirror_flag = true;
  EXPECT_THAT(set_up(), Contains(HasSubstr("--registry-mirror=" + kMirror)));
  EXPECT_EQ(read_file(daemon_), "{}");
}

TEST_F(CacheSetup, HidesNeitherContainerdsDefaultHostsNorItsCertificates) {
  const Path hosts = *engines_.containerd / "docker.io/hosts.toml";
  for (const char* other : {"_default/hosts.toml", "docker.io/ca.crt"}) {
    put(*engines_.containerd / other, "");
    EXPECT_THAT(set_up(), ElementsAre(HasSubstr("would stop reading the files in"))) << other;
    EXPECT_FALSE(exists(hosts)) << other;
  }
  put(hosts, "ca = 'ca.crt'\n");
  EXPECT_THAT(set_up(), IsEmpty());
  EXPECT_THAT(read_file(hosts).value(), AllOf(HasSubstr("ca.crt"), HasSubstr("127.0.0.1:5959")));
}

TEST_F(CacheSetup, GoesOnPastAnEnginesFileThatCannotBeWritten) {
  SetupPlan made = plan();
  put(root_ / "docker", "no folder");
  SetupJournal{state_.path()}.apply(made);
  EXPECT_THAT(made.warnings, ElementsAre(HasSubstr("daemon.json")));
  EXPECT_EQ(made.changes.size(), 4U);
  EXPECT_TRUE(exists(*engines_.buildkitd));
}

TEST_F(CacheSetup, UndoKeepsWhatWasChangedSince) {
  set_up();
  put(daemon_, R"({"debug":true,"registry-mirrors":["http://127.0.0.1:1",")" + kMirror + "\"]}");
  put(config_, "min_age = '1h'\n" + read_file(config_).value() + "prefix = 'hub'\n");
  EXPECT_THAT(undo(), ElementsAre(HasSubstr("[[http.mirror]] stays")));
  EXPECT_EQ(Json::parse(read_file(daemon_).value(), "it").dump(),
            R"({"debug":true,"registry-mirrors":["http://127.0.0.1:1"]})");
  const Config config = load_config(config_);
  EXPECT_EQ(config.min_age, std::chrono::hours{1});
  EXPECT_FALSE(config.http.value().builds);
  EXPECT_EQ(config.http.value().mirrors.at(0).prefix, "hub");
}

TEST_F(CacheSetup, UndoComesBackToAFileThatWasBroken) {
  set_up();
  const std::string sound = read_file(daemon_).value();
  put(daemon_, sound + "}");
  EXPECT_THAT(undo(), ElementsAre(HasSubstr("daemon.json stays as it is")));
  put(daemon_, sound);
  EXPECT_THAT(undo(), IsEmpty());
  EXPECT_THAT(everything(), IsEmpty());
}

TEST_F(CacheSetup, WithoutDiscoveryChangesOnlyTheConfiguration) {
  put(config_, "discover = false\n");
  EXPECT_THAT(set_up(), ElementsAre(HasSubstr("discover = false")));
  EXPECT_EQ(read_file(config_), "discover = false\n\n[cache]\nbuilds = true\n");
  EXPECT_FALSE(exists(daemon_));
}

}  // namespace
}  // namespace headroom::test
