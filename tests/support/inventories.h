#pragma once

#include <string>
#include <vector>

#include "core/eviction/plan.h"
#include "core/sources/docker/source.h"

namespace headroom::test {

/// An inventory written out by hand, on one filesystem.
struct Sketch : Inventory {
  Sketch() {
    time = TimePoint{std::chrono::hours{500'000}};
    filesystems.push_back({{.mount = "/disk", .size = {gib(100)}}});
    sources.push_back({&kDockerKind, "engine"});
  }

  std::size_t layer(Bytes size, std::uint64_t inodes = 1) {
    layers.emplace_back().size = {size, inodes};
    return layers.size() - 1;
  }

  /// A pulled image. The reference lasts until the next item is added.
  Item& image(const std::string& name, std::vector<std::size_t> held, Duration idle = std::chrono::hours{24}) {
    return items.emplace_back(ItemFacts{{.kind = ItemKind::image,
                                         .id = name,
                                         .names = {name},
                                         .layers = std::move(held),
                                         .last_used = time - idle,
                                         .restore = Restore::pull}});
  }

  PrunePlan plan(const PruneGoal& goal, const KeepRules& rules = {}) const {
    return plan_prune(*this, Usage{*this}, find_holds(*this, rules), goal);
  }

  std::vector<std::string> names_in(const PrunePlan& made) const {
    std::vector<std::string> names;
    names.reserve(made.steps.size());
    for (const PrunePlan::Step& step : made.steps) names.push_back(items[step.item].name());
    return names;
  }

  /// The names of what a prune for so many bytes removes, in order.
  std::vector<std::string> removed_for(Bytes bytes) const { return names_in(plan({{{bytes}}})); }
};

}  // namespace headroom::test
