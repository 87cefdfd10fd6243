#include "core/eviction/policy.h"

#include <gmock/gmock.h>

#include "base/json.h"
#include "core/inventory/timing.h"
#include "core/reports/explanation.h"
#include "render/items.h"
#include "tests/support/inventories.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

/// An item with one layer of its own, which took so long to come.
Item& add(Sketch& host, const std::string& name, Bytes size, Duration idle, std::optional<Duration> took = {}) {
  const std::size_t layer = host.layer(size);
  host.layers[layer].took = took;
  return host.image(name, {layer}, idle);
}

TEST(Policy, OfTwoAlikeTheLongerIdleGoes) {
  Sketch host;
  add(host, "today", gib(1), 2h);
  add(host, "last week", gib(1), 150h);
  EXPECT_THAT(host.removed_for(gib(1)), ElementsAre("last week"));
}

TEST(Policy, FavouriteOutlivesANewerImageThatWasUsedOnce) {
  Sketch host;
  add(host, "favourite", gib(1), 8h).recent_uses = 30;
  add(host, "once", gib(1), 2h);
  EXPECT_THAT(host.removed_for(gib(1)), ElementsAre("once"));
}

TEST(Policy, SlowStepOutlivesANewerQuickOne) {
  Sketch host;
  add(host, "compile", gib(1), 9h, 20min).restore = Restore::rebuild;
  add(host, "copy", gib(1), 2h, 4s).restore = Restore::rebuild;
  EXPECT_THAT(host.removed_for(gib(1)), ElementsAre("copy"));
}

TEST(Policy, ImageWhoseTagHasMovedOnGoesBeforeOlderOnes) {
  Sketch host;
  add(host, "older", gib(1), 10h);
  Item& replaced = add(host, "replaced", gib(1), 1h);
  replaced.recent_uses = 10;
  replaced.superseded = true;
  EXPECT_THAT(host.removed_for(gib(1)), ElementsAre("replaced"));
}

TEST(Policy, WhatNothingRefersToGoesFirst) {
  Sketch host;
  add(host, "ancient", gib(1), 9000h);
  add(host, "garbage", gib(1), 1h).restore = Restore::unneeded;
  EXPECT_THAT(host.removed_for(gib(1)), ElementsAre("garbage"));
}

TEST(Policy, BaseIsAsPopularAsAllItsImagesTogether) {
  Sketch host;
  const std::size_t base = host.layer(gib(1));
  for (int i = 0; i < 20; ++i) host.image(std::to_string(i), {base}, 5h);
  add(host, "used thrice", gib(1), 5h).recent_uses = 3;
  EXPECT_THAT(host.removed_for(gib(1)), ElementsAre("used thrice"));
}

/// A record of a step that took a minute, on a base that takes no room.
Item& add_step(Sketch& host, const std::string& name, const std::string& base, const std::string& step, Duration idle) {
  Item& parent = host.image("base of " + name, {}, idle);
  parent.kind = ItemKind::build_cache;
  parent.description = "pulled from " + base;
  Item& record = add(host, name, gib(1), idle, 1min);
  record.kind = ItemKind::build_cache;
  record.restore = Restore::rebuild;
  record.description = step;
  record.parents = {host.items.size() - 2};
  return record;
}

TEST(Policy, NewVersionOfAStepThatIsNeverReusedGoesBeforeAnOlderOneOfAStepThatIs) {
  Sketch host;
  add_step(host, "install", "localhost:5000/node:2@sha256:22", "RUN npm ci", 5h);
  add_step(host, "compile", "localhost:5000/node:2@sha256:22", "COPY . .", 2h);
  EXPECT_THAT(host.removed_for(gib(1)), ElementsAre("install"));

  for (const char* base : {"localhost:5000/node:1", "localhost:5000/node:2@sha256:11"}) {
    add_step(host, "earlier install", base, "RUN npm ci", 9h).recent_uses = 8;
    for (int i = 0; i < 4; ++i) add_step(host, "earlier compile", base, "COPY . .", 9h);
  }
  const Policy policy{host, Usage{host}};
  EXPECT_GT(policy.chance_of_reuse(1), 1.5 * policy.chance_of_reuse(3));
}

TEST(Policy, StepOnAnotherBaseSaysNothingOfOneThatReadsTheSame) {
  Sketch host;
  add_step(host, "ours", "localhost:5000/node:1", "COPY . .", 2h);
  const double alone = Policy{host, Usage{host}}.chance_of_reuse(1);
  for (int i = 0; i < 8; ++i) add_step(host, "theirs", "localhost:5000/python:1", "COPY . .", 2h);
  EXPECT_EQ((Policy{host, Usage{host}}.chance_of_reuse(1)), alone);
}

TEST(RestoreTimes, PullGoesAtTheMedianRateOfItsRegistryOrElseOfAll) {
  Sketch host;
  add(host, "slow.example/a", mib(100), 1h, 100s);
  for (const Duration took : {1s, 2s, 900s}) add(host, "fast.example:5000/b", mib(100), 1h, took);
  add(host, "fast.example:5000/untimed", mib(300), 1h);
  add(host, "debian", mib(100), 1h);
  const std::vector<RestoreTime> times = restore_times(host);
  EXPECT_DOUBLE_EQ(times[0].seconds, 100);
  EXPECT_DOUBLE_EQ(times[3].seconds, 2);
  EXPECT_DOUBLE_EQ(times[4].seconds, 6);
  EXPECT_DOUBLE_EQ(times[5].seconds, 100);
  EXPECT_TRUE(times[5].measured);
}

TEST(RestoreTimes, BaseBeneathAStepIsPulledAndWithoutTimingsAllIsAssumed) {
  Sketch host;
  add(host, "base", gib(1), 1h);
  host.image("step", {0, host.layer(gib(1))}).restore = Restore::rebuild;
  const std::vector<RestoreTime> times = restore_times(host);
  EXPECT_TRUE(times[0].pulled);
  EXPECT_FALSE(times[1].pulled);
  EXPECT_LT(times[0].seconds, times[1].seconds);
  EXPECT_FALSE(times[0].measured || times[1].measured);
}

TEST(Why, ShowsTheNumbersOfTheGroupInWhichAnItemGoes) {
  Sketch host;
  add(host, "step", gib(2), 5h, 90s).restore = Restore::rebuild;
  host.image("built", {0}, 5h).recent_uses = 4;
  add(host, "pulled", gib(1), 900h);
  const std::vector<Explanation> found = explain(host, Usage{host}, {}, {1, 2});

  EXPECT_THAT(why_text(host, {found[0]}, {}),
              AllOf(HasSubstr("from 4.0 recent uses"), HasSubstr("1 other item; together they free 2.0 GiB"),
                    HasSubstr("1m 30s for 2.0 GiB (measured)"), HasSubstr("needs more than 1.0 GiB")));
  const std::vector<Json> items = Json::parse(why_json(host, found, {}), "why")["items"].elements();
  EXPECT_EQ(items[1]["rank"]["evidence"].string(), "assumed");
  EXPECT_LT(items[1]["rank"]["loss_per_gib"].number(), items[0]["rank"]["loss_per_gib"].number());
  EXPECT_DOUBLE_EQ(items[1]["rank"]["loss_per_gib"].number(),
                   items[1]["rank"]["chance_of_reuse"].number() * items[1]["rank"]["restore_seconds"].number());
}

}  // namespace
}  // namespace headroom::test
