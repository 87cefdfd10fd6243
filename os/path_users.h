#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "os/mounts.h"
#include "os/processes.h"

namespace headroom {

/// What the processes use at one moment: working folders, programs, open and mapped files, listening sockets, and
/// folders that are mounted somewhere. Paths in containers count for the place on the host that they lead to.
class PathUsers {
 public:
  /// Throws `denied` unless every process can be inspected.
  explicit PathUsers(const std::vector<RunningProcess>& processes);

  /// Who uses `path` or anything beneath it.
  std::optional<std::string> user_of(const Path& path) const;

 private:
  void add(const RunningProcess& process);

  MountTable own_mounts_;
  std::map<std::string, MountTable> mounts_by_namespace_;
  std::map<std::string, std::string> users_;  ///< By `MountTable::locate`.
};

/// What is mounted where a process has another root than this one, by `MountTable::locate`. That covers the running
/// containers of any engine.
PathMap mounted_in_containers();

}  // namespace headroom
