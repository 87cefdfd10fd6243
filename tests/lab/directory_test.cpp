#include <fcntl.h>
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/scope_exit.h"
#include "base/socket.h"
#include "tests/support/program.h"
#include "tests/support/stores.h"

namespace headroom::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

class Directories : public testing::Test {
 protected:
  /// A folder with some data, last touched two days ago.
  Path old_folder(const Path& relative) const {
    put(disk / relative / "data", noise(kib(64), 1));
    make_old(disk / relative);
    return disk / relative;
  }

  void name(const std::vector<Path>& patterns, const std::string& keys = "") {
    std::string config = "min_age = 0\n";
    for (const Path& pattern : patterns) config += path_source("directory", disk / pattern) + keys;
    headroom.configure(config);
  }

  std::vector<std::string> prune_all() const { return removed_names(headroom.json({"prune", "--free", "100%"}, 3)); }
  std::string kept(const Path& path) const { return item_named(headroom.json({"du"}), path)["kept"].string(); }

  /// A program under the name and in the place of a runner's worker.
  Invocation worker(const Path& home) const {
    fs::create_directories(home / "bin");
    fs::copy_file("/bin/sleep", home / "bin/Runner.Worker");
    return {.arguments = {home / "bin/Runner.Worker", "600"}, .folder = "/"};
  }

  LoopFilesystem disk{"ext4", mib(64)};
  Headroom headroom;
};

TEST_F(Directories, OnlyWhatHasBeenIdleThroughoutGoes) {
  const Path idle = old_folder("work/idle");
  const Path log = put(disk / "work/old.log", noise(kib(8), 1));
  make_old(log);
  old_folder("work/.hidden");
  old_folder("work/written/deep");
  make_old(disk / "work/written");
  put(disk / "work/written/deep/data", "new");
  read_file(old_folder("work/read") / "data");
  name({"work/*"}, "idle = \"1d\"\n");

  EXPECT_THAT(kept(disk / "work/written"), HasSubstr("idle is 24h"));
  EXPECT_THAT(prune_all(), UnorderedElementsAre(idle, log));
  EXPECT_EQ(std::distance(fs::directory_iterator{disk / "work"}, {}), 3);
}

TEST_F(Directories, EveryKindOfUseKeepsAFolder) {
  const Fd open_file{::open((old_folder("work/open") / "data").c_str(), O_RDONLY | O_CLOEXEC)};
  const Fd listener = listen_unix(old_folder("work/socket") / "s");
  fs::copy_file("/bin/sleep", old_folder("work/program") / "sleep");
  const Process program{{.arguments = {disk / "work/program/sleep", "600"}}};
  const Path inner = old_folder("work/mount/inner");
  output_of({.arguments = {"mount", "--bind", old_folder("precious"), inner}});
  const Path unused = old_folder("work/op");
  name({"work/*"});

  EXPECT_THAT(kept(disk / "work/program"), HasSubstr("used by sleep"));
  EXPECT_THAT(prune_all(), ElementsAre(unused));
  EXPECT_TRUE(fs::exists(disk / "precious/data"));
}

TEST_F(Directories, UserWhoCannotSeeEveryProcessRemovesNothing) {
  const Path folder = old_folder("work/job");
  const Path config = put(disk / "config.toml", "discover = false\n" + path_source("directory", disk / "work/*"));
  const Scratch tools;  // A build with sanitizers is larger than the disk.
  fs::copy_file(program_path(), tools / "headroom");
  for (const Path& closed : {tools.path(), disk.path().parent_path()}) {
    fs::permissions(closed, fs::perms::others_exec, fs::perm_options::add);
  }
  output_of({.arguments = {"chown", "-R", "65534", disk.path()}});

  const ProcessResult result =
      run_process({.arguments = {"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", tools / "headroom",
                                 "--config", config, "--state", disk / "state", "prune", "--free", "100%"},
                   .folder = disk.path()});
  EXPECT_THAT(result.err, HasSubstr("cannot tell which folders"));
  EXPECT_TRUE(fs::exists(folder / "data"));
}

TEST_F(Directories, FolderThatAContainerUsesUnderAnotherPathStays) {
  const Scratch data;
  const LabRegistry registry;
  const LabDocker docker{DockerStore::classic, data.path()};
  const std::string image = push(runnable_image(), registry.host() + "/job:1");
  for (const char* folder : {"work/mounted", "work/entered"}) old_folder(folder);
  const Path unused = old_folder("work/unused");
  docker.run({"run", "--detach", "--network=none", "--volume", (disk / "work:/__w").native(), "--volume",
              (disk / "work/mounted:/src").native(), "--workdir=/__w/entered", image, "/bin/busybox", "sleep", "600"});
  name({"work/*"});
  EXPECT_THAT(prune_all(), ElementsAre(unused));
}

