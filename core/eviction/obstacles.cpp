#include "core/eviction/obstacles.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "core/inventory/accounts.h"

namespace headroom {
namespace {

/// By `Hold::Kind`.
constexpr std::array kHeldBecause{"in a source that cannot be read",
                                  "in use",
                                  "of debris that only a person can remove",
                                  "pinned",
                                  "in no registry",
                                  "held by jobs",
                                  "kept until a running build ends",
                                  "used within min_age",
                                  "needed by items that stay"};
static_assert(kHeldBecause.size() == static_cast<std::size_t>(Hold::Kind::required) + 1);

}  // namespace

std::vector<Obstacle> find_obstacles(const Inventory& inventory, const Usage& usage, const Holds& holds,
                                     std::size_t filesystem) {
  std::map<std::string, Obstacle> found;
  std::map<std::string, Bytes> largest;
  for (const Usage::Chunk& chunk : usage.chunks()) {
    if (chunk.filesystem != filesystem) continue;
    // A chunk counts for the firmest hold on it.
    std::optional<std::size_t> firmest;
    for (const std::size_t holder : chunk.holders) {
      if (holds[holder] && (!firmest || holds[holder]->kind < holds[*firmest]->kind)) firmest = holder;
    }
    if (!firmest && !chunk.held) continue;
    const std::string what =
        kHeldBecause.at(static_cast<std::size_t>(firmest ? holds[*firmest]->kind : Hold::Kind::in_use));
    found[what].size += chunk.size;
    if (chunk.size.bytes <= largest[what]) continue;
    largest[what] = chunk.size.bytes;
    found[what].largest = inventory.items[firmest.value_or(chunk.holders.front())].name();
  }

  std::vector<bool> in_item(inventory.layers.size());
  for (const Item& item : inventory.items) {
    for (const std::size_t layer : item.layers) in_item[layer] = true;
  }
  for (std::size_t i = 0; i < in_item.size(); ++i) {
    const Inventory::LayerFacts& layer = inventory.layers[i];
    if (!in_item[i] && layer.filesystem == filesystem) found[layer.owner].size += layer.size;
  }
  const std::int64_t unaccounted = draw_accounts(inventory)[filesystem].unaccounted;
  found["unaccounted"].size.bytes.count = static_cast<std::uint64_t>(std::max<std::int64_t>(unaccounted, 0));

  std::vector<Obstacle> obstacles;
  for (const auto& [what, obstacle] : found) {
    if (!obstacle.size.empty()) obstacles.push_back({what, obstacle.size, obstacle.largest});
  }
  std::ranges::stable_sort(obstacles, std::greater{}, [](const Obstacle& obstacle) { return obstacle.size.bytes; });
  return obstacles;
}

std::string describe_obstacles(std::vector<Obstacle> obstacles, bool by_inodes) {
  constexpr std::size_t kObstaclesNamed = 4;
  if (by_inodes)
    std::ranges::stable_sort(obstacles, std::greater{}, [](const Obstacle& each) { return each.size.inodes; });
  obstacles.resize(std::min(obstacles.size(), kObstaclesNamed));
  std::vector<std::string> holders;
  holders.reserve(obstacles.size());
  for (const Obstacle& obstacle : obstacles) {
    holders.push_back(fmt::format(
        "{} {}{}", by_inodes ? counted(obstacle.size.inodes, "inode") : to_string(obstacle.size.bytes), obstacle.what,
        obstacle.largest.empty() ? "" : " (most in " + obstacle.largest.substr(0, 100) + ")"));
  }
  return holders.empty() ? "" : "; what stays: " + join(holders, ", ");
}

}  // namespace headroom
