#include "core/host/prune.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "core/eviction/executor.h"
#include "core/host/configuration.h"
#include "core/sources/docker/removal.h"
#include "tests/support/docker_host.h"
#include "tests/support/stores.h"

namespace headroom::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

class Prune : public testing::TestWithParam<DockerStore> {
 protected:
  std::string why_kept(const std::string& item) const {
    return host.headroom.json({"why", item})["items"].elements().at(0)["kept"].string();
  }

  DockerHost host{{.store = GetParam(), .inodes = 6000}};
};

TEST_P(Prune, APinByDigestKeepsAnImageThatWasPulledByTag) {
  const std::string image = host.pull("app", {busybox_layer()});
  const std::string pin = image + "@" + make_image({busybox_layer()}).descriptor.digest.string();
  host.headroom.json({"pin", pin});
  EXPECT_EQ(why_kept(image), "pinned by " + pin);
}

TEST_P(Prune, APinOfABaseKeepsTheCacheRecordsThatWerePulledFromIt) {
  const std::string base = host.publish("base", {busybox_layer()});
  host.build("app", fmt::format("FROM {}\nRUN echo >/made\n", base));
  host.docker.run({"rmi", "app"});
  host.headroom.json({"pin", base});
  EXPECT_THAT(host.prune(gib(1), {}, 3)["removed"].dump(), HasSubstr(">/made"));
  EXPECT_THAT(host.docker.run({"system", "df", "--verbose"}), HasSubstr("regular"));
  EXPECT_EQ(why_kept(base), "pinned by " + base);
}

TEST_P(Prune, CacheRecordsThatWereUsedAMomentBeforeTheScanGo) {
  host.build("app", "FROM scratch\nCOPY a /\n", {{"a", "text"}});
  host.docker.run({"rmi", "app"});
  DockerApi api{host.docker.socket()};
  ASSERT_TRUE(eventually([&] { return api.records_in_use().empty(); }));
  const Scratch state;
  Host own{parse_config("discover = false\n" + host.docker.source(), "test"), state.path()};
  const Inventory inventory = own.scan(Purpose::decide);
  const auto context = std::ranges::find(inventory.items, "local source for context", &Item::description);
  ASSERT_NE(context, inventory.items.end());

  const TimePoint scanned = context->last_used + std::chrono::milliseconds{1};
  EXPECT_FALSE(remove_records(api, {&*context}, scanned).at(0).left);
}

TEST_P(Prune, AFolderThatAStoppedContainerMountsStays) {
  const Path folder = put(host.disk / "work/job/data/file", "text").parent_path().parent_path();
  host.docker.run({"create", "--name=later", "--network=none", "--volume", (folder / "data").native() + ":/data",
                   host.pull("app", {busybox_layer()}), "true"});
  host.headroom.configure("min_age = 0\n" + host.docker.source() + path_source("directory", host.disk / "work/*"));
  EXPECT_EQ(why_kept(folder), "mounted by container later");
}

TEST_P(Prune, ASharedBaseCountsWithTheLastImageOnIt) {
  const TestLayer base = plain_layer("base", 6, mib(10));
  for (const char* name : {"a", "b", "c"}) host.pull(name, {base, plain_layer(name, 1, mib(5))});
  for (const Json& item : host.headroom.json({"du"})["items"].elements()) {
    EXPECT_NEAR(item["exclusive"].number(), mib(5).real(), mib(1).real());
    EXPECT_NEAR(item["shared"].number(), mib(60).real(), mib(1).real());
  }

  const Json first = host.prune(mib(3));
  EXPECT_THAT(names_in(first["removed"]), ElementsAre(host.registry.host() + "/a:1"));
  EXPECT_NEAR(first["planned_bytes"].number(), mib(5).real(), mib(1).real());
  const std::vector<Json> rest = host.prune(mib(30))["removed"].elements();
  ASSERT_EQ(rest.size(), 2);
  EXPECT_NEAR(rest[0]["bytes"].number(), mib(5).real(), mib(1).real());
  EXPECT_NEAR(rest[1]["bytes"].number(), mib(65).real(), mib(1).real());
  EXPECT_THAT(host.headroom.run({"why", host.registry.host() + "/a"}).out, HasSubstr("was removed"));
}

