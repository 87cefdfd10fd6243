#pragma once

#include <string>
#include <vector>

#include "core/eviction/holds.h"
#include "core/inventory/usage.h"

namespace headroom {

/// A part of what items hold. No byte is in two tiles.
struct Tile {
  enum class Form {
    item,    ///< What one item alone holds.
    shared,  ///< What a certain set of items holds together.
    rest,    ///< All the smaller parts.
  };

  Form form = Form::item;
  Bytes size;
  std::string kind;
  std::string name;
  std::string note;                  ///< Why an item stays; who holds a shared part.
  std::vector<std::size_t> holders;  ///< The tiles of those of a shared part's items that have one.
};

/// The largest parts, largest first, and then the rest as one.
std::vector<Tile> draw_tiles(const Inventory& inventory, const Usage& usage, const Holds& holds);

}  // namespace headroom
