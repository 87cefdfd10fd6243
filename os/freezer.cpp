#include "os/freezer.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "os/mounts.h"

namespace headroom {
namespace {

/// A process can fork, or be ending, while its cgroup is emptied.
constexpr int kReleaseTries = 20;

bool write_control(const Path& file, std::string_view text) {
  const Fd control{::open(file.c_str(), O_WRONLY | O_CLOEXEC)};
  return control && ::write(control.get(), text.data(), text.size()) >= 0;
}

/// Empty once the process or the cgroup has gone.
std::string read_control(const Path& file) try { return read_file(file).value_or(""); } catch (const Error&) {
  return {};
}

Fd lock(const Path& folder) {
  Fd opened{::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  return opened && ::flock(opened.get(), LOCK_EX | LOCK_NB) == 0 ? std::move(opened) : Fd{};
}

bool is_paused_cgroup(const Path& path) { return path.filename().native().starts_with(Freezer::kPrefix); }

/// Cgroups come and go during the walk.
void find_paused(const Path& folder, std::vector<Path>& found) {
  std::error_code gone;
  for (std::filesystem::directory_iterator entry{folder, gone}, end; !gone && entry != end; entry.increment(gone)) {
    if (std::error_code ignored; !entry->is_directory(ignored)) continue;
    find_paused(entry->path(), found);
    if (is_paused_cgroup(entry->path())) found.push_back(entry->path());
  }
}

}  // namespace

Freezer::Freezer() {
  const MountTable mounts = MountTable::own();
  std::optional<std::pair<bool, bool>> best;
  for (const Mount& mount : mounts.all()) {
    const bool v1 = mount.type == "cgroup" && mount.option("freezer");
    if ((!v1 && mount.type != "cgroup2") || mounts.holding(mount.point).id != mount.id) continue;
    const std::pair rank{::faccessat(AT_FDCWD, mount.point.c_str(), W_OK, AT_EACCESS) == 0, v1};
    if (rank <= best) continue;
    best = rank;
    std::tie(version_, mount_, mounted_) = std::tuple{v1 ? 1 : 2, mount.point, mount.source};
  }
  if (mount_.empty()) {
    problem_ = "no cgroup freezer is mounted; mount cgroup2 on /sys/fs/cgroup";
  } else if (::faccessat(AT_FDCWD, mount_.c_str(), W_OK, AT_EACCESS) != 0) {
    problem_ = errno == EROFS ? fmt::format(
                                    "{} is read-only; remove ProtectControlGroups= from the unit, or give the "
                                    "container the host's cgroups, writable",
                                    mount_.native())
                              : fmt::format("only root may write to {}; let the agent do it", mount_.native());
  }
}

std::string Freezer::cgroup_of(pid_t pid) const {
  // Each line is NUMBER:CONTROLLERS:PATH, and that of v2 has no controllers.
  const std::string lines = read_control(fmt::format("/proc/{}/cgroup", pid));
  for (const std::string_view line : split(lines, '\n')) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string_view::npos) continue;
    const std::vector<std::string_view> controllers = split(line.substr(first + 1, second - first - 1), ',');
    if (version_ == 1 ? std::ranges::count(controllers, "freezer") == 0 : !controllers.empty()) continue;
    const Path cgroup{line.substr(second + 1)};
    return is_paused_cgroup(cgroup) ? cgroup.parent_path() : cgroup;
  }
  return {};
}

Path Freezer::folder_of(const std::string& cgroup) const {
  // One outside this process's cgroup namespace begins with "/..".
  if (lies_in(cgroup, mounted_) && !cgroup.starts_with("/.."))
    return (mount_ / Path{cgroup}.lexically_relative(mounted_) / "").lexically_normal();
  throw Error{ErrorKind::failed, fmt::format("the cgroup {} is not under {}", cgroup, mount_.native()),
              Hint{"run headroom in the host's cgroup namespace"}};
}

bool Freezer::set_frozen(const Path& folder, bool frozen) const {
  return version_ == 1 ? write_control(folder / "freezer.state", frozen ? "FROZEN" : "THAWED")
                       : write_control(folder / "cgroup.freeze", frozen ? "1" : "0");
}

Fd Freezer::make_frozen(const Path& folder) const {
  if (::mkdir(folder.c_str(), 0755) != 0 && errno != EEXIST) throw errno_error("make the cgroup", folder.native());
  Fd held = lock(folder);
  if (held && set_frozen(folder, true)) return held;
  const Error error = errno_error("freeze", folder.native());
  ::rmdir(folder.c_str());
  throw Error{error.kind(), error.what(), Hint{"the freezer of cgroup v2 needs Linux 5.2"}};
}

bool Freezer::move(pid_t pid, const Path& folder) {
  return pid > 0 && write_control(folder / "cgroup.procs", std::to_string(pid));
}

std::vector<pid_t> Freezer::members(const Path& folder) {
  std::vector<pid_t> pids;
  const std::string lines = read_control(folder / "cgroup.procs");
  for (const std::string_view line : split(lines, '\n'))
    pids.push_back(static_cast<pid_t>(parse_unsigned(line).value_or(0)));
  return pids;
}

void Freezer::release(const Path& folder) const {
  set_frozen(folder, false);
  for (int tries = 0; tries < kReleaseTries && ::rmdir(folder.c_str()) != 0 && errno == EBUSY; ++tries) {
    for (const pid_t pid : members(folder)) move(pid, folder.parent_path());
  }
}

int Freezer::release_abandoned(const std::string& own) const {
  std::vector<Path> found;
  if (!problem_) find_paused(mount_, found);
  std::erase_if(found, [&](const Path& folder) {
    return (own.empty() || !folder.filename().native().starts_with(own)) && !lock(folder);
  });
  for (const Path& folder : found) release(folder);
  return static_cast<int>(found.size());
}

}  // namespace headroom