TEST_P(Prune, ALackOfInodesIsNamedAndCostsTheImageWithManyFiles) {
  const std::string large = host.pull("large", {plain_layer("large", 2, mib(20))});
  const std::string many = host.pull("many", {plain_layer("many", 5300, Bytes{10})});
  ASSERT_LT(host.disk.available().inodes, 600);

  host.headroom.json({"pin", many});
  const ProcessResult refused = host.headroom.run({"prune", "--dry-run"});
  EXPECT_EQ(refused.exit_code, 3);
  EXPECT_THAT(refused.out, HasSubstr("inodes pinned (most in " + many));
  host.headroom.json({"unpin", many});

  const Json pruned = host.headroom.json({"prune"});
  ASSERT_THAT(names_in(pruned["removed"]), ElementsAre(many));
  EXPECT_THAT(pruned["removed"].elements()[0]["reason"].string(), HasSubstr("short of inodes"));
  EXPECT_GT(pruned["freed_inodes"].integer(), 5300);
  EXPECT_TRUE(host.has(large));
}

TEST_P(Prune, WhatIsHeldStaysWhateverTheGoal) {
  const auto pull = [&](const char* name) { return host.pull(name, {busybox_layer(), plain_layer(name, 1, mib(1))}); };
  const std::string in_use = pull("in-use");
  const std::string pinned = pull("pinned");
  const std::string idle = pull("idle");
  host.docker.run({"tag", idle, "alias:one"});
  host.docker.run({"tag", idle, "alias:two"});
  host.docker.run({"create", "--network=none", "--name=stopped", in_use, "true"});
  host.headroom.json({"pin", "*/pin*"});
  const std::string pushed = host.registry.host() + "/pushed:1";
  host.build("local:1", "FROM scratch\nCOPY a /\n", {{"a", noise(mib(1), 1)}});
  host.build(pushed, "FROM scratch\nCOPY a /\n", {{"a", noise(mib(1), 2)}});
  host.docker.run({"push", "--quiet", pushed});

  host.headroom.configure(host.docker.source());
  EXPECT_THAT(host.prune(gib(1), {}, 3)["removed"].elements(), IsEmpty());
  EXPECT_THAT(why_kept(idle), HasSubstr("within min_age"));

  host.headroom.configure("min_age = 0\n" + host.docker.source());
  host.prune(gib(1), {}, 3);
  for (const std::string& gone : {idle, pushed, std::string{"alias:one"}}) EXPECT_FALSE(host.has(gone)) << gone;
  EXPECT_EQ(why_kept(in_use), "used by container stopped");
  EXPECT_EQ(why_kept(pinned), "pinned by */pin*");
  EXPECT_EQ(why_kept("local:1"), "no registry is known to have it");
  host.docker.run({"run", "--rm", "--network=none", pinned, "true"});

  put(host.headroom.state() / "ledger.db", std::string(8192, 'x'));
  const ProcessResult damaged = host.headroom.run({"prune", "--free", "100%"});
  EXPECT_EQ(damaged.exit_code, 1);
  EXPECT_THAT(damaged.err, HasSubstr("ledger.db"));
  EXPECT_TRUE(host.has(pinned));
}

