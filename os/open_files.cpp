#include "os/open_files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <set>

#include "base/error.h"
#include "base/text.h"
#include "os/processes.h"

namespace headroom {
namespace {

/// Of a process with more, the latest are looked at.
constexpr std::size_t kMostDescriptors = 512;

std::string_view field_in(std::string_view fdinfo, std::string_view name) {
  for (const std::string_view line : split(fdinfo, '\n')) {
    if (line.starts_with(name)) return trim(line.substr(name.size()));
  }
  return {};
}

bool is_file_changed_since(const Path& path, TimePoint time) {
  struct statx status {};
  return ::statx(AT_FDCWD, path.c_str(), AT_STATX_DONT_SYNC, STATX_TYPE | STATX_CTIME, &status) == 0 &&
         S_ISREG(status.stx_mode) && TimePoint{std::chrono::seconds{status.stx_ctime.tv_sec + 1}} >= time;
}

std::vector<Mount> mounts_with_ids(pid_t pid, const std::set<std::string>& ids) {
  std::vector<Mount> mounts = ids.empty() ? std::vector<Mount>{} : mounts_of(pid).all();
  std::erase_if(mounts, [&](const Mount& mount) { return !ids.contains(mount.id); });
  return mounts;
}

}  // namespace

MountTable mounts_of(pid_t pid) try {
  return MountTable{RunningProcess{.pid = pid}.read("mountinfo")};
} catch (const Error&) {
  return MountTable{""};
}

std::vector<Mount> mounts_being_written(pid_t pid, TimePoint time) try {
  const RunningProcess process{.pid = pid};
  std::vector<std::string> descriptors = process.descriptors();
  if (descriptors.size() > kMostDescriptors)
    descriptors.erase(descriptors.begin(), descriptors.end() - kMostDescriptors);
  std::set<std::string> ids;
  for (const std::string& descriptor : descriptors) {
    if (!is_file_changed_since(process.entry(descriptor), time)) continue;
    const std::string info = process.read("fdinfo/" + descriptor.substr(descriptor.find('/') + 1));
    if ((parse_unsigned(field_in(info, "flags:"), 8).value_or(0) & O_ACCMODE) != O_RDONLY)
      ids.emplace(field_in(info, "mnt_id:"));
  }
  return mounts_with_ids(pid, ids);
} catch (const Error&) {
  return {};
}

std::optional<Mount> mount_of_working_folder(pid_t pid) {
  const Fd folder{::open(RunningProcess{.pid = pid}.entry("cwd").c_str(), O_PATH | O_CLOEXEC)};
  if (!folder) return std::nullopt;
  const std::string info = read_file(fmt::format("/proc/self/fdinfo/{}", folder.get())).value_or("");
  const std::vector<Mount> mounts = mounts_with_ids(pid, {std::string{field_in(info, "mnt_id:")}});
  return mounts.empty() ? std::nullopt : std::optional{mounts.front()};
}

}  // namespace headroom
