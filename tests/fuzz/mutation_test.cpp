#include <gmock/gmock.h>

#include "base/text.h"
#include "tests/fuzz/target.h"
#include "tests/support/layer_generator.h"

namespace headroom::test {
namespace {

std::string mutated(const std::vector<std::string>& seeds, LayerGenerator& dice) {
  std::string input = seeds[dice.below(seeds.size())];
  for (std::size_t left = 1 + dice.below(3); left > 0 && !input.empty(); --left) {
    const std::size_t at = dice.below(input.size());
    const std::string& other = seeds[dice.below(seeds.size())];
    switch (dice.below(5)) {
      case 0:
        input.erase(at, 1 + dice.below(8));
        break;
      case 1:
        input.insert(at, other, dice.below(other.size()), 1 + dice.below(16));
        break;
      case 2:
        input[at] = static_cast<char>(dice.below(256));
        break;
      default:
        input[at] = static_cast<char>(input[at] ^ 1 << dice.below(8));
    }
  }
  return input;
}

class Parser : public testing::TestWithParam<std::string> {};

TEST_P(Parser, AcceptsItsSeedsAndSurvivesTheirMutations) {
  const fuzz::Target target = fuzz::kTargets.at(GetParam())();
  for (const std::string& seed : target.seeds) EXPECT_TRUE(target.run(seed)) << printable(seed.substr(0, 200));
  LayerGenerator dice{1};
  for (int round = 0; round < 500; ++round) {
    const std::string input = mutated(target.seeds, dice);
    ASSERT_NO_THROW(target.run(input)) << printable(input.substr(0, 200));
  }
}

std::vector<std::string> target_names() {
  std::vector<std::string> names;
  for (const auto& [name, make] : fuzz::kTargets) names.push_back(name);
  return names;
}

INSTANTIATE_TEST_SUITE_P(Fuzz, Parser, testing::ValuesIn(target_names()), [](const auto& each) { return each.param; });

}  // namespace
}  // namespace headroom::test
