#include "core/jobs/processes.h"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>

#include "base/error.h"
#include "base/folder.h"
#include "base/text.h"

namespace headroom {
namespace {

/// A process is read again at first, since it takes its name only when it executes its program.
constexpr int kEarlyLooks = 4;

/// Empty for a process that has gone, or that is hidden from this user.
std::string process_file(pid_t pid, const char* name) {
  try {
    return read_file(fmt::format("/proc/{}/{}", pid, name)).value_or("");
  } catch (const Error&) {
    return {};
  }
}

const std::string& boot_id() {
  static const std::string id{trim(read_file("/proc/sys/kernel/random/boot_id").value_or(""))};
  return id;
}

}  // namespace

TimePoint ProcessFacts::started() const {
  timespec up{};
  ::clock_gettime(CLOCK_BOOTTIME, &up);
  const Duration since_boot = std::chrono::seconds{up.tv_sec} + Duration{up.tv_nsec};
  return wall_time() - since_boot +
         Duration{std::chrono::seconds{1}} / ::sysconf(_SC_CLK_TCK) * static_cast<std::int64_t>(id.start);
}

std::optional<ProcessFacts> read_process(pid_t pid) {
  // "PID (NAME) STATE PARENT …", where the name can hold anything.
  constexpr std::size_t kStart = 19;
  constexpr std::size_t kResident = 21;
  const std::string line = process_file(pid, "stat");
  const std::size_t open = line.find('(');
  const std::size_t close = line.rfind(')');
  if (close == std::string::npos) return std::nullopt;
  const std::vector<std::string_view> fields = split(std::string_view{line}.substr(close + 1), ' ');
  if (fields.size() <= kResident || fields[0] == "Z") return std::nullopt;
  const auto number = [&](std::size_t field) { return parse_unsigned(fields[field]).value_or(0); };
  return ProcessFacts{{pid, number(kStart), boot_id()},
                      static_cast<pid_t>(number(1)),
                      line.substr(open + 1, close - open - 1),
                      Bytes{number(kResident)} * ::sysconf(_SC_PAGESIZE)};
}

bool is_running(const ProcessId& process) {
  const std::optional<ProcessFacts> now = read_process(process.pid);
  return now && now->id == process;
}

std::vector<std::string> command_line_of(pid_t pid) {
  const std::string line = process_file(pid, "cmdline");
  const std::vector<std::string_view> words = split(line, '\0');
  return {words.begin(), words.end()};
}

std::vector<ProcessFacts> lineage_of(pid_t pid) {
  std::vector<ProcessFacts> lineage;
  for (auto process = read_process(pid); process; process = read_process(lineage.back().parent)) {
    lineage.push_back(std::move(*process));
  }
  return lineage;
}

void ProcessTree::refresh() {
  const std::optional<Folder> proc = Folder::open("/proc");
  std::map<pid_t, Known> now;
  for (const std::string& name : proc ? proc->names() : std::vector<std::string>{}) {
    const auto pid = static_cast<pid_t>(parse_unsigned(name).value_or(0));
    if (pid == 0) continue;
    Known known = known_.contains(pid) ? known_[pid] : Known{};
    if (known.looks < kEarlyLooks) {
      const std::optional<ProcessFacts> process = read_process(pid);
      if (!process) continue;
      known = {process->parent, process->name, known.looks + 1};
    }
    now[pid] = std::move(known);
  }
  known_ = std::move(now);
}

std::vector<ProcessFacts> ProcessTree::below(pid_t root) const {
  std::vector<pid_t> pids{root};
  for (std::size_t i = 0; i < pids.size() && pids.size() <= known_.size(); ++i) {
    for (const auto& [pid, known] : known_) {
      if (known.parent == pids[i]) pids.push_back(pid);
    }
  }
  std::vector<ProcessFacts> found;
  for (const pid_t pid : pids) {
    if (std::optional<ProcessFacts> process = read_process(pid)) found.push_back(std::move(*process));
  }
  return found;
}

std::vector<pid_t> ProcessTree::named(std::initializer_list<std::string_view> names) const {
  std::vector<pid_t> pids;
  for (const auto& [pid, known] : known_) {
    if (std::ranges::count(names, known.name) > 0) pids.push_back(pid);
  }
  return pids;
}

}  // namespace headroom
