#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>
#include <future>

#include "commands/agent_client.h"
#include "commands/operations.h"
#include "core/eviction/executor.h"
#include "core/host/configuration.h"
#include "core/sources/directory/set_aside.h"
#include "core/sources/directory/source.h"
#include "core/sources/remove_tree.h"
#include "os/path_users.h"
#include "store/database.h"
#include "tests/support/ci_runner.h"
#include "tests/support/stores.h"

namespace headroom::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

Path old_folder(const Path& path) {
  put(path / "data", noise(mib(2), 1));
  make_old(path);
  return path;
}

/// A disk with the scratch folders "idle" and "pinned", and a layout that has old blobs.
struct Site {
  explicit Site(const std::string& type = "ext4", Bytes size = mib(64))
      : disk{type, size, type == "ext4" ? std::optional{512} : std::nullopt} {
    for (const int seed : {1, 2}) write_layout(layout, make_image({noise_layer(mib(2), seed)}));
    headroom.json({"pin", pinned});
    headroom.json({"status"});
  }

  std::vector<std::string> prune_all() const { return removed_names(headroom.json({"prune", "--free", "100%"}, 3)); }

  LoopFilesystem disk;
  Path idle = old_folder(disk / "work/idle");
  Path pinned = old_folder(disk / "work/pinned");
  Path layout = disk / "layout";
  std::string config =
      "min_age = 0\nballast = 0\n" + path_source("directory", disk / "work/*") + path_source("layout", layout);
  Headroom headroom{config, disk / "state"};
};

void take_all_blocks(const Path& file) {
  const Fd filler{::open(file.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600)};
  off_t length = 0;
  for (off_t step = mib(64).count; step >= 4096; step /= 2) {
    while (::fallocate(filler.get(), 0, length, step) == 0) length += step;
  }
}

/// Makes files that no pattern matches, until not even a short name finds room in `folder`.
void take_all_names(const Path& folder) {
  int number = 0;
  for (const int length : {250, 8}) {
    while (::mknod((folder / fmt::format(".{:0{}}", ++number, length)).c_str(), S_IFREG | 0600, 0) == 0) continue;
    ASSERT_EQ(errno, ENOSPC);
  }
}

class NoRoomAtAll : public testing::TestWithParam<std::string> {
 protected:
  NoRoomAtAll() {
    take_all_blocks(site.disk / "filler");
    take_all_names(site.disk / "work");
  }

  Site site{GetParam(), mib(GetParam() == "xfs" ? 300 : 128)};
};

TEST_P(NoRoomAtAll, CommandPrunesWithoutBallastAndSparesThePinned) {
  EXPECT_EQ(site.headroom.run({"status"}).exit_code, 0);
  EXPECT_THAT(site.prune_all(), UnorderedElementsAre(site.idle, site.layout));
  EXPECT_FALSE(fs::exists(site.idle));
  EXPECT_TRUE(fs::exists(site.pinned / "data"));
}

TEST_P(NoRoomAtAll, AgentStartsWithoutAStateFolderAndPrunes) {
  const Headroom fresh{site.config, site.disk / "work/.no-state-yet-and-no-room-for-its-name"};
  Process agent{fresh.invocation({"agent"})};
  EXPECT_TRUE(eventually([&] { return !agent.running() || !fs::exists(site.idle); }));
  EXPECT_TRUE(agent.running()) << agent.err();
}

INSTANTIATE_TEST_SUITE_P(Faults, NoRoomAtAll, testing::Values("ext4", "xfs", "btrfs"),
                         [](const auto& test) { return test.param; });

TEST(Faults, AnOpenDatabaseOnAFullBtrfsFailsWithoutASignalAndWorksOnceThereIsRoom) {
  const LoopFilesystem disk{"btrfs", mib(128)};
  const std::array<std::string_view, 1> migrations{"CREATE TABLE numbers (number)"};
  Database database{disk / "open.db", migrations, Database::Durability::durable};
  disk.used();  // The pages of its WAL's index are written out.
  take_all_blocks(disk / "filler");
  try {
    database.run("INSERT INTO numbers VALUES (1)");
    ADD_FAILURE() << "the disk had room";
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::disk_full) << error.what();
  }
  fs::remove(disk / "filler");
  disk.used();
  EXPECT_EQ(database.run("INSERT INTO numbers VALUES (2)"), 1);
}

