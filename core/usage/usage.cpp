#include "core/usage/usage.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

namespace headroom {

Space total(const Spaces& spaces) { return std::accumulate(spaces.begin(), spaces.end(), Space{}); }

Usage::Usage(const Inventory& inventory)
    : filesystems_{inventory.filesystems.size()}, chunks_of_(inventory.items.size()) {
  std::vector<std::vector<std::size_t>> holders_of(inventory.layers.size());
  for (std::size_t item = 0; item < inventory.items.size(); ++item) {
    for (const std::size_t layer : inventory.items[item].layers) holders_of[layer].push_back(item);
  }

  std::map<std::tuple<std::vector<std::size_t>, std::size_t, bool>, Space> sums;
  const auto add = [&](std::span<const std::size_t> layers, Space size, bool held) {
    std::vector<std::size_t> holders;
    for (const std::size_t layer : layers) {
      holders.insert(holders.end(), holders_of[layer].begin(), holders_of[layer].end());
      // No removal takes away a layer that no item holds.
      held = held || inventory.layers[layer].held || holders_of[layer].empty();
    }
    std::ranges::sort(holders);
    holders.erase(std::ranges::unique(holders).begin(), holders.end());
    if (holders.empty() || size.empty()) return;
    sums[{std::move(holders), inventory.layers[layers.front()].filesystem, held}] += size;
  };

  std::vector<Space> shared(inventory.layers.size());
  for (const Share& share : inventory.shares) {
    add(share.layers, share.size, share.held);
    for (const std::size_t layer : share.layers) shared[layer] += share.size;
  }
  for (std::size_t layer = 0; layer < inventory.layers.size(); ++layer) {
    add({&layer, 1}, inventory.layers[layer].size - shared[layer], false);
  }

  for (const auto& [key, size] : sums) {
    const auto& [holders, filesystem, held] = key;
    for (const std::size_t item : holders) chunks_of_[item].push_back(chunks_.size());
    chunks_.push_back({filesystem, size, holders, held});
  }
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
  for (const Chunk& chunk : usage.chunks_) holds_.push_back(chunk.holders.size() + (chunk.held ? 1 : 0));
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
