#pragma once

#include <string>
#include <vector>

#include "core/inventory/usage.h"

namespace headroom {

/// By how much a project is over its share of one filesystem.
struct Overdraft {
  std::string project;
  std::size_t filesystem = 0;
  Bytes size;
  std::vector<bool> chunks;  ///< Those there that are this project's alone.
};

/// The largest first.
std::vector<Overdraft> find_overdrafts(const Inventory& inventory, const Usage& usage);

}  // namespace headroom
