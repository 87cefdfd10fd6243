#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/text.h"
#include "store/state/ledger.h"
#include "tests/support/docker_host.h"
#include "tests/support/served_cache.h"

namespace headroom::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr std::size_t kPage = 4096;

class DamagedLedger : public testing::Test {
 protected:
  DamagedLedger() {
    std::filesystem::create_directories(headroom_.state());
    Ledger ledger{file_};
    for (const char* pin : {"first/*", "second/*"}) ledger.pin(pin, wall_time());
    ledger.record({{.name = "removed-image"}});
  }

  /// Overwrites the pages that hold `text`, at most `most` of them.
  void wreck_pages_with(std::string_view text, int most = 100) const {
    std::string content = read_file(file_).value();
    for (std::size_t at = 0; most-- > 0 && (at = content.find(text)) != std::string::npos;) {
      content.replace(at / kPage * kPage, kPage, kPage, '\xff');
    }
    write_file(file_, content);
  }

  std::string repair() const {
    const ProcessResult found = headroom_.run({"doctor"});
    EXPECT_EQ(found.exit_code, 1);
    EXPECT_THAT(found.out, HasSubstr("doctor --repair"));
    const ProcessResult repaired = headroom_.run({"doctor", "--repair"});
    EXPECT_EQ(repaired.exit_code, 0) << repaired.out << repaired.err;
    EXPECT_EQ(headroom_.run({"doctor"}).exit_code, 0);
    return repaired.out;
  }

  std::vector<std::string> pins() const { return headroom_.json({"pin"})["pins"].strings(); }

  std::vector<std::string> files_kept_aside() const {
    std::vector<std::string> contents;
    for (const Path& file : std::filesystem::directory_iterator{headroom_.state()}) {
      const std::string name = file.filename();
      if (name.starts_with("ledger.db.") && !name.ends_with("-wal")) contents.push_back(read_file(file).value());
    }
    return contents;
  }

  Headroom headroom_{"ballast = 0\n"};
  Path file_ = headroom_.state() / Ledger::kFileName;
};

TEST_F(DamagedLedger, SoundOneIsLeftAlone) {
  EXPECT_THAT(headroom_.run({"doctor", "--repair"}).out, HasSubstr("Sound, with 2 pins"));
  EXPECT_THAT(files_kept_aside(), IsEmpty());
}

TEST_F(DamagedLedger, WithoutItsHeaderLosesNothing) {
  wreck_pages_with("SQLite format 3");
  const std::string damaged = read_file(file_).value();
  EXPECT_THAT(headroom_.run({"pin"}).err, HasSubstr("doctor --repair"));
  EXPECT_THAT(repair(), Not(HasSubstr("lost")));
  EXPECT_THAT(pins(), ElementsAre("first/*", "second/*"));
  EXPECT_EQ(Ledger{file_}.removals().size(), 1U);
  EXPECT_TRUE(files_kept_aside() == std::vector{damaged});
}

TEST_F(DamagedLedger, WithoutItsHistoryKeepsItsPins) {
  wreck_pages_with("removed-image");
  EXPECT_THAT(repair(), AllOf(HasSubstr("Lost the records of: removals"), Not(HasSubstr("may be lost"))));
  EXPECT_THAT(pins(), ElementsAre("first/*", "second/*"));
}

TEST_F(DamagedLedger, WithoutItsTableOfPinsFindsThemInTheIndex) {
  wreck_pages_with("first/*", 1);
  EXPECT_THAT(repair(), HasSubstr("Other pins may be lost"));
  EXPECT_THAT(pins(), ElementsAre("first/*", "second/*"));
}

TEST_F(DamagedLedger, CutShortKeepsWhatIsLeft) {
  std::filesystem::resize_file(file_, 3 * kPage);
  repair();
  EXPECT_THAT(pins(), ElementsAre("first/*", "second/*"));
}

TEST_F(DamagedLedger, ThatIsAllRubbishStartsAfreshUnderARunningAgent) {
  write_file(file_, noise(kib(20), 1));
  const RunningAgent agent{headroom_};
  EXPECT_THAT(repair(), AllOf(HasSubstr("with 0 pins"), HasSubstr("Other pins may be lost")));
  EXPECT_THAT(headroom_.json({"pin", "third"})["pins"].strings(), ElementsAre("third"));
}

