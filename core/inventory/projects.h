#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/inventory/usage.h"

namespace headroom {

/// Bytes that belong to the same projects. It points into its inventory.
struct Portion {
  std::size_t filesystem = 0;
  Bytes size;
  std::vector<std::string_view> projects;  ///< In order. Just one empty name where there is none.
  bool guessed = false;                    ///< No job has had to do with it.
  std::optional<std::size_t> chunk;        ///< If items hold it.
  std::optional<std::size_t> layer;        ///< Otherwise. Ballast has neither.

  /// The part of the project at this position. The parts add up to `size`.
  Bytes part(std::size_t position) const {
    return {size.count / projects.size() + (position < size.count % projects.size() ? 1 : 0)};
  }
};

/// All that the owners in `status` have, each byte once.
std::vector<Portion> find_portions(const Inventory& inventory, const Usage& usage);

struct ProjectUsage {
  std::string name;  ///< Empty for what has no project.
  Bytes bytes;       ///< With its part of what it has in common with others.
  Bytes exclusive;
  Bytes guessed;  ///< The part of `bytes` that rests on a label or a name.
  std::optional<Amount> share;
};

/// Largest first, and then what has no project.
std::vector<ProjectUsage> sum_by_project(const Inventory& inventory, const std::vector<Portion>& portions);

/// Those whose jobs made or used it, or else the one that is guessed.
std::vector<std::string> projects_of(const Origin& origin);

}  // namespace headroom
