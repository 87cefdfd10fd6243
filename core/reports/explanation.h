#pragma once

#include <optional>
#include <vector>

#include "core/eviction/holds.h"
#include "core/eviction/plan.h"
#include "core/inventory/usage.h"

namespace headroom {

/// An item's share of the disk.
struct ItemUsage {
  std::size_t item = 0;
  Space exclusive;                   ///< What removing it alone would free.
  Space shared;                      ///< The rest of what it holds.
  std::optional<std::size_t> order;  ///< Its place in `order_of_going`, from 1.
};

/// All that would go if ever more room were needed. What is younger than `min_age` comes last.
PrunePlan order_of_going(const Inventory& inventory, const Usage& usage, const Holds& holds);

/// Every item, most exclusive bytes first.
std::vector<ItemUsage> rank_by_size(const Inventory& inventory, const Usage& usage, const Holds& holds);

/// Why one item stays, or when it would go.
struct Explanation {
  struct Partner {
    std::size_t item = 0;
    Bytes common;
  };
  /// Its place in a prune of everything that may go.
  struct Turn {
    std::size_t position = 0;  ///< From 1.
    std::size_t of = 0;
    Bytes freed_before;
  };
  /// What is weighed when it goes. Without a turn, these are the figures for removing it alone.
  struct Weight {
    std::size_t items = 1;  ///< It and those that go with it.
    Space freed;
    Policy::Stake stake;

    /// By which items are ranked. None where nothing is freed.
    std::optional<double> loss_per_gib() const;
    /// "measured", "partly measured" or "assumed"
    const char* evidence() const;
  };

  ItemUsage usage;
  std::vector<Partner> partners;  ///< Those that it shares most with first.
  std::vector<Hold> holds;        ///< The firmest first.
  std::optional<Turn> turn;       ///< None where it is held, or where no removal would make its going free anything.
  double chance_of_reuse = 0;
  Weight weight;
};

std::vector<Explanation> explain(const Inventory& inventory, const Usage& usage, const KeepRules& rules,
                                 const std::vector<std::size_t>& items);

}  // namespace headroom