TEST(Faults, NoInodesButManyBytesAreMetByRemovingFiles) {
  const Site site;
  for (int file = 0; file < 100; ++file) put(site.idle / std::to_string(file), "");
  take_all_names(site.disk / "work");
  ASSERT_EQ(site.disk.available().inodes, 0);
  EXPECT_THAT(removed_names(site.headroom.json({"prune", "--free-inodes", "50"})), ElementsAre(site.idle));
  EXPECT_GE(site.disk.available().inodes, 50);
}

TEST(Faults, ReadOnlyDiskIsNamedAndItsPinsStillHoldElsewhere) {
  Site site;
  const LoopFilesystem other{"ext4", mib(32)};
  const Path idle = old_folder(other / "work/idle");
  site.headroom.json({"pin", old_folder(other / "work/pinned")});
  site.headroom.configure(site.config + path_source("directory", other / "work/*"));
  output_of({.arguments = {"mount", "-o", "remount,ro", site.disk.path()}});

  EXPECT_THAT(site.headroom.run({"status"}).err, HasSubstr("read-only"));
  EXPECT_THAT(removed_names(site.headroom.json({"prune", "--free", "100%", "--dry-run"}, 3)), ElementsAre(idle));
  EXPECT_THAT(site.prune_all(), ElementsAre(idle));
  EXPECT_EQ(site.headroom.run({"run", "--", "echo", "ran"}).out, "ran\n");
  EXPECT_THAT(site.headroom.run({"agent"}).err, HasSubstr("agent.sock: Read-only file system"));
}

TEST(Faults, IndexMayBeDamagedOrDeletedWithOrWithoutAnAgent) {
  const Site site;
  const Path index = site.headroom.state() / "index.db";
  for (const bool with_agent : {false, true}) {
    for (const bool deleted : {false, true}) {
      std::optional<RunningAgent> agent;
      if (with_agent) agent.emplace(site.headroom);
      for (const char* suffix : {"", "-wal"}) {
        const Path file = index.native() + suffix;
        if (deleted) fs::remove(file);
        if (!deleted) put(file, noise(kib(64), 1));
      }
      const Path folder = old_folder(site.disk / "work/another");
      EXPECT_THAT(site.prune_all(), testing::Contains(folder)) << with_agent << deleted;
      EXPECT_TRUE(fs::exists(site.pinned));
      agent.reset();
      site.headroom.json({"status"});
      EXPECT_EQ(site.headroom.run({"status"}).err, "");
    }
  }
}

TEST(Faults, StateFromANewerVersionStopsEveryPruneAndStaysAsItIs) {
  for (const char* name : {"index.db", "ledger.db"}) {
    const Site site;
    const Path file = site.headroom.state() / name;
    std::fstream{file}.seekp(60).write("\0\0\1\0", 4);  // SQLite's user_version.
    const std::optional<std::string> before = read_file(file);

    const ProcessResult refused = site.headroom.run({"prune", "--free", "100%"});
    EXPECT_EQ(refused.exit_code, 2);
    EXPECT_THAT(refused.err, HasSubstr("use the newer headroom"));
    EXPECT_EQ(site.headroom.run({"run", "--", "echo", "ran"}).out, "ran\n");
    EXPECT_TRUE(fs::exists(site.idle));
    EXPECT_TRUE(read_file(file) == before) << name;
  }
}

TEST(Faults, ClockThatIsSetForwardLetsNothingPassMinAge) {
  const LoopFilesystem disk{"ext4", mib(32)};
  const Path folder = old_folder(disk / "work/job");
  const Headroom headroom{"min_age = '1h'\n" + path_source("directory", disk / "work/*")};
  // To this scan the boot lies two days earlier than to the next, as if the clock had been set forward between them.
  Invocation before = headroom.invocation({"du"});
  before.arguments.insert(before.arguments.begin(), {"unshare", "--time", "--fork", "--boottime=172800"});
  output_of(before);

  EXPECT_THAT(headroom.run({"prune", "--free", "100%"}).err, HasSubstr("the clock was set forward"));
  EXPECT_THAT(item_named(headroom.json({"du"}), folder)["kept"].string(), HasSubstr("within min_age"));
}

TEST(Faults, PatternThatIsTooWideSparesTheStateAndOtherSources) {
  Site site;
  make_old(site.disk.path());
  site.headroom.configure("min_age = 0\n" + path_source("directory", site.disk / "*/*") +
                          path_source("layout", site.layout));
  EXPECT_THAT(site.prune_all(), UnorderedElementsAre(site.idle, site.layout));
}

