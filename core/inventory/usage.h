#pragma once

#include <span>
#include <vector>

#include "core/inventory/inventory.h"
#include "core/inventory/lists.h"

namespace headroom {

/// Space on each filesystem of an inventory, by position.
using Spaces = std::vector<Space>;

Space total(const Spaces& spaces);

/// Who holds what, reduced to chunks: amounts of space that come free exactly when all of their holders are gone.
/// Layer sharing, extent sharing and hard links all end up here, so every command agrees on what a removal frees.
class Usage {
 public:
  struct Chunk {
    std::size_t filesystem = 0;
    Space size;
    std::vector<std::size_t> holders;  ///< Items, in order; never empty.
    bool held = false;                 ///< Something other than an item holds it too.
  };

  explicit Usage(const Inventory& inventory);

  /// What removing exactly these items, each named once, frees.
  Spaces freed_by(std::span<const std::size_t> items) const;
  /// All that an item holds, alone or not.
  Space held_by(std::size_t item) const;

  const std::vector<Chunk>& chunks() const { return chunks_; }
  std::span<const std::uint32_t> chunks_of(std::size_t item) const { return chunks_of_[item]; }

  /// The chunk that has just the holders of this layer; none for a layer that is empty or in no item.
  std::optional<std::size_t> chunk_of_layer(std::size_t layer) const { return chunk_of_layer_[layer]; }

  /// `freed_by` for a set that changes an item at a time.
  class Tally {
   public:
    explicit Tally(const Usage& usage);
    void remove(std::size_t item);
    void restore(std::size_t item);

    bool removed(std::size_t item) const { return removed_[item]; }
    bool is_free(std::size_t chunk) const { return holds_[chunk] == 0; }
    const Spaces& freed() const { return freed_; }

   private:
    const Usage* usage_;
    std::vector<bool> removed_;
    std::vector<std::uint32_t> holds_;  ///< For each chunk, how many remain.
    Spaces freed_;
  };

 private:
  std::size_t filesystems_;
  std::vector<Chunk> chunks_;
  Lists chunks_of_;
  std::vector<std::optional<std::size_t>> chunk_of_layer_;
};

}  // namespace headroom
