#pragma once

#include <string>
#include <vector>

#include "core/eviction/holds.h"
#include "core/inventory/usage.h"

namespace headroom {

/// Something that holds space which a prune wanted.
struct Obstacle {
  std::string what;  ///< "pinned", "volumes", "unaccounted"
  Space size;
  std::string largest;  ///< The item that holds most of it, where items do.
};

/// What no prune can free on a filesystem, largest first.
std::vector<Obstacle> find_obstacles(const Inventory& inventory, const Usage& usage, const Holds& holds,
                                     std::size_t filesystem);

/// "; what stays: …" with the largest few, by bytes or by inodes. Empty if there are none.
std::string describe_obstacles(std::vector<Obstacle> obstacles, bool by_inodes);

}  // namespace headroom
