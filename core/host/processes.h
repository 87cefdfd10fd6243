#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/files.h"

namespace headroom {

/// A process as /proc shows it. It may end at any time, and then reads as empty.
struct RunningProcess {
  pid_t pid = 0;
  std::string name;  ///< The first 15 bytes of its program's name.
  TimePoint started;

  /// "Runner.Worker (pid 812)"
  std::string describe() const;
  Path entry(std::string_view relative) const;

  // These throw `denied` for another user's process, unless the caller is root.
  std::string read(std::string_view relative) const;
  std::string link(std::string_view relative) const;
  /// "fd/0", "fd/1", …
  std::vector<std::string> descriptors() const;
  std::optional<std::string> variable(std::string_view key) const;
};

/// All but kernel threads and zombies, which hold no files.
std::vector<RunningProcess> running_processes();

/// A file that takes space only because a process has it open.
struct DeletedFile {
  std::string path;
  std::string process;
  dev_t device = 0;
  Bytes size;
};

/// Largest first, each once. Passes over the processes that may not be inspected.
std::vector<DeletedFile> deleted_open_files();

}  // namespace headroom
