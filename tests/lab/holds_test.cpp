#include <fcntl.h>
#include <gmock/gmock.h>
#include <grp.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include <future>

#include "commands/agent_client.h"
#include "store/state/index.h"
#include "tests/support/docker_host.h"
#include "tests/support/served_cache.h"
#include "tests/support/stores.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;
namespace fs = std::filesystem;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

std::vector<std::string> prune_all(const Headroom& headroom) {
  return removed_names(headroom.json({"prune", "--free", "100%"}, 3));
}

Path old_folder(const Path& path) {
  make_old(put(path / "data", noise(mib(1), 1)).parent_path());
  return path;
}

class DockerHolds : public testing::TestWithParam<DockerStore> {
 protected:
  void SetUp() override { image_ = host_.pull("app", {busybox_layer()}); }

  void create_container(const Path& mounted) const {
    host_.docker.run({"create", "--network=none", "--volume", mounted.native() + ":/mounted", image_, "/bin/true"});
  }

  DockerHost host_{{.store = GetParam()}};
  std::string image_;
};

INSTANTIATE_TEST_SUITE_P(, DockerHolds,
                         testing::ValuesIn(lab_has("sid") ? std::vector{DockerStore::current_classic,
                                                                        DockerStore::current_containerd}
                                                          : std::vector{DockerStore::classic, DockerStore::containerd}),
                         [](const auto& instance) { return name_of(instance.param); });

TEST_P(DockerHolds, ImageThatWasPushedOnlyToHeadroomsOwnRegistryStays) {
  const std::string own = free_address();
  host_.headroom.configure(
      fmt::format("min_age = 0\nballast = 0\n{}[cache]\ngrace = 0\n[http]\nlisten = '{}'\nanonymous_push = true\n",
                  host_.docker.source(), own));
  const RunningAgent agent{host_.headroom};
  const std::string only_here = own + "/only-here:1";
  const std::string also_elsewhere = own + "/also-elsewhere:1";
  host_.build(only_here, "FROM scratch\nCOPY a /\n", {{"a", noise(mib(1), 1)}});
  host_.build(also_elsewhere, "FROM scratch\nCOPY b /\n", {{"b", noise(mib(1), 2)}});
  const std::string elsewhere = host_.registry.host() + "/kept-there:1";
  host_.docker.run({"tag", also_elsewhere, elsewhere});
  for (const std::string& name : {only_here, also_elsewhere, elsewhere}) host_.docker.run({"push", name});

  for (int round = 0; round < 2; ++round) prune_all(host_.headroom);
  EXPECT_TRUE(host_.has(only_here));
  EXPECT_FALSE(host_.has(also_elsewhere));
  EXPECT_THAT(host_.headroom.run({"why", only_here}).out, HasSubstr("only headroom's own cache"));
}

TEST_P(DockerHolds, FoldersThatStoppedContainersMountStayWhileDockerIsDown) {
  const Path seen = old_folder(host_.disk / "work/seen");
  const Path since = old_folder(host_.disk / "work/since");
  const Path idle = old_folder(host_.disk / "work/idle");
  const std::string folders = "min_age = 0\n" + path_source("directory", host_.disk / "work/*");
  host_.headroom.configure(folders + host_.docker.source());
  create_container(seen);
  host_.headroom.json({"status"});
  fs::create_directory_symlink(since, host_.disk / "link");
  create_container(host_.disk / "link");
  host_.docker.stop();

  const Headroom never_saw_it{folders + host_.docker.source()};
  EXPECT_THAT(prune_all(never_saw_it), IsEmpty());
  EXPECT_THAT(never_saw_it.run({"why", idle}).out, HasSubstr("may mount it"));
  EXPECT_THAT(prune_all(host_.headroom), ElementsAre(idle));
  host_.headroom.configure(folders);  // As when discovery no longer finds its socket.
  EXPECT_THAT(prune_all(host_.headroom), IsEmpty());
}

TEST_P(DockerHolds, RootOfAStoppedEngineStaysUnderAWidePattern) {
  host_.headroom.json({"status"});
  host_.docker.stop();
  const Path idle = old_folder(host_.disk / "idle");
  for (const char* pattern : {"[!l]*", "docker/*"}) {
    const std::string config = "min_age = 0\n" + path_source("directory", host_.disk / pattern);
    host_.headroom.configure(config);
    prune_all(host_.headroom);
    prune_all(Headroom{config});
  }
  EXPECT_FALSE(fs::exists(idle));
  host_.docker.start();
  EXPECT_TRUE(host_.has(image_));
}

TEST_P(DockerHolds, DedupeLinksNoBlobThatAContainerCanSee) {
  const TestLayer layer = noise_layer(mib(1), 7);
  const Path layouts = host_.disk / "layouts";
  for (const char* name : {"running", "stopped", "a", "b"}) write_layout(layouts / name, make_image({layer}));
  const auto links = [&](const char* name) {
    return fs::hard_link_count(layouts / name / layer.blob.descriptor.digest.blob_path());
  };
  create_container(layouts / "stopped");
  host_.docker.run({"run", "--detach", "--network=none", "--volume", (layouts / "running").native() + ":/mounted",
                    image_, "sleep", "600"});

  host_.headroom.configure(path_source("layout", layouts / "*") + host_.docker.source());
  host_.headroom.json({"dedupe"});
  EXPECT_THAT((std::array{links("running"), links("stopped"), links("a")}), ElementsAre(1, 1, 2));
  Headroom{path_source("layout", layouts / "[ra]*")}.json({"dedupe"});  // It knows of no engine.
  EXPECT_EQ(links("running"), 1);
}

