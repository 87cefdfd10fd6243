#include "core/inventory/clock_steps.h"

#include <gmock/gmock.h>

#include "core/eviction/holds.h"
#include "core/inventory/uses.h"
#include "core/jobs/leases.h"
#include "core/jobs/ownership.h"
#include "os/process_tree.h"
#include "tests/support/scratch.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;

constexpr Duration kYear = 365 * 24h;

/// A host whose engine stamps its images by the wall clock, and whose every scan opens the index anew.
class SteppedClock : public testing::Test {
 protected:
  void use(const std::string& image) { stamps_[image] = now_; }
  void pass(Duration time) { now_ += time; }
  void set_clock(Duration by) {
    now_ += by;
    boot_ += by;
  }

  /// In the order of their names.
  Inventory scan(const std::string& boot_id = "boot") {
    std::vector<Item> items;
    for (const auto& [id, time] : stamps_) items.push_back({.id = id, .last_used = time, .restore = Restore::pull});
    Index index{state_ / "index.db"};
    ClockSteps clock{index, boot_id, boot_, now_};
    clock.move_uses("engine", items);
    record_uses(index, "engine", items, now_);
    clock.remember();
    Inventory inventory{.time = now_, .sources = {{}}};
    for (const Item& item : items) inventory.items.push_back({item});
    return inventory;
  }

  std::vector<Duration> ages(const std::string& boot_id = "boot") {
    std::vector<Duration> all;
    for (const Item& item : scan(boot_id).items) all.push_back(now_ - item.last_used);
    return all;
  }

 private:
  Scratch state_;
  TimePoint now_{50 * kYear};
  TimePoint boot_ = now_ - 100h;
  std::map<std::string, TimePoint> stamps_;
};

TEST_F(SteppedClock, ForwardAndBackAgainAgesNothingAndCountsAsNoUse) {
  use("a");
  pass(5h);
  use("b");
  scan();
  pass(1min);
  set_clock(kYear);
  for (int again = 0; again < 2; ++again) EXPECT_THAT(ages(), testing::ElementsAre(5h + 1min, 1min));

  set_clock(-kYear);
  EXPECT_THAT(ages(), testing::ElementsAre(5h + 1min, 1min));
  EXPECT_EQ(scan().items[0].uses, 1);
}

TEST_F(SteppedClock, WhatCameBetweenTheLastScanAndAStepForwardStaysYoung) {
  scan();
  use("before");
  pass(1min);
  set_clock(24h);
  use("later");
  pass(1min);
  EXPECT_THAT(ages(), testing::ElementsAre(2min, 0s));
}

TEST_F(SteppedClock, AfterAStepBackWhatIsDatedAheadStaysAndSaysWhy) {
  use("a");
  scan();
  set_clock(-kYear);
  pass(1h);
  const Hold hold = find_holds(scan(), {10min})[0].value();
  EXPECT_FALSE(hold.yields);
  EXPECT_THAT(hold.reason, testing::HasSubstr("ahead of the clock"));
}

TEST_F(SteppedClock, RebootIsNoStep) {
  use("a");
  scan();
  set_clock(48h);
  EXPECT_THAT(ages("next boot"), testing::ElementsAre(48h));
}

TEST(LeaseUnderASteppedClock, OutlastsAStepForwardAndHoldsWhatComesAfterAStepBack) {
  const TimePoint start = wall_time();
  std::vector<Lease> leases{
      {.process = read_process(::getpid()).value().id, .asked = start, .admitted = start, .expires = start + 24h}};
  end_lapsed(leases, start + kYear);
  EXPECT_FALSE(leases[0].ended);

  end_lapsed(leases, start - kYear);
  EXPECT_EQ(leases[0].expires, start - kYear + 24h);
  EXPECT_EQ(owners_of(Item{.kind = ItemKind::image}, start - kYear + 1s, leases).leases.size(), 1);
}

}  // namespace
}  // namespace headroom::test
