#include "os/host_cgroups.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "os/freezer.h"
#include "os/mounts.h"

namespace headroom {
namespace {

/// A process's cgroups, by the controllers of their hierarchy. That of v2 has none.
std::map<std::string, Path> cgroups_of(pid_t pid) {
  std::map<std::string, Path> cgroups;
  const std::string lines = read_file(fmt::format("/proc/{}/cgroup", pid)).value_or("");
  for (const std::string_view line : split(lines, '\n')) {
    const std::string_view rest = line.substr(line.find(':') + 1);
    cgroups.emplace(rest.substr(0, rest.find(':')), rest.substr(rest.find(':') + 1));
  }
  return cgroups;
}

bool is_hierarchy_of(std::string_view controllers, const Mount& mount) {
  if (controllers.empty()) return mount.type == "cgroup2";
  return mount.type == "cgroup" && std::ranges::count(split(mount.options, ','), split(controllers, ',').front()) > 0;
}

}  // namespace

bool is_in_pod() { return environment("KUBERNETES_SERVICE_HOST").has_value(); }

void join_host_cgroup_namespace() {
  // Only from another namespace does a cgroup seem to lie above the root.
  const auto is_outside = [](const auto& entry) { return entry.second.native().starts_with("/.."); };
  if (std::ranges::none_of(cgroups_of(1), is_outside)) return;
  const Fd space{::open("/proc/1/ns/cgroup", O_RDONLY | O_CLOEXEC)};
  if (space && ::setns(space.get(), CLONE_NEWCGROUP) == 0) return;
  const Error cause = errno_error("join", "the host's cgroup namespace");
  throw Error{cause.kind(), cause.what(), Hint{"give the container the capabilities SYS_ADMIN and SYS_PTRACE"}};
}

void move_to_host_cgroups(pid_t pid) {
  const MountTable mounts = MountTable::own();
  std::map<std::string, Path> own = cgroups_of(pid);
  for (const auto& entry : cgroups_of(1)) {
    const Path& cgroup = entry.second;
    if (own[entry.first] == cgroup) continue;
    const auto moves_through = [&](const Mount& mount) {
      return is_hierarchy_of(entry.first, mount) && mounts.holding(mount.point).id == mount.id &&
             lies_in(cgroup, mount.source) && Freezer::move(pid, mount.point / cgroup.lexically_relative(mount.source));
    };
    // The host need not have mounted every hierarchy, and then no runtime uses it.
    const auto is_mounted = [&](const Mount& mount) { return is_hierarchy_of(entry.first, mount); };
    if (std::ranges::any_of(mounts.all(), moves_through) || std::ranges::none_of(mounts.all(), is_mounted)) continue;
    throw Error{ErrorKind::denied, fmt::format("cannot move a process to the host's cgroup {}", cgroup.native()),
                Hint{"mount the host's /sys/fs/cgroup in the container, writable"}};
  }
}

}  // namespace headroom
