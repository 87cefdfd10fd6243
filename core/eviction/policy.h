#pragma once

#include <span>
#include <vector>

#include "core/inventory/usage.h"

namespace headroom {

/// What it costs to lose data: the chance that it is wanted again, times the time to get it back.
class Policy {
 public:
  /// What is at stake in one chunk, or in several.
  struct Stake {
    double seconds = 0;   ///< To pull or rebuild it.
    double measured = 0;  ///< The part of `seconds` that rests on measurements.
    double loss = 0;      ///< The seconds that its removal is expected to cost within the next hour.
    Bytes cached;         ///< The part of the data that headroom's cache can give back.
  };

  Policy(const Inventory& inventory, const Usage& usage);
  /// A policy with another view of each chunk, to compare with.
  explicit Policy(std::vector<Stake> stakes) : stakes_{std::move(stakes)} {}

  Stake stake_in(std::span<const std::size_t> chunks) const;
  /// The chance that an item is wanted within the next hour.
  double chance_of_reuse(std::size_t item) const { return chances_.at(item); }

 private:
  std::vector<Stake> stakes_;
  std::vector<double> chances_;
};

}  // namespace headroom
