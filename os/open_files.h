#pragma once

#include <sys/types.h>

#include <optional>
#include <vector>

#include "base/clock.h"
#include "os/mounts.h"

/// The kernel counts what a process writes, but not where to. These say where, and never wait for a filesystem.
namespace headroom {

/// The mounts of the files that it has open for writing, and that have changed since `time`.
std::vector<Mount> mounts_being_written(pid_t pid, TimePoint time);

std::optional<Mount> mount_of_working_folder(pid_t pid);

/// Empty once it has ended.
MountTable mounts_of(pid_t pid);

}  // namespace headroom
