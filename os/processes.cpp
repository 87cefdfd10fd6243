#include "os/processes.h"

#include <fcntl.h>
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

bool is_gone(int code) { return code == ENOENT || code == ESRCH; }

/// What `action` returns, or nothing where it fails because the process has ended.
template <typename Action>
auto unless_ended(const RunningProcess& process, Action action) -> decltype(action()) {
  try {
    return action();
  } catch (const Error&) {
    // One that is exiting has lost its root, and may refuse even its own user.
    if (::access(process.entry("root").c_str(), F_OK) == 0 || !is_gone(errno)) throw;
    return {};
  }
}

std::optional<pid_t> other_thread(const RunningProcess& process) {
  return unless_ended(process, [&]() -> std::optional<pid_t> {
    const std::optional<Folder> threads = Folder::open(process.entry("task"));
    for (const std::string& number : threads ? threads->names() : std::vector<std::string>{}) {
      if (const auto id = static_cast<pid_t>(parse_unsigned(number).value_or(0)); id != process.pid) return id;
    }
    return std::nullopt;
  });
}

}  // namespace

const std::string& boot_id() {
  static const std::string id{trim(read_file("/proc/sys/kernel/random/boot_id").value_or(""))};
  return id;
}

TimePoint boot_time() {
  timespec uptime{};
  ::clock_gettime(CLOCK_BOOTTIME, &uptime);
  return wall_time() - std::chrono::seconds{uptime.tv_sec} - Duration{uptime.tv_nsec};
}

TimePoint time_of_tick(std::uint64_t tick) {
  return boot_time() + Duration{std::chrono::seconds{1}} / ::sysconf(_SC_CLK_TCK) * static_cast<std::int64_t>(tick);
}

std::string RunningProcess::describe() const { return fmt::format("{} (pid {})", name, pid); }

Path RunningProcess::entry(std::string_view relative) const { return fmt::format("/proc/{}/{}", thread, relative); }

std::string RunningProcess::read(std::string_view relative) const {
  return unless_ended(*this, [&] {
    const Path path = entry(relative);
    const Fd file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
    if (!file && !is_gone(errno)) throw errno_error("read", path.native());
    return file ? read_all(file, path.native()) : "";
  });
}

std::string RunningProcess::link(std::string_view relative) const {
  return unless_ended(*this, [&] {
    std::error_code problem;
    std::string target = std::filesystem::read_symlink(entry(relative), problem);
    errno = problem.value();
    if (problem && !is_gone(errno)) throw errno_error("read", entry(relative).native());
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

std::optional<RunningProcess> find_process(pid_t pid) {
  // "PID (NAME) STATE PARENT …", where the name may hold any character.
  enum StatColumn : std::size_t { state = 0, parent = 1, flags = 6, threads = 17, start = 19, resident = 21 };
  RunningProcess process{.pid = pid};
  const std::string status = pid > 0 ? process.read("stat") : "";
  const std::size_t open = status.find('(');
  const std::size_t close = status.rfind(')');
  if (close == std::string::npos) return std::nullopt;
  const std::vector<std::string_view> fields = split(std::string_view{status}.substr(close + 1), ' ');
  const auto number = [&](StatColumn field) { return parse_unsigned(fields[field]).value_or(0); };
  if (fields.size() <= resident || (number(flags) & kKernelThreadFlag) != 0) return std::nullopt;
  if (fields[state] == "Z") {  // Only its first thread need have ended.
    const std::optional<pid_t> thread = number(threads) > 1 ? other_thread(process) : std::nullopt;
    if (!thread) return std::nullopt;
    process.thread = *thread;
  }
  process.name = status.substr(open + 1, close - open - 1);
  process.parent = static_cast<pid_t>(number(parent));
  process.start = number(start);
  process.memory = Bytes{number(resident)} * ::sysconf(_SC_PAGESIZE);
  return process;
}

std::vector<RunningProcess> running_processes() {
  const std::optional<Folder> proc = Folder::open("/proc");
  if (!proc || !proc->stat("self")) throw Error{ErrorKind::failed, "/proc is not mounted", Hint{"mount it"}};
  std::vector<RunningProcess> processes;
  for (const std::string& number : proc->names()) {
    std::optional<RunningProcess> process = find_process(static_cast<pid_t>(parse_unsigned(number).value_or(0)));
    if (process) processes.push_back(std::move(*process));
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
