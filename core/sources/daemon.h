#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/files.h"

namespace headroom {

/// The command line and the open files of the process that listens on a socket, for what its API does not tell.
struct Daemon {
  std::vector<std::string> arguments;  ///< Empty if nothing listens.
  Path descriptors;

  explicit Daemon(const Path& socket);
  /// Looks at the process with this folder in /proc instead.
  void inspect(const Path& process);

  bool is(std::string_view program) const;
  /// The value of `--name VALUE` or `--name=VALUE`; empty if absent.
  std::string option(const std::string& name) const;
  /// Zero if that cannot be told.
  TimePoint started() const;
  /// Nothing if they cannot be read.
  std::optional<std::vector<std::string>> open_files() const;
  /// The folder beneath which it has `relative` open.
  std::optional<Path> folder_of(const std::string& relative) const;
};

/// Whether there is a socket to which this user may connect.
bool is_usable_socket(const Path& path);

}  // namespace headroom