TEST_P(DockerHolds, MeasurementsOutlastAFailedReadOfTheMetadata) {
  const auto layers_measured = [&] {
    host_.headroom.json({"status"});
    std::set<std::string> keys;
    for (const auto& [key, measurement] : Index{host_.headroom.state() / "index.db"}.measurements()) {
      if (!measurement.stamp.empty()) keys.insert(key);
    }
    return keys;
  };
  const std::set<std::string> before = layers_measured();
  ASSERT_THAT(before, Not(IsEmpty()));

  const Path metadata = is_classic(GetParam()) ? host_.docker.root() / "image/overlay2"
                                               : host_.docker.containerd_root() / "io.containerd.metadata.v1.bolt";
  fs::rename(metadata, metadata.native() + ".away");
  EXPECT_THAT(host_.headroom.run({"status"}).err, Not(IsEmpty()));
  EXPECT_EQ(layers_measured(), before);
  fs::rename(metadata.native() + ".away", metadata);
}

/// Has the agent carry out an operation for a user who may use its socket, and nothing else.
void ask_as_nobody(const Headroom& headroom, const Request& request) {
  const pid_t child = ::fork();
  if (child == 0) {
    const bool is_nobody = ::setgroups(0, nullptr) == 0 && ::setgid(65534) == 0 && ::setuid(65534) == 0;
    std::_Exit(is_nobody && ask_agent(agent_socket(headroom.state()), request) ? 0 : 1);
  }
  int status = 0;
  ::waitpid(child, &status, 0);
  ASSERT_EQ(status, 0);
}

TEST(ReportedUses, CountOnlyFromAUserWhoCouldHaveMadeThem) {
  const Scratch scratch;
  const Path folder = old_folder(scratch / "work/idle");
  const Headroom headroom{
      "ballast = 0\n[watermarks]\nlow = 0\nhigh = 0\n" + path_source("directory", scratch / "work/*"),
      scratch / "state"};
  const RunningAgent agent{headroom};
  for (const Path& way : {scratch.path(), headroom.state()})
    fs::permissions(way, fs::perms::others_exec, fs::perm_options::add);
  fs::permissions(agent_socket(headroom.state()), fs::perms::all);
  const Request use{"use", Json::object({{"contents", std::vector{folder.native()}}})};
  const auto would_go = [&] { return removed_names(headroom.json({"prune", "--dry-run", "--free", "100%"}, 3)); };

  ask_as_nobody(headroom, use);
  EXPECT_THAT(would_go(), ElementsAre(folder));
  ask_agent(agent_socket(headroom.state()), use);
  EXPECT_THAT(would_go(), IsEmpty());
}

/// A FUSE mount whose server never answers, as a network mount does once its server has gone.
class DeadMount {
 public:
  DeadMount() {
    const std::string options = fmt::format("fd={},rootmode=40000,user_id=0,group_id=0", device_.get());
    if (::mount("dead", path().c_str(), "fuse", 0, options.c_str()) != 0) throw errno_error("mount", path().native());
  }
  ~DeadMount() {
    device_ = {};
    ::umount2(path().c_str(), MNT_DETACH);
  }

  const Path& path() const { return folder_.path(); }

 private:
  Scratch folder_;
  Fd device_{::open("/dev/fuse", O_RDWR | O_CLOEXEC)};
};

TEST(DeadMounts, KeepNobodyFromTheHost) {
  const Scratch scratch;
  const Headroom headroom{"ballast = 0\n" + path_source("directory", scratch / "*")};
  const RunningAgent agent{headroom};
  const DeadMount dead;
  const auto ask = [&](const char* operation, const char* key) {
    return std::async(std::launch::async, [&, operation, key] {
      return ask_agent(agent_socket(headroom.state()),
                       {operation, Json::object({{key, (dead.path() / "a/b").native()}})});
    });
  };
  std::future<std::optional<Reply>> status = ask("status", "folder");
  std::future<std::optional<Reply>> plan = ask("plan-facts", "folder");
  std::future<std::optional<Reply>> job = ask("job-start", "workspace");
  const bool all_answered = status.wait_for(1min) == std::future_status::ready &&
                            plan.wait_for(1min) == std::future_status::ready &&
                            job.wait_for(1min) == std::future_status::ready;
  ::umount2(dead.path().c_str(), MNT_FORCE);  // Ends whatever still hangs.

  ASSERT_TRUE(all_answered);
  EXPECT_THAT(status.get().value().warnings, Contains(HasSubstr("does not answer")));
  EXPECT_THAT([&] { plan.get(); }, testing::ThrowsMessage<Error>(HasSubstr("does not answer")));
}

}  // namespace

}  // namespace headroom::test
