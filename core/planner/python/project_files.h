#pragma once

#include <set>
#include <string>

#include "core/planner/python/install.h"

namespace headroom {

/// Which parts of a Python project are wanted. "*" stands for all.
struct ProjectParts {
  bool main = true;
  std::set<std::string> extras;
  std::set<std::string> groups;
};

/// Each adds to `install` what the file asks for, and throws if it cannot be read.
void add_pyproject(const Path& file, const ProjectParts& parts, Install& install);
void add_uv_lock(const Path& file, const ProjectParts& parts, Install& install);

/// The indexes that a pyproject.toml or a uv.toml gives uv, as its options would name them.
std::vector<std::pair<std::string, std::string>> uv_index_options(const Path& file);

}  // namespace headroom
