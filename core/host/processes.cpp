#include "core/host/processes.h"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <set>

#include "base/error.h"
#include "base/folder.h"
#include "base/text.h"

namespace headroom {
namespace {

constexpr std::uint64_t kKernelThreadFlag = 0x00200000;
constexpr std::string_view kDeletedSuffix = " (deleted)";

/// What `action` returns, or nothing where it fails because the process has ended.
template <typename Action>
auto unless_ended(const RunningProcess& process, Action action) -> decltype(action()) {
  try {
    return action();
  } catch (const Error& error) {
    // One that is exiting has lost its root, and may refuse even its own user.
    const bool ended = ::access(process.entry("root").c_str(), F_OK) != 0 && (errno == ENOENT || errno == ESRCH);
    if (error.kind() == ErrorKind::denied && !ended) throw;
    return {};
  }
}

TimePoint boot_time() {
  timespec uptime{};
  ::clock_gettime(CLOCK_BOOTTIME, &uptime);
  return wall_time() - std::chrono::seconds{uptime.tv_sec} - Duration{uptime.tv_nsec};
}

}  // namespace

std::string RunningProcess::describe() const { return fmt::format("{} (pid {})", name, pid); }

Path RunningProcess::entry(std::string_view relative) const { return fmt::format("/proc/{}/{}", pid, relative); }

std::string RunningProcess::read(std::string_view relative) const {
  return unless_ended(*this, [&] { return read_file(entry(relative)).value_or(""); });
}

std::string RunningProcess::link(std::string_view relative) const {
  return unless_ended(*this, [&] {
    std::error_code problem;
    std::string target = std::filesystem::read_symlink(entry(relative), problem);
    errno = problem.value();
    if (problem) throw errno_error("read", entry(relative).native());
    return target;
  });
}

std::vector<std::string> RunningProcess::descriptors() const {
  return unless_ended(*this, [&] {
    const std::optional<Folder> folder = Folder::open(entry("fd"));
    std::vector<std::string> names = folder ? folder->names() : std::vector<std::string>{};
    for (std::string& number : names) number.insert(0, "fd/");
    return names;
  });
}

std::optional<std::string> RunningProcess::variable(std::string_view key) const {
  const std::string variables = read("environ");
  const std::string prefix = fmt::format("{}=", key);
  for (const std::string_view line : split(variables, '\0')) {
    if (line.starts_with(prefix)) return std::string{line.substr(prefix.size())};
  }
  return std::nullopt;
}

std::vector<RunningProcess> running_processes() {
  const std::optional<Folder> proc = Folder::open("/proc");
  if (!proc || !proc->stat("self")) throw Error{ErrorKind::failed, "/proc is not mounted", Hint{"mount it"}};
  const TimePoint boot = boot_time();
  const Duration tick = Duration{std::chrono::seconds{1}} / ::sysconf(_SC_CLK_TCK);
  std::vector<RunningProcess> processes;
  for (const std::string& number : proc->names()) {
    RunningProcess process{.pid = static_cast<pid_t>(parse_unsigned(number).value_or(0))};
    const std::string status = process.pid > 0 ? process.read("stat") : "";
    // "PID (NAME) STATE …", where the name may hold any character.
    const std::size_t open = status.find('(');
    const std::size_t close = status.rfind(')');
    if (close == std::string::npos) continue;
    const std::vector<std::string_view> fields = split(std::string_view{status}.substr(close + 1), ' ');
    if (fields.size() < 20 || fields[0] == "Z" || (parse_unsigned(fields[6]).value_or(0) & kKernelThreadFlag) != 0)
      continue;
    process.name = status.substr(open + 1, close - open - 1);
    process.started = boot + tick * static_cast<std::int64_t>(parse_unsigned(fields[19]).value_or(0));
    processes.push_back(std::move(process));
  }
  return processes;
}

std::vector<DeletedFile> deleted_open_files() {
  std::vector<DeletedFile> files;
  std::set<std::pair<dev_t, ino_t>> seen;
  for (const RunningProcess& process : running_processes()) {
    try {
      for (const std::string& descriptor : process.descriptors()) {
        std::string path = process.link(descriptor);
        struct stat status {};
        if (!path.ends_with(kDeletedSuffix) || ::stat(process.entry(descriptor).c_str(), &status) != 0) continue;
        if (status.st_nlink > 0 || status.st_blocks == 0 || !seen.emplace(status.st_dev, status.st_ino).second)
          continue;
        path.resize(path.size() - kDeletedSuffix.size());
        files.push_back({std::move(path), process.describe(), status.st_dev, allocated(status)});
      }
    } catch (const Error&) {
      continue;
    }
  }
  std::ranges::stable_sort(files, std::greater{}, &DeletedFile::size);
  return files;
}

}  // namespace headroom
