#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"
#include "oci/expansion.h"

namespace headroom {

/// One program that a RUN starts.
struct ShellCommand {
  std::vector<std::string> words;  ///< Never empty. A word that only running could expand keeps its `$` or backtick.
  Path folder;
  Variables environment;
  bool is_conditional = false;  ///< It stands in an `if` or a `case`, or after `||`.

  /// Without its folder.
  std::string program() const { return Path{words.front()}.filename(); }
  /// Empty if it is not set.
  std::string variable(const std::string& name) const { return environment.contains(name) ? environment.at(name) : ""; }
};

/// Whether a script names a program whose writes can be worked out.
bool is_worth_reading(std::string_view script);

/// Follows `cd`, assignments and a virtual environment's `activate`, and takes every branch. It gives no commands for a
/// script that has more than a few hundred. With `has_unseen_variables`, one that is not set may have any value.
std::vector<ShellCommand> read_commands(std::string_view script, Variables variables, bool has_unseen_variables,
                                        Path folder, ExpansionBudget& budget);

/// An absolute path without `.`, `..` or a closing slash.
Path path_in(const Path& folder, const Path& path);

}  // namespace headroom
