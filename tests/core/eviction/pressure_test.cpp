#include <gtest/gtest.h>

#include "core/eviction/room.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

std::optional<Room> room_at(Space available, Bytes coming = {}, const std::string& type = "ext4") {
  return room_to_make({.type = type, .size = {gib(100), 1'000'000}, .available = available}, {}, {coming}, {});
}

TEST(Pressure, BeginsBelowTheLowWatermarkAndAsksForTheHighOne) {
  EXPECT_FALSE(room_at({gib(16), 500'000}));
  const Room room = room_at({gib(14), 120'000}).value();
  EXPECT_EQ(room.wanted, Space{gib(25)});
  EXPECT_EQ(room.fallback, Space{gib(15)});
  EXPECT_TRUE(room.urgent.empty());
  EXPECT_EQ(room_at({gib(50), 90'000}).value().wanted, (Space{{}, 150'000}));
}

TEST(Pressure, BeginsEarlyWhenTheDiskWouldFillBeforeTheNextLook) {
  EXPECT_FALSE(room_at({gib(30), 500'000}, gib(20)));
  const Room room = room_at({gib(30), 500'000}, gib(35)).value();
  EXPECT_EQ(room.wanted.bytes, gib(35));
  EXPECT_EQ(room.urgent.bytes, gib(15));
  EXPECT_EQ(room_at({gib(30), 500'000}, gib(900)).value().wanted.bytes, gib(50));
}

TEST(Pressure, OnXfsInodesThatLackOnlyBlocksAskForBytes) {
  const Filesystem full{.type = "xfs", .size = {gib(1), 100'000}, .available = {kib(512), 1024}};
  EXPECT_EQ(shortfall(full, {{}, 3072}), Space{mib(1)});
}

TEST(Pressure, PastTheKubeletsThresholdTheWayBackToItCountsToo) {
  const Filesystem node{.size = {gib(100), 1000}, .kubelet = {{gib(15), 50}}, .overdrawn = {gib(4), 10}};
  EXPECT_EQ(shortfall(node, {gib(1)}), Space{gib(5)});
  EXPECT_EQ(shortfall(node, {{}, 5}), (Space{{}, 15}));
}

TEST(Pressure, BeginsBeforeAKubeletThatCollectsAboveTheLowWatermark) {
  const auto room_with = [](Bytes available) {
    return room_to_make({.size = {gib(100)}, .available = {available}, .kubelet = {{gib(10)}, gib(41)}}, {}, {}, {});
  };
  EXPECT_FALSE(room_with(gib(34)));
  const Room room = room_with(gib(32)).value();
  EXPECT_EQ(room.wanted, Space{gib(37)});
  EXPECT_EQ(room.fallback, Space{gib(33)});
  EXPECT_TRUE(room.urgent.empty());
}

TEST(FillRate, FollowsATrendAndNotOneLargeWrite) {
  FillRate rate;
  rate.look(0s, {gib(1)});
  rate.look(1s, {gib(1)});
  rate.look(2s, {gib(9)});
  EXPECT_TRUE(rate.within(2s).empty());
  rate.look(3s, {gib(12)});
  EXPECT_EQ(rate.within(2s).bytes, gib(6));
}

}  // namespace
}  // namespace headroom
