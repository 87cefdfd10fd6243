#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/files.h"
#include "core/planner/python/index_page.h"
#include "core/planner/python/interpreter.h"
#include "core/planner/python/requirement.h"

namespace headroom {

/// The file or folder on this machine that a step sees at this path, if it comes from a build context.
using FindFile = std::function<std::optional<Path>(const Path& in_image)>;

/// What one command of pip or uv is asked to install, from where, and how.
struct Install {
  /// A package whose version is settled: by a lock file, or by naming its file.
  struct Pinned {
    std::string name;
    std::vector<PackageFile> files;
    bool with_dependencies = false;
    std::set<std::string> extras;
  };

  bool by_uv = false;
  Interpreter python;
  std::vector<Requirement> wanted;
  std::vector<Requirement> constraints;
  std::vector<Pinned> pinned;
  std::vector<std::string> unknown;  ///< For people: each thing in it that cannot be sized, and why.

  std::vector<std::string> indexes;     ///< In the order in which uv asks them. pip asks all.
  std::vector<std::string> link_pages;  ///< Of `--find-links`: URLs, and folders on this machine.
  std::set<std::string> trusted_hosts;

  bool with_dependencies = true;
  bool upgrades = false;
  bool takes_prereleases = false;
  bool prefers_wheels = false;
  bool only_downloads = false;
  bool compiles = false;
  bool compiles_imports = false;   ///< Python leaves bytecode for the modules that the installer itself needs.
  bool copies_from_cache = false;  ///< uv links, unless it is told not to.
  Path destination;
  std::optional<Path> cache;
};

}  // namespace headroom
