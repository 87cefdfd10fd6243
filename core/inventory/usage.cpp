#include "core/inventory/usage.h"

#include <algorithm>
#include <numeric>
#include <string_view>

namespace headroom {
namespace {

/// Joins the chunks that differ only in size.
class ChunkSet {
 public:
  explicit ChunkSet(std::size_t items) : latest_(items, kNone) {}

  std::size_t add(Usage::Chunk chunk) {
    // A hash picks one of the holders to file it under. A scan lists an item's layers together, so this stays in the
    // cache where a hash table would not.
    const std::size_t hash = std::hash<std::string_view>{}(
        {reinterpret_cast<const char*>(chunk.holders.data()), std::span{chunk.holders}.size_bytes()});
    std::size_t& latest = latest_[chunk.holders[hash % chunk.holders.size()]];
    for (std::size_t i = latest; i != kNone; i = earlier_[i]) {
      Usage::Chunk& known = chunks_[i];
      if (known.filesystem != chunk.filesystem || known.held != chunk.held || known.holders != chunk.holders) continue;
      known.size += chunk.size;
      return i;
    }
    earlier_.push_back(std::exchange(latest, chunks_.size()));
    chunks_.push_back(std::move(chunk));
    return latest;
  }

  std::vector<Usage::Chunk> take() && { return std::move(chunks_); }

 private:
  static constexpr std::size_t kNone = SIZE_MAX;

  std::vector<Usage::Chunk> chunks_;
  std::vector<std::size_t> latest_;   ///< For each item, the last chunk filed under it.
  std::vector<std::size_t> earlier_;  ///< For each chunk, the one filed before it.
};

}  // namespace

Space total(const Spaces& spaces) { return std::accumulate(spaces.begin(), spaces.end(), Space{}); }

Usage::Usage(const Inventory& inventory)
    : filesystems_{inventory.filesystems.size()},

      chunk_of_layer_(inventory.layers.size()) {
  const Lists holders_of{inventory.layers.size(), [&](const auto& add) {
                           for (std::size_t item = 0; item < inventory.items.size(); ++item) {
                             for (const std::size_t layer : inventory.items[item].layers) add(layer, item);
                           }
                         }};

  ChunkSet set{inventory.items.size()};
  const auto add = [&](std::span<const std::size_t> layers, Space size, bool held) -> std::optional<std::size_t> {
    std::vector<std::size_t> holders;
    for (const std::size_t layer : layers) {
      holders.insert(holders.end(), holders_of[layer].begin(), holders_of[layer].end());
      // No removal takes away a layer that no item holds.
      held = held || inventory.layers[layer].held || holders_of[layer].empty();
    }
    if (holders.empty()) return std::nullopt;
    std::ranges::sort(holders);
    holders.erase(std::unique(holders.begin(), holders.end()), holders.end());
    return set.add({inventory.layers[layers.front()].filesystem, size, std::move(holders), held});
  };

  std::vector<Space> shared(inventory.layers.size());
  for (const Share& share : inventory.shares) {
    if (!share.size.empty()) add(share.layers, share.size, share.held);
    for (const std::size_t layer : share.layers) shared[layer] += share.size;
  }
  for (std::size_t layer = 0; layer < inventory.layers.size(); ++layer) {
    const Space size = inventory.layers[layer].size;
    if (!size.empty()) chunk_of_layer_[layer] = add({&layer, 1}, size - shared[layer], false);
  }

  chunks_ = std::move(set).take();
  chunks_of_ = {inventory.items.size(), [&](const auto& list) {
                  for (std::size_t chunk = 0; chunk < chunks_.size(); ++chunk) {
                    for (const std::size_t item : chunks_[chunk].holders) list(item, chunk);
                  }
                }};
}

Spaces Usage::freed_by(std::span<const std::size_t> items) const {
  std::vector<std::size_t> touched;
  for (const std::size_t item : items) touched.insert(touched.end(), chunks_of_[item].begin(), chunks_of_[item].end());
  std::ranges::sort(touched);
  Spaces freed(filesystems_);
  for (auto run = touched.begin(); run != touched.end();) {
    const Chunk& chunk = chunks_[*run];
    const auto end = std::upper_bound(run, touched.end(), *run);
    if (!chunk.held && end - run == std::ssize(chunk.holders)) freed[chunk.filesystem] += chunk.size;
    run = end;
  }
  return freed;
}

Space Usage::held_by(std::size_t item) const {
  Space sum;
  for (const std::size_t chunk : chunks_of_[item]) sum += chunks_[chunk].size;
  return sum;
}

Usage::Tally::Tally(const Usage& usage)
    : usage_{&usage}, removed_(usage.chunks_of_.size()), freed_(usage.filesystems_) {
  holds_.reserve(usage.chunks_.size());
  for (const Chunk& chunk : usage.chunks_)
    holds_.push_back(static_cast<std::uint32_t>(chunk.holders.size() + (chunk.held ? 1 : 0)));
}

void Usage::Tally::remove(std::size_t item) {
  if (removed_[item]) return;
  removed_[item] = true;
  for (const std::size_t chunk : usage_->chunks_of_[item]) {
    if (--holds_[chunk] == 0) freed_[usage_->chunks_[chunk].filesystem] += usage_->chunks_[chunk].size;
  }
}

void Usage::Tally::restore(std::size_t item) {
  if (!removed_[item]) return;
  removed_[item] = false;
  for (const std::size_t chunk : usage_->chunks_of_[item]) {
    if (holds_[chunk]++ == 0) freed_[usage_->chunks_[chunk].filesystem] -= usage_->chunks_[chunk].size;
  }
}

}  // namespace headroom
