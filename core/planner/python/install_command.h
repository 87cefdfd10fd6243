#pragma once

#include <optional>

#include "core/planner/python/install.h"
#include "core/planner/python/installer_options.h"
#include "core/planner/steps/shell.h"

namespace headroom {

/// What a command finds in its image.
struct InstallSetting {
  Interpreter python;  ///< The base's.
  FindFile find_file;
  InstallerOptions pip_config;  ///< From `pip config set`.
  std::string user;             ///< Empty for root.
  /// A secret, the base or an earlier step may name another index than the one that can be seen.
  bool may_hide_index = false;
  std::string copies;  ///< The text of the steps that have copied files into the image.
};

/// Whether Python will write bytecode for what this command imports from the base.
bool compiles_imports(const ShellCommand& command, const Interpreter& python);

/// The words after `pip`, `python -m pip` or `uv`, with that name first. Empty for any other program.
std::vector<std::string> installer_words(const ShellCommand& command);

/// Nothing unless it is pip's `install`, `wheel` or `download`, or uv's `pip install`, `pip sync` or `sync`.
std::optional<Install> read_install(const ShellCommand& command, const InstallSetting& setting);

}  // namespace headroom
