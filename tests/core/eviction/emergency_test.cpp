#include <gmock/gmock.h>

#include "core/eviction/collector_lead.h"
#include "core/sources/buildkit/collectors.h"
#include "tests/support/inventories.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

class Emergency : public testing::Test {
 protected:
  Emergency() {
    for (const auto& [name, idle] : {std::pair{"2m", 120s}, {"1m", 60s}, {"20s", 20s}, {"5s", 5s}, {"1s", 1s}})
      host.image(name, {host.layer(mib(100))}, idle);
  }

  std::vector<std::string> removed(int wanted, int urgent, int vital) const {
    return host.names_in(host.plan({{{mib(wanted)}}, {{mib(urgent)}}, {{mib(urgent)}}, {{mib(vital)}}}, {10min}));
  }

  Sketch host;
};

TEST_F(Emergency, GoesOnToTheHighWatermarkOrElseStopsAtTheLowOne) {
  EXPECT_THAT(removed(200, 0, 0), IsEmpty());
  EXPECT_THAT(removed(200, 50, 0), UnorderedElementsAre("2m", "1m"));
  EXPECT_THAT(removed(900, 50, 0), ElementsAre("2m"));
}

TEST_F(Emergency, TakesWhatIsUnderThirtySecondsOnlyForAPausedJobAndTheOlderFirst) {
  EXPECT_THAT(removed(400, 400, 0), UnorderedElementsAre("2m", "1m"));
  EXPECT_THAT(removed(400, 400, 150), UnorderedElementsAre("2m", "1m"));
  EXPECT_THAT(removed(400, 250, 250), UnorderedElementsAre("2m", "1m", "20s"));
  EXPECT_THAT(removed(500, 350, 350), UnorderedElementsAre("2m", "1m", "20s", "5s"));
}

TEST_F(Emergency, NeverTakesWhatIsPinnedInUseOrTheOnlyCopy) {
  host.items[2].restore = Restore::never;
  host.items[3].hold = in_use("used by container web");
  const Spaces all{{gib(1)}};
  EXPECT_THAT(host.names_in(host.plan({all, all, all, all}, {10min, {"1s"}, {"*"}})), UnorderedElementsAre("2m", "1m"));
}

std::vector<Collector> of_docker(const std::string& gc, bool on_by_default = true) {
  return collectors_of_docker(Json::parse(R"({"builder": {"gc": )" + gc + "}}", "daemon.json"), gib(100),
                              on_by_default);
}

TEST(Collectors, DockersAreReadFromItsSettings) {
  constexpr Bytes kGb{1'000'000'000};
  EXPECT_THAT(of_docker("{}"), ElementsAre(Collector{kGb * 11, kGb * 81, kGb * 21}));
  EXPECT_THAT(of_docker("{}", false), IsEmpty());
  EXPECT_THAT(of_docker(R"({"enabled": false})"), IsEmpty());
  EXPECT_THAT(of_docker(R"({"enabled": true, "defaultKeepStorage": "20GB"})", false), ElementsAre(Collector{gib(20)}));
  EXPECT_THAT(
      of_docker(R"({"policy": [{"keepStorage": "1g", "filter": ["unused-for=48h"]}, {"minFreeSpace": "5GB"}]})"),
      ElementsAre(Collector{.min_free = gib(5)}));
}

TEST(Collectors, TheLeadIsKeptByWhicheverLimitIsNear) {
  const auto lead = [](Collector rule, int cache, int used) {
    const Filesystem disk{.size = {gib(100)}, .used = {gib(used)}};
    return lead_to_regain({"builder", {rule}, disk, gib(cache)}, disk);
  };
  const Collector usual{gib(10), gib(80), gib(20)};
  EXPECT_FALSE(lead(usual, 40, 74));
  EXPECT_EQ(lead(usual, 40, 76).value().of_anything, gib(6));
  EXPECT_FALSE(lead(usual, 4, 90));  // It leaves its reserve alone.
  EXPECT_FALSE(lead({.max_used = gib(20)}, 17, 30));
  EXPECT_EQ(lead({.max_used = gib(20)}, 19, 30).value().of_its_cache, gib(3));
  EXPECT_FALSE(lead({.max_used = gib(20)}, 19, 30).value().of_anything);
}

}  // namespace
}  // namespace headroom::test
