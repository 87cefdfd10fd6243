#include "core/inventory/uses.h"

#include <gtest/gtest.h>

#include "tests/support/scratch.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;

constexpr TimePoint kStart{500'000h};

Item image(const std::string& id, const std::string& name, Duration used) {
  return {.kind = ItemKind::image, .id = id, .names = {name}, .last_used = kStart + used};
}

Item step(const std::string& id, const std::string& text, Duration used, std::vector<std::size_t> parents = {}) {
  return {.kind = ItemKind::build_cache,
          .id = id,
          .description = text,
          .parents = std::move(parents),
          .last_used = kStart + used};
}

class Uses : public testing::Test {
 protected:
  /// Each scan opens the index anew, as each command does.
  std::vector<Item> scan(std::vector<Item> items, Duration now = 100h) {
    Index index{scratch_ / "index.db"};
    const Index::Batch batch{index};
    record_uses(index, "engine", items, kStart + now);
    return items;
  }

  void use_on_three_days() {
    for (const Duration time : {0h, 24h, 48h}) scan({image("one", "app:latest", time)});
  }

  Scratch scratch_;
};

TEST_F(Uses, BurstIsOneUseAndAScanIsNone) {
  for (const Duration time : {0s, 0s, 5s, 40s}) scan({image("one", "app", time)});
  const Item item = scan({image("one", "app", 0s)})[0];
  EXPECT_EQ(item.uses, 1U);
  EXPECT_EQ(item.last_used, kStart + 40s);
  EXPECT_LT(item.recent_uses, 1.1);
}

TEST_F(Uses, OldUsesFade) {
  use_on_three_days();
  EXPECT_GT(scan({image("one", "app:latest", 48h)})[0].recent_uses, 2.5);
  const Item later = scan({image("one", "app:latest", 3000h)}, 3000h)[0];
  EXPECT_EQ(later.uses, 4U);
  EXPECT_LT(later.recent_uses, 1.1);
}

TEST_F(Uses, SurviveARemovalAndAPull) {
  use_on_three_days();
  scan({});
  EXPECT_EQ(scan({image("one", "app:latest", 72h)})[0].uses, 4U);
  scan({});
  EXPECT_EQ(scan({image("two", "app:latest", 96h)})[0].uses, 4U);
}

TEST_F(Uses, MoveWithATagAndLeaveTheOldImageSupersededUntilItIsUsed) {
  use_on_three_days();
  std::vector<Item> items = scan({image("one", "app@sha256:1", 48h), image("two", "app:latest", 50h)});
  EXPECT_TRUE(items[0].superseded);
  EXPECT_FALSE(items[1].superseded);
  EXPECT_GT(items[1].recent_uses, 2.5);
  EXPECT_FALSE(scan({image("one", "app@sha256:1", 60h)})[0].superseded);
}

TEST_F(Uses, TagThatIsNewEveryTimeNeverBecomesAFavourite) {
  for (int i = 0; i < 9; ++i) EXPECT_EQ(scan({image(std::to_string(i), "app:latest", 5h * i)})[0].recent_uses, 1);
}

TEST_F(Uses, RebuiltStepIsKnownByItsTextAndThoseBeforeIt) {
  for (const Duration time : {0h, 24h, 48h}) scan({step("a", "debian", time), step("b", "RUN make", time, {0})});
  scan({});
  const std::vector<Item> items = scan({step("c", "alpine", 50h), step("d", "RUN make", 50h, {0}),
                                        step("e", "debian", 50h), step("f", "RUN make", 50h, {2})});
  EXPECT_EQ(items[1].uses, 1U);
  EXPECT_EQ(items[3].uses, 3U);
}

TEST_F(Uses, OfRemovedItemsAreKeptOnlyWithinBounds) {
  std::vector<Item> many;
  while (many.size() < UseMemory::kMostGone + 10)
    many.push_back(image(std::to_string(many.size()), "", 1s * many.size()));
  scan(many);
  scan({});
  const UseRecords kept = Index{scratch_ / "index.db"}.uses("engine");
  EXPECT_EQ(kept.size(), UseMemory::kMostGone);
  EXPECT_FALSE(kept.contains("9"));
  scan({image("new", "app", 2400h)}, 2400h);
  EXPECT_EQ(Index{scratch_ / "index.db"}.uses("engine").size(), 1U);
}

TEST(SupersededStep, IsOneThatWasBuiltAgainOnItsParentAndNotUsedSince) {
  std::vector<Inventory::ItemFacts> items{{step("base", "debian", 9h)},        {step("old", "COPY", 1h, {0})},
                                          {step("reused", "COPY", 9h, {0})},   {step("new", "COPY", 5h, {0})},
                                          {step("other", "RUN", 1h, {0})},     {step("elsewhere", "COPY", 1h, {4})},
                                          {step("favourite", "COPY", 1h, {0})}};
  items[3].arrived = kStart + 5h;
  items[6].uses = 9;
  mark_superseded_steps(items);
  for (const Item& item : items) EXPECT_EQ(item.superseded, item.id == "old") << item.id;
}

TEST(ReportedUse, OfALayerIsOneOfItsSmallestHolderAndThatOnesParents) {
  Listing listing{.layers = {{.content = "sha256:low"}, {.content = "sha256:top"}, {}},
                  .items = {step("low", "", 0h), step("built", "", 0h, {2}), step("top", "", 0h, {0})}};
  listing.items[0].layers = {0};
  listing.items[1].layers = {0, 1, 2};
  listing.items[2].layers = {0, 1};
  listing.items.insert(listing.items.end(), image("bystander", "", 0h))->layers = {3};
  listing.layers.push_back({.content = "sha256:shared"});
  for (const std::size_t item : {1, 2}) listing.items[item].layers.push_back(3);
  apply_reports({{"sha256:shared", kStart + 1h}, {"sha256:top", kStart + 1h}}, listing);
  EXPECT_EQ(listing.items[3].last_used, kStart);
  EXPECT_EQ(listing.items[0].last_used, kStart + 1h);
  EXPECT_EQ(listing.items[1].last_used, kStart);
  EXPECT_EQ(listing.items[2].last_used, kStart + 1h);
}

TEST(ReportedUse, OfABaseIsNoneOfAnImageThatOnlySharesIt) {
  const auto unpacked = [](const char* content) { return Layer{.form = LayerForm::snapshot, .content = content}; };
  Listing listing{.layers = {unpacked("sha256:debian"), unpacked("sha256:postgres")},
                  .items = {image("postgres:16", "", 0h)}};
  listing.items[0].layers = {0, 1};
  apply_reports({{"sha256:debian", kStart + 1h}}, listing);
  EXPECT_EQ(listing.items[0].last_used, kStart);
  apply_reports({{"sha256:debian", kStart + 2h}, {"sha256:postgres", kStart + 2h}}, listing);
  EXPECT_EQ(listing.items[0].last_used, kStart + 2h);
}

}  // namespace
}  // namespace headroom::test
