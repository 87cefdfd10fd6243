#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <random>
#include <set>

#include "core/eviction/selection.h"
#include "tests/support/inventories.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;
using Items = std::set<std::size_t>;

/// A random host with shared layers and extents, parents and every kind of hold, and a goal for it.
class RandomHost : public Sketch {
 public:
  RandomHost(std::uint64_t seed, std::size_t item_count) : random_{seed} {
    filesystems.resize(1 + below(3));
    for (std::size_t count = 1 + below(2 * item_count + 1); count > 0; --count) add_layer();
    for (std::size_t count = below(5); count > 0; --count) add_share();
    while (items.size() < item_count) add_item();
    holds = find_holds(*this, {.min_age = 10min, .pins = {"3"}});

    goal.wanted = random_goal();
    if (below(2) == 0) {
      for (const Space& wanted : goal.wanted) goal.fallback.push_back({wanted.bytes.scaled(0.3), wanted.inodes / 2});
    }
    if (below(2) == 0) goal.urgent = random_goal();
  }

  Items some_items() {
    return where([&](std::size_t /*item*/) { return below(3) > 0; });
  }
  Items unheld() const {
    return where([&](std::size_t item) { return !holds[item]; });
  }
  Items unheld_in_emergency() const {
    return where([&](std::size_t item) { return !holds[item] || holds[item]->yields; });
  }

  /// The naive model: what lies on each filesystem before, less what lies there afterwards.
  Spaces freed_by(const Items& removed) const {
    Spaces freed = on_disk({});
    const Spaces after = on_disk(removed);
    for (std::size_t i = 0; i < freed.size(); ++i) freed[i] -= after[i];
    return freed;
  }

  /// What a plan owes: the goal or else its fallback, and what is urgent, each as far as it can be had. An
  /// emergency goes on to the goal.
  Spaces owed() const {
    const Spaces possible = freed_by(unheld());
    const Spaces at_most = freed_by(unheld_in_emergency());
    const bool emergency = !goal.urgent.empty() && !total(missing_of(goal.urgent, possible)).empty();
    Spaces all;
    for (std::size_t i = 0; i < possible.size(); ++i) {
      const Space fallback = (goal.fallback.empty() ? goal.wanted : goal.fallback)[i];
      const Space urgent = goal.urgent.empty() ? Space{} : goal.urgent[i];
      const auto figure = [&](auto member) {
        const auto wanted = goal.wanted[i].*member;
        const auto calmly = wanted <= possible[i].*member ? wanted : std::min(fallback.*member, possible[i].*member);
        const bool goes_on = emergency && urgent.*member != decltype(wanted){} && wanted <= at_most[i].*member;
        return std::max(goes_on ? wanted : calmly, std::min(urgent.*member, at_most[i].*member));
      };
      all.push_back({figure(&Space::bytes), figure(&Space::inodes)});
    }
    return all;
  }

  Holds holds;
  PruneGoal goal;

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }

  Items where(const std::function<bool(std::size_t)>& test) const {
    Items found;
    for (std::size_t item = 0; item < items.size(); ++item) {
      if (test(item)) found.insert(item);
    }
    return found;
  }

  void add_layer() {
    LayerFacts& added = layers[layer(mib(below(4) == 0 ? 0 : below(100)), below(2) * below(100))];
    added.filesystem = below(filesystems.size());
    added.held = below(12) == 0;
    if (below(2) == 0) added.took = 1s * below(60);
  }

  void add_share() {
    Share share{.size = {mib(1 + below(50)), below(2)}, .held = below(6) == 0};
    const std::size_t filesystem = below(filesystems.size());
    for (int copy = 0; copy < 4; ++copy) {
      const std::size_t position = below(layers.size());
      if (layers[position].filesystem != filesystem) continue;
      share.layers.push_back(position);
      layers[position].size += share.size;
    }
    std::ranges::sort(share.layers);
    if (!share.layers.empty()) shares.push_back(std::move(share));
  }

  void add_item() {
    const std::size_t position = items.size();
    Item& item = image(std::to_string(position), {}, below(4) == 0 ? 10s * below(20) : 1h * (1 + below(300)));
    for (std::size_t count = below(5); count > 0; --count) item.layers.push_back(below(layers.size()));
    for (int count = 0; count < 2 && position > 0 && below(3) == 0; ++count) item.parents.push_back(below(position));
    item.restore = below(12) == 0 ? Restore::never : static_cast<Restore>(1 + below(3));
    item.recent_uses = static_cast<double>(below(20));
    if (below(15) == 0) item.hold = in_use("used by a container");
  }

  Spaces random_goal() {
    Spaces spaces = on_disk({});
    for (Space& space : spaces) {
      space = {space.bytes.scaled(static_cast<double>(below(6)) / 8), below(2) * space.inodes * below(6) / 8};
    }
    return spaces;
  }

  Spaces on_disk(const Items& removed) const {
    const auto stays = [&](std::size_t position) {
      const Items holders = where([&](std::size_t item) { return std::ranges::count(items[item].layers, position); });
      return layers[position].held || holders.empty() || !std::ranges::includes(removed, holders);
    };
    Spaces spaces(filesystems.size());
    for (std::size_t i = 0; i < layers.size(); ++i) {
      if (stays(i)) spaces[layers[i].filesystem] += layers[i].size;
    }
    for (const Share& share : shares) {
      const auto copies = std::ranges::count_if(share.layers, stays);
      Space& space = spaces[layers[share.layers.front()].filesystem];
      for (int copy = 0; copy < copies; ++copy) space -= share.size;
      if (copies > 0 || share.held) space += share.size;
    }
    return spaces;
  }

  std::mt19937_64 random_;
};