TEST_P(Prune, WhatIsUsedBetweenThePlanAndItsStepIsLeft) {
  std::vector<std::string> images;
  for (const char* name : {"run", "created", "tagged", "untouched"}) {
    images.push_back(host.pull(name, {busybox_layer(), plain_layer(name, 1, mib(1))}));
  }
  const std::string dockerfile = "FROM scratch\nCOPY a /\n";
  host.build("local:1", dockerfile, {{"a", noise(mib(1), 1)}});
  host.docker.run({"rmi", "local:1"});
  const Scratch state;
  Host own{parse_config("discover = false\nmin_age = 0\n" + host.docker.source(), "test"), state.path()};
  const Inventory inventory = own.scan(Purpose::decide);
  const PrunePlan plan =
      plan_prune(inventory, Usage{inventory}, own.holds(inventory), {Spaces(inventory.filesystems.size(), {gib(1)})});

  host.docker.run({"run", "--rm", "--network=none", images[0], "true"});
  host.docker.run({"create", "--network=none", images[1], "true"});
  host.docker.run({"tag", images[2], "new:name"});
  sleep_for(std::chrono::seconds{1});  // Further from the scan than a request to the engine takes.
  host.build("local:1", dockerfile, {{"a", noise(mib(1), 1)}});

  const Execution done = own.execute(plan, inventory, {});
  std::vector<std::string> left_images;
  int left_records = 0;
  for (const RemovalRecord& left : done.left) {
    if (left.kind == ItemKind::image) left_images.push_back(left.name);
    if (left.kind == ItemKind::build_cache) ++left_records;
  }
  EXPECT_THAT(left_images, UnorderedElementsAre(images[0], images[1], images[2]));
  EXPECT_GT(left_records, 0);
  for (const std::string& image : images) EXPECT_EQ(host.has(image), image != images[3]) << image;
}

TEST_P(Prune, AnEngineThatIsDownIsShownAsLastSeenAndLeftAlone) {
  const std::string image = host.pull("one", {plain_layer("one", 1, mib(9))});
  host.status();
  host.docker.stop();

  const Json du = host.headroom.json({"du"});
  ASSERT_THAT(names_in(du["items"]), ElementsAre(image));
  EXPECT_GT(du["items"].elements()[0]["exclusive"].bytes(), mib(9));
  EXPECT_THAT(du["warnings"].strings(), ElementsAre(HasSubstr("start the engine")));
  const ProcessResult pruned = host.headroom.run({"prune", "--free", "100%"});
  EXPECT_EQ(pruned.exit_code, 1);
  EXPECT_THAT(pruned.err, HasSubstr(host.docker.socket()));
  host.docker.start();
  EXPECT_TRUE(host.has(image));
}

TEST_P(Prune, AUserWhoCannotReadTheRootGetsEstimatesAndRemovesNothing) {
  const std::string image = host.pull("one", {plain_layer("one", 1, mib(9))});
  using std::filesystem::perms;
  const Scratch home;
  for (const Path& open : {home.path(), host.docker.folder(), host.docker.socket()})
    std::filesystem::permissions(open, perms::all);
  const Path config = put(home / "config.toml", "discover = false\nmin_age = 0\n" + host.docker.source());
  std::filesystem::copy(program_path(), home / "headroom");
  const auto as_nobody = [&](const std::vector<std::string>& arguments) {
    Invocation invocation{{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", home / "headroom", "--config",
                           config, "--state", home / "state"},
                          {},
                          home.path()};
    invocation.arguments.insert(invocation.arguments.end(), arguments.begin(), arguments.end());
    return run_process(invocation);
  };

  const ProcessResult status = as_nobody({"status"});
  EXPECT_EQ(status.exit_code, 0) << status.err;
  EXPECT_THAT(status.out, testing::ContainsRegex(R"(9\.. MiB +images \(estimate\))"));
  EXPECT_THAT(status.err, HasSubstr("run as root"));
  EXPECT_THAT(as_nobody({"du"}).out, HasSubstr(image));
  EXPECT_EQ(as_nobody({"prune", "--free", "100%"}).exit_code, 1);
  EXPECT_TRUE(host.has(image));
}

INSTANTIATE_TEST_SUITE_P(Engines, Prune, testing::ValuesIn(kAllStores),
                         [](const auto& test) { return name_of(test.param); });

}  // namespace
}  // namespace headroom::test