TEST_F(DamagedLedger, DeletedOneStopsPruningUntilItsPinsAreBack) {
  for (const bool with_agent : {false, true}) {
    std::optional<RunningAgent> agent;
    if (with_agent) agent.emplace(headroom_);
    headroom_.json({"pin", "kept", "dropped"});
    headroom_.json({"unpin", "dropped"});
    for (const char* suffix : {"", "-wal", "-shm"}) std::filesystem::remove(file_.native() + suffix);
    headroom_.run({"run", "--", "true"});  // Makes an empty ledger.
    headroom_.run({"prune"});              // An agent may still have had the old one open.
    EXPECT_THAT(headroom_.run({"prune"}).err, HasSubstr("doctor --repair"));
    repair();
    EXPECT_THAT(pins(), ElementsAre("kept"));
    EXPECT_EQ(headroom_.run({"prune"}).exit_code, 0);
  }
}

TEST_F(DamagedLedger, NewerFormatIsNoDamage) {
  std::string content = read_file(file_).value();
  content[63] = 99;  // The last byte of user_version.
  write_file(file_, content);
  const ProcessResult result = headroom_.run({"doctor", "--repair"});
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_THAT(result.out, HasSubstr("newer headroom"));
  EXPECT_TRUE(read_file(file_) == content);
}

TEST(Doctor, FindsAPasswordThatJobsCanRead) {
  const Scratch secrets;
  const Headroom headroom{"[http]" + user_table(secrets.path(), "ci")};
  EXPECT_EQ(headroom.run({"doctor"}).exit_code, 0);
  std::filesystem::permissions(secrets / "ci.password", std::filesystem::perms::all);
  EXPECT_THAT(headroom.json({"doctor"}, 1).dump(), HasSubstr("ci.password is open to every user"));
}

/// `doctor` and `plan`, run by someone whose buildx has the builder "ci".
class CacheFlags : public testing::Test {
 protected:
  CacheFlags() { put(home_ / "My App/Dockerfile", "FROM scratch\nCOPY Dockerfile /\n"); }

  void make_builder(const std::string& options) const {
    put(home_ / "buildx/instances/ci",
        fmt::format(R"({{"Driver": "docker-container", "Nodes": [{{"DriverOpts": {}}}]}})", options));
  }
  std::string run(const std::vector<std::string>& arguments) const {
    Invocation invocation = headroom_.invocation(arguments);
    invocation.environment["BUILDX_CONFIG"] = home_ / "buildx";
    invocation.folder = home_ / "My App";
    return output_of(invocation);
  }

  Scratch home_;
  Headroom headroom_{"[http]\nanonymous_push = true\n"};
};

TEST_F(CacheFlags, ContainerBuilderIsToldThatItNeedsTheHostsNetwork) {
  for (const std::vector<std::string>& command :
       {std::vector<std::string>{"doctor", "--builder", "ci"}, {"plan", "--offline", "--builder", "ci"}}) {
    make_builder("null");
    EXPECT_THAT(run(command), AllOf(HasSubstr("--cache-to type=registry,ref=127.0.0.1:5959/cache/"),
                                    HasSubstr("--driver-opt network=host")));
    make_builder(R"({"network": "host"})");
    EXPECT_THAT(run(command), AllOf(HasSubstr("--cache-to type=registry"), Not(HasSubstr("network=host"))));
  }
}

TEST_F(CacheFlags, EachImageAndPlatformHasACacheOfItsOwn) {
  EXPECT_THAT(run({"plan", "--offline"}), HasSubstr("/cache/my-app:latest"));
  EXPECT_THAT(run({"plan", "--offline", "--tag", "127.0.0.1:1/team/app:7", "--platform", "linux/arm/v7"}),
              HasSubstr("/cache/team/app:linux-arm-v7"));
  put(home_ / "My App/bake.json", R"({"target": {"default": {"context": "."}}})");
  EXPECT_THAT(run({"plan", "--offline", "--bake", "bake.json"}), HasSubstr("--set default.cache-from=type=registry"));
}

TEST_F(CacheFlags, AreLeftOutWhereTheyWouldNotApply) {
  EXPECT_THAT(run({"plan", "--offline", "--cache-to", "type=gha"}), Not(HasSubstr("5959")));
  EXPECT_THAT(run({"plan", "--offline", "--free", "1GB", "--format", "github"}), Not(HasSubstr("5959")));
  headroom_.configure("");
  EXPECT_THAT(run({"plan", "--offline"}), Not(HasSubstr("--cache-to")));
  EXPECT_THAT(run({"doctor"}), HasSubstr("Add an [http] table"));
}

}  // namespace
}  // namespace headroom::test
