#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/files.h"

namespace headroom {

/// Differs each time the host starts.
const std::string& boot_id();
/// What the wall clock, as it is set now, would have shown at boot. It changes only when the clock is set.
TimePoint boot_time();
/// The same for so many clock ticks after boot.
TimePoint time_of_tick(std::uint64_t tick);

/// A process as /proc shows it. It may end at any time, and then reads as empty.
struct RunningProcess {
  pid_t pid = 0;
  std::string name;  ///< The first 15 bytes of its program's name.
  pid_t parent = 0;
  std::uint64_t start = 0;  ///< In clock ticks after boot.
  Bytes memory;             ///< Resident.
  pid_t thread = pid;       ///< One that has not ended, as only those show the process's files.

  /// "Runner.Worker (pid 812)"
  std::string describe() const;
  Path entry(std::string_view relative) const;

  // These throw whenever they cannot tell: `denied` for another user's process, unless the caller is root.
  std::string read(std::string_view relative) const;
  std::string link(std::string_view relative) const;
  /// "fd/0", "fd/1", …
  std::vector<std::string> descriptors() const;
  std::optional<std::string> variable(std::string_view key) const;
};

/// Nothing for one that has ended, or for a kernel thread, which holds no files.
std::optional<RunningProcess> find_process(pid_t pid);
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
