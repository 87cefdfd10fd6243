#include "core/eviction/holds.h"

#include <gtest/gtest.h>

namespace headroom {
namespace {

using namespace std::chrono_literals;

constexpr TimePoint kNow{1000h};

Holds holds_of(const std::vector<Item>& items, const KeepRules& rules = {10min}) {
  Inventory inventory{.time = kNow, .sources = {{}}};
  for (const Item& item : items) inventory.items.push_back({item});
  return find_holds(inventory, rules);
}

Item image(Duration idle, Restore restore = Restore::pull) {
  return {.kind = ItemKind::image,
          .id = "sha256:0123456789abcdef",
          .names = {"debian:12"},
          .last_used = kNow - idle,
          .restore = restore};
}

TEST(Holds, TheAgeYieldsOnlyPastThirtySecondsAndForWhatCanComeBack) {
  const Holds holds =
      holds_of({image(10min), image(31s), image(29s), image(-1h), image(31s, Restore::never)}, {10min, {}, {"*"}});
  EXPECT_FALSE(holds[0]);
  EXPECT_TRUE(holds[1].value().yields);
  for (const int item : {2, 3, 4}) EXPECT_FALSE(holds[item].value().yields) << item;
}

TEST(Holds, TheOnlyCopyStaysUnlessTheConfigurationNamesIt) {
  EXPECT_EQ(holds_of({image(1h, Restore::never)})[0].value().kind, Hold::Kind::only_copy);
  EXPECT_FALSE(holds_of({image(1h, Restore::never)}, {10min, {}, {"debian"}})[0]);
  Item twice = image(1h, Restore::never);
  twice.names.emplace_back("release:1");
  EXPECT_TRUE(holds_of({twice}, {10min, {}, {"debian"}})[0]);
}

TEST(Holds, ReachEveryAncestorAndAFirmOneOverridesOneThatYields) {
  std::vector<Item> items{image(1h), image(1min), image(1h)};
  items[1].parents = {0};
  EXPECT_TRUE(holds_of(items)[0].value().yields);
  items[2].parents = {1};
  items[2].hold = in_use("used by container web");
  for (const auto& hold : holds_of(items)) EXPECT_FALSE(hold.value().yields);
}

TEST(Holds, TheWaitForARunningBuildNeverYieldsAndHidesNoPin) {
  Item record = image(1min);
  record.hold = Hold{Hold::Kind::may_fail_a_build};
  const Hold hold = holds_of({record})[0].value();
  EXPECT_EQ(hold.kind, Hold::Kind::may_fail_a_build);
  EXPECT_FALSE(hold.yields);
  EXPECT_EQ(holds_of({record}, {10min, {"debian"}})[0].value().kind, Hold::Kind::pinned);
}

}  // namespace
}  // namespace headroom
