#include <fmt/core.h>
#include <gmock/gmock.h>

#include <set>

#include "core/eviction/plan.h"
#include "core/host/configuration.h"
#include "core/host/host.h"
#include "tests/support/docker_host.h"

namespace headroom::test {
namespace {

using testing::IsSupersetOf;

class Accounting : public testing::TestWithParam<std::tuple<DockerStore, std::string>> {
 protected:
  static constexpr const char* kConfig = "min_age = 0\nprune_unpushed = ['built-*']\n";

  /// Pulled and built images, cache records of each type, a container with a log, and a volume.
  void fill() {
    const std::string base = host.pull("base", {busybox_layer(), plain_layer("base", 2000, kib(20))});
    const TestLayer common = plain_layer("common", 10, mib(10));
    for (const int i : {1, 2, 3}) {
      host.pull(fmt::format("pulled-{}", i),
                {common, noise_layer(mib(8), i), plain_layer(fmt::format("own-{}", i), 300 * i, kib(150))});
    }
    const std::string only_built_on = host.publish("builder", {busybox_layer(), noise_layer(mib(6), 4)});
    const std::string dockerfile = R"(
FROM {} AS tools
RUN mkdir /out && head -c 9000000 /dev/urandom >/out/big && for i in $(seq 600); do echo $i >/out/$i; done
FROM {}
COPY data /data
RUN --mount=type=cache,target=/cache head -c 5000000 /dev/urandom >/cache/{} && chmod 600 /data
COPY --from=tools /out /out
)";
    for (const int i : {1, 2}) {
      host.build(fmt::format("built-{}", i), fmt::format(fmt::runtime(dockerfile), only_built_on, base, i),
                 {{"data", noise(mib(7), 10 + i)}});
      host.status();  // The second build clones files of layers that are in the index by then.
    }
    const std::string tiny = host.pull("tiny", {busybox_layer()});
    host.docker.run({"run", "--network=none", "--volume=kept:/kept", tiny, "sh", "-c",
                     "head -c 12000000 /dev/zero >/kept/a; head -c 11000000 /dev/zero >/b; seq 40000"});
  }

  static Bytes bytes_of(const Json& status, const std::string& kind) {
    for (const Json& owner : status["owners"].elements()) {
      if (owner["kind"].string() == kind) return owner["bytes"].bytes();
    }
    return {};
  }

  double unaccounted(const Json& status) const { return status["unaccounted"].number() - host.empty.bytes.real(); }

  void expect_no_item_to_spare(Bytes more) {
    const Scratch state;
    Host own{parse_config("discover = false\n" + (kConfig + host.docker.source()), "test"), state.path()};
    const Inventory inventory = own.scan(Purpose::decide);
    const Usage usage{inventory};
    PruneGoal goal{Spaces(inventory.filesystems.size())};
    goal.wanted.front().bytes = more;
    const PrunePlan plan = plan_prune(inventory, usage, own.holds(inventory), goal);
    for (const PrunePlan::Step& spared : plan.steps) {
      std::set<std::size_t> staying{spared.item};
      std::vector<std::size_t> rest;
      for (const PrunePlan::Step& step : plan.steps) {
        const std::vector<std::size_t>& parents = inventory.items[step.item].parents;
        if (staying.contains(step.item)) staying.insert(parents.begin(), parents.end());
        if (!staying.contains(step.item)) rest.push_back(step.item);
      }
      EXPECT_LT(total(usage.freed_by(rest)).bytes, more) << inventory.items[spared.item].name();
    }
  }

  /// Returns the kinds of item that went.
  std::set<std::string> expect_exact_prune(Bytes more, int exit_code) {
    const Bytes before = host.disk.available().bytes;
    const Json dry = host.prune(more, {"--dry-run"}, exit_code);
    EXPECT_EQ(dry["freed_bytes"].integer(), 0);
    const Json real = host.prune(more, {}, exit_code);
    const double freed = (host.disk.available().bytes - before).real();
    const double planned = real["planned_bytes"].number();
    const double tolerance = std::max(0.03 * freed, mib(1).real());
    fmt::print("planned {:.2f} MiB, statvfs {:.2f} MiB\n", planned / mib(1).real(), freed / mib(1).real());
    EXPECT_NEAR(planned, freed, tolerance) << real.pretty();
    EXPECT_NEAR(real["freed_bytes"].number(), freed, tolerance);
    EXPECT_GT(planned, 0);
    EXPECT_THAT(names_in(real["left"]), testing::IsEmpty());
    std::set<std::string> kinds;
    for (const Json& removed : real["removed"].elements()) kinds.insert(removed["kind"].string());
    return kinds;
  }

  DockerHost host{{std::get<0>(GetParam()), std::get<1>(GetParam()), mib(1200), {}, kConfig}};
};

TEST_P(Accounting, StatusAddsUpAndPrunesFreeWhatTheyPlan) {
  fill();
  const Json status = host.status();
  const double used = status["used"].number();
  fmt::print("used {:.0f} MB, unaccounted {:+.2f}%\n", used / 1e6, 100 * unaccounted(status) / used);
  ASSERT_GE(used - host.empty.bytes.real(), 500e6);
  EXPECT_NEAR(unaccounted(status), 0, 0.02 * used) << status.pretty();
  std::int64_t sum = status["unaccounted"].integer() - status["shared"].integer();
  for (const Json& owner : status["owners"].elements()) sum += owner["bytes"].integer();
  EXPECT_EQ(sum, status["used"].integer());
  EXPECT_NEAR(bytes_of(status, "volumes").real(), 12e6, 1e5);
  EXPECT_NEAR(bytes_of(status, "containers").real(), 11e6, 3e5);
  EXPECT_GT(bytes_of(status, "logs"), mib(2));
  EXPECT_GT(bytes_of(status, "build-cache"), mib(15));

  // No owner is a remainder: what the engine knows nothing of is not put down to it.
  const Path stray = put(host.disk / "stray", noise(mib(20), 5));
  EXPECT_NEAR(unaccounted(host.status()) - unaccounted(status), mib(20).real(), mib(1).real());
  std::filesystem::remove(stray);

  std::set<std::string> kinds;
  const auto reclaimable = [&] { return host.prune(gib(2), {"--dry-run"}, 3)["planned_bytes"].bytes(); };
  for (const double part : {0.02, 0.3, 0.3, 0.5}) {
    const Bytes more = reclaimable().scaled(part);
    if (more < mib(1)) continue;
    expect_no_item_to_spare(more);
    kinds.merge(expect_exact_prune(more, 0));
  }
  if (reclaimable() > Bytes{}) kinds.merge(expect_exact_prune(gib(2), 3));
  EXPECT_THAT(kinds, IsSupersetOf({"image", "build-cache"}));
  EXPECT_FALSE(host.has("built-1"));
  EXPECT_TRUE(host.has(host.registry.host() + "/tiny:1"));
}

INSTANTIATE_TEST_SUITE_P(Engines, Accounting,
                         testing::Combine(testing::ValuesIn(kAllStores), testing::Values("ext4", "xfs")),
                         [](const auto& test) {
                           return name_of(std::get<0>(test.param)) + "_" + std::get<1>(test.param);
                         });

}  // namespace
}  // namespace headroom::test
