#include "core/eviction/brake/write_counters.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <array>

#include "base/folder.h"
#include "base/text.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

constexpr Duration kTimeToSettle = 1s;
/// A number can be reused, and a process can execute another program or be moved, at any age.
constexpr Duration kRereadAfter = 2s;

std::optional<Written> read_counters(pid_t pid) {
  const Fd file{::open(fmt::format("/proc/{}/io", pid).c_str(), O_RDONLY | O_CLOEXEC)};
  std::array<char, 512> buffer{};
  const ssize_t length = file ? ::read(file.get(), buffer.data(), buffer.size()) : 0;
  if (length <= 0) return std::nullopt;
  Written written;
  for (const std::string_view line : split({buffer.data(), static_cast<std::size_t>(length)}, '\n')) {
    const Bytes figure{parse_unsigned(line.substr(line.rfind(' ') + 1)).value_or(0)};
    if (line.starts_with("write_bytes:")) written.bytes = figure;
    if (line.starts_with("cancelled_write_bytes:")) written.dropped = figure;
  }
  return written;
}

}  // namespace

void WriteCounters::refresh() {
  refreshed_before_ = std::exchange(refreshed_, wall_time());
  // Before the listing, so that each child whose writes a parent's counters have taken in is found to have ended.
  for (auto& [pid, process] : processes_) process.latest_ = process.counted_ ? read_counters(pid) : std::nullopt;
  const std::optional<Folder> proc = Folder::open("/proc");
  std::map<pid_t, Process> living;
  for (const std::string& name : proc ? proc->names() : std::vector<std::string>{}) {
    const auto pid = static_cast<pid_t>(parse_unsigned(name).value_or(0));
    if (pid == 0) continue;
    auto known = processes_.extract(pid);
    Process& process = known ? living.insert(std::move(known)).position->second : living[pid];
    if (process.settled && process.since_read_.elapsed() < kRereadAfter) continue;
    const std::optional<ProcessFacts> facts = read_process(pid);
    if (facts && facts->id != process.id) process = {};
    if (facts) {
      static_cast<ProcessFacts&>(process) = *facts;
      process.cgroup = freezer_.cgroup_of(pid);
    }
    process.settled = !facts || refreshed_ - facts->started() >= kTimeToSettle;
    process.since_read_ = {};
  }
  for (auto& [pid, process] : living) {
    if (process.inherited_looks_ > 0 && --process.inherited_looks_ == 0) process.inherited_ = {};
    process.last_heir_of_.clear();
  }
  for (const auto& [pid, ended] : processes_) bequeath(ended, living);
  processes_ = std::move(living);
}

/// The kernel adds a child's counters to those of the parent that waits for it.
void WriteCounters::bequeath(const Process& ended, std::map<pid_t, Process>& living) const {
  if (!ended.counted_ && ended.passed_through_.writer.empty()) return;
  const Process::Counted left =
      ended.counted_ ? Process::Counted{*ended.counted_, ended.writer} : ended.passed_through_;
  pid_t parent = ended.parent;
  for (std::size_t steps = 0; steps < processes_.size() && processes_.contains(parent); ++steps)
    parent = processes_.at(parent).parent;
  const auto heir = living.find(parent);
  if (heir == living.end()) return;
  heir->second.inherited_ += left.written;
  heir->second.inherited_looks_ = 2;
  heir->second.passed_through_.written += left.written;
  heir->second.passed_through_.writer = left.writer;
  if (left.writer != heir->second.writer) heir->second.last_heir_of_ = left.writer;
}

const WriteCounters::Process* WriteCounters::parent_of(const Process& process) const {
  const auto parent = processes_.find(process.parent);
  // A number that has been given out again could close a circle.
  return parent != processes_.end() && parent->second.id.pid != 0 && parent->second.id.start <= process.id.start
             ? &parent->second
             : nullptr;
}

WriteCounters::News WriteCounters::read(Process& process) {
  const std::optional<Written> now = process.counted_ ? process.latest_ : read_counters(process.id.pid);
  if (!now) return {};
  const bool is_new = process.started() + 20ms >= refreshed_before_ || !process.settled;
  const Written grown = *now - std::exchange(process.counted_, now).value_or(is_new ? Written{} : *now);
  News news{grown - process.inherited_, process.last_heir_of_};
  process.inherited_ = process.inherited_ - grown;
  return news;
}

}  // namespace headroom