TEST(Faults, NameThatAFullDiskHasNoRoomToChangeIsDeletedInPlace) {
  const Site site;
  const Path item = old_folder(site.disk / "work" / std::string(200, 'x'));
  take_all_blocks(site.disk / "filler");
  take_all_names(site.disk / "work");
  ASSERT_NE(::rename(item.c_str(), (site.disk / "work" / trash_name(item.filename())).c_str()), 0);

  DirectorySource source{{.path = item}};
  EXPECT_FALSE(source.remove(source.survey(Purpose::decide).listing.items.at(0)).left);
  EXPECT_FALSE(fs::exists(item));
}

TEST(Faults, LayoutAndDirectoryWithOnePatternStayTwoSources) {
  Site site;
  site.headroom.configure("min_age = 0\nballast = 0\n" + path_source("directory", site.layout) +
                          path_source("layout", site.layout));
  const RunningAgent agent{site.headroom};
  EXPECT_THAT(site.prune_all(), ElementsAre(site.layout));
  EXPECT_TRUE(fs::exists(site.layout / "index.json"));
}

TEST(Faults, JobThatIsAdmittedBetweenThePlanAndItsStepKeepsItsWorkspace) {
  const Site site;
  Host host{parse_config("discover = false\n" + site.config, "config"), site.headroom.state()};
  const Inventory inventory = host.scan(Purpose::decide);
  const PrunePlan plan = plan_prune(inventory, Usage{inventory}, host.holds(inventory), {{{gib(1)}}});
  const JobContext context{host.config(), host.state_folder(),
                           [&](const std::stop_token&, const auto& action) { action(host); }};
  admit(context, {.job = "late", .workspace = site.idle, .process = ::getpid()}, {0, ::getpid()}, {});

  EXPECT_THAT(host.execute(plan, inventory, {}).left.at(0).reason, HasSubstr("it came to be held by the job late"));
  EXPECT_TRUE(fs::exists(site.idle / "data"));
}

TEST(Faults, LedgerThatIsDamagedBetweenThePlanAndItsStepStopsThePrune) {
  const Site site;
  Host host{parse_config("discover = false\n" + site.config, "config"), site.headroom.state()};
  const Inventory inventory = host.scan(Purpose::decide);
  const PrunePlan plan = plan_prune(inventory, Usage{inventory}, host.holds(inventory), {{{gib(1)}}});
  put(site.headroom.state() / Ledger::kFileName, noise(kib(64), 1));

  EXPECT_THAT(host.execute(plan, inventory, {}).left.at(0).reason, HasSubstr("ledger is damaged"));
  EXPECT_TRUE(fs::exists(site.idle / "data"));
}

TEST(Faults, LedgerThatCannotBeReadBetweenThePlanAndItsStepStopsThePrune) {
  const Site site;
  Host host{parse_config("discover = false\n" + site.config, "config"), site.headroom.state()};
  const Inventory inventory = host.scan(Purpose::decide);
  const PrunePlan plan = plan_prune(inventory, Usage{inventory}, host.holds(inventory), {{{gib(1)}}});
  // A newer headroom, which may have admitted any job.
  Database{site.headroom.state() / Ledger::kFileName, Ledger::migrations(), Database::Durability::whole}.run(
      "PRAGMA user_version = 1000");

  EXPECT_THAT(host.execute(plan, inventory, {}).left.at(0).reason, HasSubstr("it is not known what jobs hold"));
  EXPECT_TRUE(fs::exists(site.idle / "data"));
}

TEST(Faults, ReleasedIndexKeepsItsHistoryWhenItIsMigratedOnAFullDisk) {
  const LoopFilesystem disk{"ext4", mib(32)};
  output_of({{"tar", "--extract", "--directory", disk.path(), "--file",
              source_folder() / "tests/compatibility/state-0.1.0.tar.gz"}});
  take_all_blocks(disk / "filler");
  {
    Index index{disk / "state/index.db"};
    EXPECT_TRUE(index.trouble());
    fs::remove(disk / "filler");
    disk.available();
    index.return_to_disk();
    EXPECT_EQ(index.trouble(), std::nullopt);
  }
  EXPECT_FALSE(Index{disk / "state/index.db"}.history().uses.empty());
}

