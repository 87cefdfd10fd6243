#pragma once

#include <string>
#include <vector>

#include "core/eviction/holds.h"
#include "core/inventory/projects.h"

namespace headroom {

/// A part of what a project has. No byte is in two tiles.
struct Tile {
  enum class Form {
    own,     ///< What one item, container or volume alone holds.
    shared,  ///< What several items hold, named for the image or the step that it came from.
    rest,    ///< All the smaller parts.
  };

  Form form = Form::own;
  Bytes size;
  std::string kind;
  std::string name;
  std::string note;  ///< Why it stays; who else holds it.
};

struct ProjectTiles {
  ProjectUsage project;
  std::vector<Tile> tiles;     ///< Largest first, and then the rest as one.
  std::size_t stands_for = 1;  ///< More, with no name, where it is all the smaller projects together.
};

/// The largest projects, then the smaller ones as one, then what has no project.
std::vector<ProjectTiles> draw_tiles(const Inventory& inventory, const Usage& usage, const Holds& holds);

}  // namespace headroom