TEST_F(Directories, RunnerWithAJobKeepsWhatThatJobNeeds) {
  put(disk / "runner/.runner", "\xEF\xBB\xBF{\"workFolder\": \"jobs\"}");
  for (const char* folder : {"app/app", "_actions/actions", "_temp/step", "_tool/node"})
    old_folder(Path{"runner/jobs"} / folder);
  const Path other = old_folder("runner/jobs/other/other");
  const Path tools = old_folder("tools/go");
  name({"runner/jobs/*/*", "tools/*"});
  Invocation job = worker(disk / "runner");
  job.environment = {{"RUNNER_TOOL_CACHE", disk / "tools"}};
  Process running{job};

  EXPECT_THAT(kept(tools), HasSubstr("has a job"));
  EXPECT_THAT(prune_all(), IsEmpty()) << "it is not yet known which repository the job is for";
  put(disk / "runner/jobs/_PipelineMapping/org/app/PipelineFolder.json", R"({"pipelineDirectory": "app"})");
  EXPECT_THAT(prune_all(), ElementsAre(other));

  name({"tools/*"}, "during_jobs = true\n");
  EXPECT_THAT(prune_all(), ElementsAre(tools));

  running.signal(SIGTERM);
  running.wait();
  name({"runner/jobs/*/*"});
  EXPECT_EQ(prune_all().size(), 5U);
}

TEST_F(Directories, ToolGoesWithItsMarkerAndACrashedRemovalIsFinished) {
  const Path tool = old_folder("tools/node/20/x64");
  make_old(put(disk / "tools/node/20/x64.complete", ""));
  const Path crashed = disk / "tools/node/18/.headroom-trash-x64";
  put(crashed / "half", noise(kib(8), 1));
  name({"tools/*/*/*"}, "idle = \"1d\"\n");

  EXPECT_THAT(prune_all(), UnorderedElementsAre(tool, crashed));
  EXPECT_TRUE(fs::is_empty(disk / "tools/node/20"));
  EXPECT_TRUE(fs::is_empty(disk / "tools/node/18"));
}

TEST_F(Directories, SymlinksAreNeverFollowedAndDepthIsNoObstacle) {
  const Path precious = old_folder("precious/folder");
  const Path job = old_folder("work/job/checkout");
  fs::create_directory_symlink(precious, job / "link");
  fs::create_directory_symlink(disk / "precious", disk / "work/linked");
  fs::create_directory_symlink(precious, disk / "work/job/linked");
  output_of(
      {.arguments = {"bash", "-c", "for i in {1..30}; do mkdir -p \"$0\" && cd \"$0\"; done", "a/b/c/d/e/f/g/h/i/j"},
       .folder = job});
  name({"work/*/*"});

  EXPECT_THAT(prune_all(), ElementsAre(job));
  EXPECT_FALSE(fs::exists(job));
  EXPECT_TRUE(fs::exists(precious / "data"));
}

TEST_F(Directories, FolderAroundAnotherSourceStaysAndItsDataCountsOnce) {
  write_layout(disk / "work/job/cache", make_image({noise_layer(mib(8), 1)}));
  headroom.configure("min_age = 0\n" + path_source("directory", disk / "work/*") +
                     path_source("layout", disk / "work/job/cache"));

  EXPECT_THAT(kept(disk / "work/job"), HasSubstr("holds data of"));
  EXPECT_THAT(prune_all(), IsEmpty());
  EXPECT_GE(headroom.json({"status"})["filesystems"].elements().at(0)["unaccounted"].integer(), 0);
}

TEST_F(Directories, DuOtherNamesWhatNoSourceOwns) {
  put(disk / "work/job/data", noise(mib(8), 1));
  put(disk / "home/ci/.cache/pip/wheel", noise(mib(6), 2));
  put(disk / "home/ci/notes", noise(mib(2), 3));
  const Fd log{::open(put(disk / "daemon.log", noise(mib(4), 4)).c_str(), O_RDONLY | O_CLOEXEC)};
  fs::remove(disk / "daemon.log");
  name({"work/*"});

  const Json other = headroom.json({"du", "--other"})["filesystems"].elements().at(0);
  std::vector<std::string> folders;
  for (const Json& folder : other["folders"].elements()) {
    folders.push_back(fmt::format("{} {}", folder["bytes"].integer() >> 20, folder["path"].string()));
  }
  EXPECT_THAT(folders, ElementsAre("6 " + (disk / "home/ci/.cache/pip").native(), "2 " + (disk / "home/ci").native()));
  const Json deleted = other["deleted_open_files"].elements().at(0);
  EXPECT_EQ(deleted["path"].string(), disk / "daemon.log");
  EXPECT_EQ(deleted["bytes"].bytes(), mib(4));
  EXPECT_THAT(headroom.run({"du", "--other"}).out, HasSubstr("lab_tests (pid "));
}

TEST_F(Directories, DuOtherKnowsASourceThatIsNamedThroughABindMount) {
  put(disk / "work/job/data", noise(mib(8), 1));
  put(disk / "notes", noise(mib(2), 2));
  const Scratch elsewhere;
  output_of({{"mount", "--bind", disk / "work", elsewhere.path()}});
  const ScopeExit unmount{[&] { run_process({{"umount", elsewhere.path()}}); }};
  const Headroom other{path_source("directory", elsewhere / "*")};
  EXPECT_EQ(other.json({"du", "--other"})["filesystems"].elements().at(0)["bytes"].integer() >> 20, 2);
}

}  // namespace
}  // namespace headroom::test
