#include "os/path_users.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "os/open_files.h"

namespace headroom {
namespace {

/// The paths that end the lines of /proc/PID/maps and /proc/net/unix.
std::set<std::string> paths_in(std::string_view table) {
  std::set<std::string> paths;
  for (const std::string_view line : split(table, '\n')) {
    if (const std::size_t start = line.find(" /"); start != std::string_view::npos)
      paths.emplace(line.substr(start + 1));
  }
  return paths;
}

Hint remedy_for(const Error& error) {
  if (error.kind() != ErrorKind::denied) return {"folders are pruned again once it can be read, or has ended"};
  if (::geteuid() != 0) return {"run as root, or let the agent do it"};
  return {
      "give headroom CAP_SYS_PTRACE and a security policy that lets it read that process, or clear these folders "
      "in a step of the jobs"};
}

}  // namespace

PathUsers::PathUsers(const std::vector<RunningProcess>& processes) : own_mounts_{MountTable::own()} {
  if (std::ranges::count(processes, 1, &RunningProcess::pid) == 0) {
    throw Error{ErrorKind::denied, "cannot tell which folders are in use: /proc hides the processes of other users",
                Hint{"run as root, without systemd's ProtectProc"}};
  }
  for (const RunningProcess& process : processes) {
    try {
      add(process);
    } catch (const Error& error) {
      throw Error{error.kind(), "cannot tell which folders " + process.describe() + " uses: " + error.what(),
                  remedy_for(error)};
    }
  }
  for (const std::string& socket : paths_in(read_file("/proc/net/unix").value_or(""))) {
    users_.try_emplace(own_mounts_.locate(socket), "a process that listens on " + socket);
  }
}

void PathUsers::add(const RunningProcess& process) {
  const std::string user = process.describe();
  const std::string name_space = process.link("ns/mnt") + process.link("root");
  auto mounts = mounts_by_namespace_.find(name_space);
  if (mounts == mounts_by_namespace_.end()) {
    MountTable table{process.read("mountinfo")};
    if (table.all().empty()) return;  // It has ended.
    mounts = mounts_by_namespace_.emplace(name_space, std::move(table)).first;
    for (const Mount& mount : mounts->second.all()) {
      users_.try_emplace(mount.device + mount.source.native(), "a mount of " + user);
    }
  }

  std::set<std::string> paths = paths_in(process.read("maps"));
  for (const char* link : {"cwd", "root", "exe"}) paths.insert(process.link(link));
  for (const std::string& descriptor : process.descriptors()) paths.insert(process.link(descriptor));
  for (const std::string& path : paths) {
    if (!path.starts_with('/')) continue;
    users_[mounts->second.locate(path)] = user;
    // The kernel shows the paths of a process in a chroot from the real root, and its mounts from its own.
    users_.try_emplace(own_mounts_.locate(path), user);
  }
}

std::optional<std::string> PathUsers::user_of(const Path& path) const {
  const std::string* user = at_or_below(users_, own_mounts_.locate(path));
  return user != nullptr ? std::optional{*user} : std::nullopt;
}

PathMap mounted_in_containers() {
  const std::string own_root = MountTable::own().locate("/");
  PathMap mounted;
  std::set<std::string> roots_seen;
  for (const RunningProcess& process : running_processes()) {
    const MountTable mounts = mounts_of(process.pid);
    if (mounts.locate("/") == own_root || !roots_seen.insert(mounts.holding("/").id).second) continue;
    for (const Mount& mount : mounts.all()) mounted.emplace(mounts.locate(mount.point), process.describe());
  }
  return mounted;
}

}  // namespace headroom
