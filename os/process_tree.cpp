#include "os/process_tree.h"

#include <algorithm>

#include "base/error.h"
#include "base/folder.h"
#include "base/text.h"
#include "os/processes.h"

namespace headroom {
namespace {

/// A process is read again at first, since it takes its name only when it executes its program.
constexpr int kEarlyLooks = 4;

}  // namespace

TimePoint ProcessFacts::started() const { return time_of_tick(id.start); }

std::optional<ProcessFacts> read_process(pid_t pid) try {
  const std::optional<RunningProcess> process = find_process(pid);
  if (!process) return std::nullopt;
  return ProcessFacts{{pid, process->start, boot_id()}, process->parent, process->name, process->memory};
} catch (const Error& error) {
  // It is hidden from this user. Other trouble, such as a lack of descriptors, must not end a job's lease.
  if (error.kind() != ErrorKind::denied) throw;
  return std::nullopt;
}

bool is_running(const ProcessId& process) {
  const std::optional<ProcessFacts> now = read_process(process.pid);
  return now && now->id == process;
}

std::vector<std::string> command_line_of(pid_t pid) try {
  const std::string line = RunningProcess{.pid = pid}.read("cmdline");
  const std::vector<std::string_view> words = split(line, '\0');
  return {words.begin(), words.end()};
} catch (const Error&) {
  return {};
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
