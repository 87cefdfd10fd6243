#include "store/state/history.h"

#include <gtest/gtest.h>

#include "store/state/index.h"

namespace headroom::test {
namespace {

/// Adds so many uses of one item, all at the second `number`.
void add(Index& index, int number, std::size_t uses, Bytes description) {
  const std::string item = std::to_string(number);
  index.add_history(
      {{uses, {TimePoint{std::chrono::seconds{number}}, item}}, {{item, std::string(description.count, '.')}}});
}

TEST(UseHistory, KeepsTheNewestUsesAndOnlyTheirItems) {
  Index index{{}};
  for (int number = 0; number < 12; ++number) add(index, number, kMostHistoryUses / 10, {10});
  const UseHistory history = index.history();
  EXPECT_EQ(std::ssize(history.uses), kMostHistoryUses);
  EXPECT_EQ(history.uses.front().item, "2");
  EXPECT_EQ(history.descriptions.size(), 10U);
}

TEST(UseHistory, IsShorterWhereItsItemsAreLarge) {
  Index index{{}};
  for (int number = 0; number < 6; ++number) add(index, number, 1000, kMostHistoryText.scaled(0.25));
  const UseHistory history = index.history();
  EXPECT_EQ(history.uses.size(), 4000U);
  EXPECT_EQ(history.descriptions.size(), 4U);
  EXPECT_TRUE(history.descriptions.contains(history.uses.front().item));
}

}  // namespace
}  // namespace headroom::test
