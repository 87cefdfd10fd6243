#pragma once

#include <span>
#include <vector>

#include "core/usage/usage.h"

namespace headroom {

/// What it costs to lose items: the chance that each is wanted again, times the time to get back what was freed.
class Policy {
 public:
  Policy(const Inventory& inventory, const Usage& usage);

  double chance_of_reuse(std::size_t item) const { return chances_[item]; }

  /// Expected seconds lost by removing `items`, which frees `chunks`.
  double loss(std::span<const std::size_t> items, std::span<const std::size_t> chunks) const;

 private:
  std::vector<double> chances_;
  std::vector<double> chunk_losses_;
};

}  // namespace headroom