bool covers(const Spaces& freed, const Spaces& goal) {
  return std::ranges::equal(freed, goal, [](Space a, Space b) { return a.covers(b); });
}

/// Checks a claim about the plans for random hosts. A failure shrinks to a seed and few items.
void for_random_plans(const std::function<void(RandomHost&, const PrunePlan&, const Items&)>& claim) {
  constexpr std::uint64_t kHostsPerCase = 5;
  EXPECT_TRUE(rc::check([&] {
    const auto seed = *rc::gen::noShrink(rc::gen::resize(100, rc::gen::arbitrary<std::uint64_t>()));
    const auto item_count = *rc::gen::inRange<std::size_t>(0, 28);
    for (std::uint64_t i = 0; i < kHostsPerCase; ++i) {
      RandomHost host{seed + i, item_count};
      const PrunePlan plan = plan_prune(host, Usage{host}, host.holds, host.goal);
      Items removed;
      for (const PrunePlan::Step& step : plan.steps) RC_ASSERT(removed.insert(step.item).second);
      claim(host, plan, removed);
    }
  }));
}

TEST(UsageModel, AnySetOfItemsFreesWhatTheModelSays) {
  for_random_plans([](RandomHost& host, const PrunePlan& /*plan*/, const Items& /*removed*/) {
    const Usage usage{host};
    const Items some = host.some_items();
    Usage::Tally tally{usage};
    for (std::size_t item = 0; item < host.items.size(); ++item) tally.remove(item);
    for (std::size_t item = 0; item < host.items.size(); ++item) {
      if (!some.contains(item)) tally.restore(item);
    }
    RC_ASSERT(usage.freed_by(std::vector(some.begin(), some.end())) == host.freed_by(some));
    RC_ASSERT(tally.freed() == host.freed_by(some));
  });
}

TEST(PrunePlanModel, FreedSpaceIsExactAfterEachStep) {
  for_random_plans([](RandomHost& host, const PrunePlan& plan, const Items& removed) {
    RC_ASSERT(plan.freed == host.freed_by(removed));
    Items so_far;
    Space sum;
    for (const PrunePlan::Step& step : plan.steps) {
      so_far.insert(step.item);
      sum += step.freed;
      RC_ASSERT(sum == total(host.freed_by(so_far)));
    }
  });
}

TEST(PrunePlanModel, HeldItemsStayAndYoungOnesGoOnlyForWhatOldOnesCannotFree) {
  for_random_plans([](RandomHost& host, const PrunePlan& /*plan*/, const Items& removed) {
    const bool emergency = !host.goal.urgent.empty() && !covers(host.freed_by(host.unheld()), host.goal.urgent);
    RC_ASSERT(std::ranges::includes(emergency ? host.unheld_in_emergency() : host.unheld(), removed));
  });
}

TEST(PrunePlanModel, ChildrenGoBeforeTheirParents) {
  for_random_plans([](RandomHost& host, const PrunePlan& plan, const Items& /*removed*/) {
    Items gone;
    for (const PrunePlan::Step& step : plan.steps) {
      for (std::size_t item = 0; item < host.items.size(); ++item) {
        RC_ASSERT(gone.contains(item) || std::ranges::count(host.items[item].parents, step.item) == 0);
      }
      gone.insert(step.item);
    }
  });
}

TEST(PrunePlanModel, GoalIsMetWheneverItCanBe) {
  for_random_plans([](RandomHost& host, const PrunePlan& plan, const Items& removed) {
    RC_ASSERT(covers(host.freed_by(removed), host.owed()));
    RC_ASSERT(plan.reaches_goal() == covers(host.freed_by(removed), host.goal.wanted));
  });
}

TEST(PrunePlanModel, NoRemovedItemCouldBeLeftOut) {
  for_random_plans([](RandomHost& host, const PrunePlan& /*plan*/, const Items& removed) {
    const Spaces owed = host.owed();
    for (const std::size_t spared : removed) {
      Items rest = removed;
      for (std::vector<std::size_t> staying{spared}; !staying.empty();) {
        const std::size_t item = staying.back();
        staying.pop_back();
        rest.erase(item);
        staying.insert(staying.end(), host.items[item].parents.begin(), host.items[item].parents.end());
      }
      RC_ASSERT(!covers(host.freed_by(rest), owed));
    }
  });
}

}  // namespace
}  // namespace headroom::test