TEST(Faults, WhyShowsEveryHoldOnAnItem) {
  Site site;
  site.headroom.configure("min_age = '30d'\n" + path_source("directory", site.disk / "work/*"));
  const Process user{{.arguments = {"sleep", "600"}, .folder = site.pinned}};
  const auto reason = [](const Json& hold) { return hold["reason"].string(); };
  EXPECT_THAT(
      Json::array(site.headroom.json({"why", site.pinned})["items"].elements().at(0)["holds"].elements(), reason)
          .strings(),
      ElementsAre(HasSubstr("used by sleep"), HasSubstr("pinned by"), HasSubstr("within min_age")));
  EXPECT_THAT(site.headroom.run({"why", site.pinned}).out,
              testing::ContainsRegex("stays: used by.*also: pinned.*also: used"));
}

class Swaps : public testing::Test {
 protected:
  LoopFilesystem disk{"ext4", mib(64)};
  Path precious = old_folder(disk / "precious/job");
};

TEST_F(Swaps, AfterTheSurveyCostNothingOutsideTheItem) {
  const auto bind = [](const Path& from, const Path& to) { output_of({.arguments = {"mount", "--bind", from, to}}); };
  const auto move_away = [](const Path& path) {
    fs::rename(path, path.parent_path() / ".away");
    return path;
  };
  const std::vector<std::function<void(const Path&)>> swaps{
      [&](const Path& item) { fs::create_directory_symlink(precious, move_away(item)); },
      [&](const Path& item) { fs::create_directory_symlink(precious.parent_path(), move_away(item.parent_path())); },
      [&](const Path& item) { bind(precious, item); },
      [&](const Path& item) { bind(precious, item / "inner"); },
      [&](const Path& item) { bind(precious.parent_path(), item.parent_path()); },
      [&](const Path& item) {
        fs::rename(precious, move_away(item));
        precious = item;
      },
  };
  for (std::size_t i = 0; i < swaps.size(); ++i) {
    const Path work = disk / std::to_string(i);
    fs::create_directories(work / "runner/job/inner");
    DirectorySource source{{.path = work / "*/*"}};
    const Item item = source.survey(Purpose::decide).listing.items.at(0);
    swaps[i](item.id);
    source.remove(item);
    ASSERT_TRUE(fs::exists(precious / "data")) << i;
  }
}

/// HEADROOM_FAULT_ROUNDS gives the long form.
TEST_F(Swaps, WhileATreeIsDeletedNeverLeadOutOfIt) {
  const Path tree = disk / "tree";
  const Path inner = tree / "inner";
  const Path link = tree / "link";
  std::atomic<int> swaps = 0;
  std::atomic<int> mounts = 0;
  const std::jthread job{[&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      for (const Path& folder : {tree, inner}) ::mkdir(folder.c_str(), 0755);
      if (::symlink(precious.c_str(), link.c_str()) != 0 && errno != EEXIST) continue;
      for (int twice = 0; twice < 2; ++twice) {
        swaps += ::renameat2(AT_FDCWD, inner.c_str(), AT_FDCWD, link.c_str(), RENAME_EXCHANGE) == 0 ? 1 : 0;
      }
      // Through a descriptor, or the mount could follow the link.
      const Fd point{::open(inner.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)};
      const std::string target = fmt::format("/proc/self/fd/{}", point.get());
      if (swaps % 16 > 1 || ::mount(precious.c_str(), target.c_str(), nullptr, MS_BIND, nullptr) != 0) continue;
      ++mounts;
      std::this_thread::yield();
      ::umount2(inner.c_str(), MNT_DETACH | UMOUNT_NOFOLLOW);
    }
  }};

  const int rounds = std::stoi(environment("HEADROOM_FAULT_ROUNDS").value_or("2000"));
  const Folder parent = Folder::open(disk.path()).value();
  while (swaps < rounds || mounts < rounds / 100) {
    try {
      remove_tree(parent, "tree");
    } catch (const Error&) {  // The job has put something in its way.
    }
    ASSERT_TRUE(fs::exists(precious / "data"));
  }
}

TEST_F(Swaps, EarlierFolderThatIsStillInUseUnderItsTrashNameStays) {
  const Path trash = old_folder(disk / "work/.headroom-trash-job");
  const Fd in_use{::open((trash / "data").c_str(), O_RDONLY | O_CLOEXEC)};
  old_folder(disk / "work/job");
  Headroom{"min_age = 0\n" + path_source("directory", disk / "work/*")}.json({"prune", "--free", "100%"}, 3);
  EXPECT_TRUE(fs::exists(trash / "data"));
}

