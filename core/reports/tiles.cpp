#include "core/reports/tiles.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"

namespace headroom {
namespace {

constexpr std::size_t kMostTiles = 120;
constexpr std::size_t kHoldersNamed = 4;

using Holders = std::vector<std::size_t>;

Tile tile_of(const Inventory& inventory, const Holds& holds, const Holders& holders, Bytes size) {
  const Item& first = inventory.items[holders.front()];
  if (holders.size() == 1) {
    const std::optional<Hold>& hold = holds[holders.front()];
    return {Tile::Form::item, size, to_string(first.kind), first.name(),
            hold ? "stays: " + hold->reason : "may be pruned"};
  }
  std::vector<std::string> names;
  for (const std::size_t item : std::span{holders}.first(std::min(holders.size(), kHoldersNamed))) {
    names.push_back(inventory.items[item].name());
  }
  if (holders.size() > names.size()) names.push_back(fmt::format("{} more", holders.size() - names.size()));
  return {Tile::Form::shared, size, to_string(first.kind), fmt::format("shared by {}", holders.size()),
          join(names, ", ")};
}

}  // namespace

std::vector<Tile> draw_tiles(const Inventory& inventory, const Usage& usage, const Holds& holds) {
  const auto by_holders = [](const Holders* a, const Holders* b) { return *a < *b; };
  std::map<const Holders*, Bytes, decltype(by_holders)> sizes{by_holders};
  for (const Usage::Chunk& chunk : usage.chunks()) {
    if (chunk.size.bytes > Bytes{}) sizes[&chunk.holders] += chunk.size.bytes;
  }
  std::vector<std::pair<const Holders*, Bytes>> parts{sizes.begin(), sizes.end()};
  std::ranges::stable_sort(parts, std::greater{}, [](const auto& part) { return part.second; });
  const std::span shown = std::span{parts}.first(std::min(parts.size(), kMostTiles));

  std::vector<Tile> tiles;
  std::map<std::size_t, std::size_t> tile_of_item;
  for (const auto& [holders, size] : shown) {
    if (holders->size() == 1) tile_of_item[holders->front()] = tiles.size();
    tiles.push_back(tile_of(inventory, holds, *holders, size));
  }
  for (std::size_t i = 0; i < shown.size(); ++i) {
    for (const auto& [item, tile] : tile_of_item) {
      if (tile != i && std::ranges::binary_search(*shown[i].first, item)) tiles[i].holders.push_back(tile);
    }
  }
  if (shown.size() == parts.size()) return tiles;
  Tile rest{.form = Tile::Form::rest, .name = counted(parts.size() - shown.size(), "smaller part")};
  for (const auto& [holders, size] : std::span{parts}.subspan(shown.size())) rest.size += size;
  tiles.push_back(std::move(rest));
  return tiles;
}

}  // namespace headroom
