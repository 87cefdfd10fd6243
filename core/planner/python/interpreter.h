#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "oci/platform.h"

namespace headroom {

/// The CPython 3 that packages are installed for.
struct Interpreter {
  int minor = 12;
  Platform platform;
  bool musl = false;
  bool lacks_bytecode = false;  ///< As in the official images. The first run of pip then compiles all that it imports.

  /// "3.12"
  std::string version() const { return "3." + std::to_string(minor); }
  /// As `uname -m` has it.
  std::string machine() const;
  /// How well a wheel of this file name suits it; more is better. Nothing if it cannot be installed.
  std::optional<int> rank(std::string_view wheel) const;
  /// Whether an environment marker holds, for a package that is wanted with these extras. One that cannot be read does.
  bool satisfies(std::string_view marker, const std::set<std::string>& extras = {}) const;
};

}  // namespace headroom