TEST(Faults, ProcessWhoseFirstThreadHasEndedStillUsesItsFolder) {
  const Scratch folder;
  const pid_t child = ::fork();
  if (child == 0) {
    if (::chdir(folder.path().c_str()) == 0) std::thread{::pause}.detach();
    ::syscall(SYS_exit, 0);
  }
  EXPECT_TRUE(eventually([&] { return find_process(child).value().thread != child; }));
  EXPECT_TRUE(PathUsers{running_processes()}.user_of(folder.path()));
  ::kill(child, SIGKILL);
  ::waitpid(child, nullptr, 0);
}

TEST(Faults, AnotherUserAtTheSocketCanNeitherEmptyTheDiskNorEndALease) {
  Site site;
  site.headroom.configure(site.config + kRunnerGroup + "[jobs]\nmax_need = '4MiB'\n");
  fs::permissions(site.disk.path().parent_path(), fs::perms::others_exec, fs::perm_options::add);
  const RunningAgent agent{site.headroom};
  const auto ask_as = [&](uid_t user, const std::string& operation, const Json& arguments) {
    const auto ask = [&] {
      // Unlike the C library's, these calls change only this thread.
      ::syscall(SYS_setgid, 65534);
      ::syscall(SYS_setuid, user);
      return Json::parse(ask_agent(agent_socket(site.headroom.state()), {operation, arguments, true}).value().output,
                         "it");
    };
    return std::async(std::launch::async, ask).get();
  };

  const Json lease = ask_as(1001, kStartJob, to_json(JobStart{.runner = "r", .process = ::getpid()}))["lease"];
  EXPECT_TRUE(ask_as(1002, kEndJob, to_json(JobEnd{.lease = lease["id"].integer()})).is_null());
  EXPECT_TRUE(ask_as(1002, kEndJob, to_json(JobEnd{.runner = "r"})).is_null());

  JobStart greedy{.runner = "r", .workspace = site.disk.path(), .need = "100%"};
  EXPECT_TRUE(ask_as(1002, kStartJob, to_json(greedy))["lease"].is_null());
  greedy.need.reset();
  greedy.planned = {{site.disk.path(), {gib(1 << 20), 1ULL << 60}}};
  for (int job = 0; job < 20; ++job) {
    greedy.runner = job == 0 ? "r" : std::to_string(job);
    ask_as(1002, kStartJob, to_json(greedy));
  }
  EXPECT_THAT(
      [&] {
        ask_as(1002, "prune", Json::object({{"free", "100%"}}));
      },
      testing::ThrowsMessage<Error>(HasSubstr("own user")));

  EXPECT_TRUE(fs::exists(site.idle / "data"));
  EXPECT_FALSE(ask_as(1001, kEndJob, to_json(JobEnd{.runner = "r"})).is_null());
}

TEST(Faults, UserWhomTheHostsAgentShutsOutCannotPruneBehindItsBack) {
  const Site site;
  const RunningAgent agent{site.headroom};
  // In a /run of its own, where the host's socket leads to this test's agent.
  const std::string script = R"(mount -t tmpfs none /run && cp "$0" /run/program && ln -s "$1" /run/headroom &&
    echo 'discover = false' >/run/config && chmod a+rx /run/program /run/config && cd /run && shift &&
    XDG_STATE_HOME=/run/home exec setpriv --reuid=65534 --regid=65534 --clear-groups ./program --config config "$@")";
  const auto run = [&](const std::vector<std::string>& arguments) {
    Invocation invocation{{"unshare", "--mount", "sh", "-c", script, program_path(), site.headroom.state()}};
    invocation.arguments.insert(invocation.arguments.end(), arguments.begin(), arguments.end());
    return run_process(invocation);
  };
  EXPECT_THAT(run({"prune"}).err, HasSubstr("may not use the agent"));
  EXPECT_THAT(run({"pin", "debian"}).err, HasSubstr("may not use the agent"));
  EXPECT_EQ(run({"prune", "--dry-run"}).exit_code, 0);
  EXPECT_EQ(run({"--state", "own", "pin", "debian"}).exit_code, 0);
}

}  // namespace
}  // namespace headroom::test
