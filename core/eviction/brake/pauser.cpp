#include "core/eviction/brake/pauser.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <random>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "os/process_tree.h"
#include "os/processes.h"

namespace headroom {
namespace {

constexpr Duration kTendingInterval = std::chrono::milliseconds{200};

bool is_being_killed(pid_t pid) {
  const std::string status = RunningProcess{.pid = pid}.read("status");
  return std::ranges::any_of(split(status, '\n'), [](std::string_view line) {
    if (!line.starts_with("SigPnd:") && !line.starts_with("ShdPnd:")) return false;
    return (parse_unsigned(trim(line.substr(7)), 16).value_or(0) >> (SIGKILL - 1) & 1) != 0;
  });
}

}  // namespace

Pauser::Pauser(const Freezer& freezer)
    : freezer_{freezer}, prefix_{fmt::format("{}{:08x}-", Freezer::kPrefix, std::random_device{}())} {
  if (const int count = freezer_.release_abandoned(); count > 0)
    log::warning("thawed {} that an earlier headroom had left paused", counted(count, "cgroup"));
}

Pauser::~Pauser() {
  while (!groups_.empty()) resume(std::string{groups_.begin()->first});
}

void Pauser::prepare() {
  guard_.report_pausing();
  if (groups_.empty()) guard_.report_idle();
}

void Pauser::pause(const std::string& group, const std::vector<ProcessId>& processes) {
  if (!holds(group)) guard_.report_pausing();
  const auto [entry, added] = groups_.try_emplace(group);
  Group& held = entry->second;
  if (added) held.name = prefix_ + std::to_string(++made_);
  std::set<pid_t> unlisted = held.processes;
  std::optional<Error> trouble;
  for (const ProcessId& process : processes) {
    // The guard is a child of `run`, and has another name at first.
    if (unlisted.erase(process.pid) > 0 || process.pid == guard_.pid()) continue;
    try {
      add(process, held);
    } catch (const Error& error) {
      if (is_running(process)) trouble = error;
    }
  }
  // It may have turned out to be a program that is never paused.
  for (const auto& [folder, lock] : held.cgroups) {
    for (const pid_t pid : unlisted.empty() ? std::vector<pid_t>{} : Freezer::members(folder)) {
      if (unlisted.contains(pid)) Freezer::move(pid, folder.parent_path());
    }
  }
  for (const pid_t pid : unlisted) held.processes.erase(pid);
  if (held.processes.empty()) resume(group);
  if (trouble) throw Error{*trouble};
}

void Pauser::add(const ProcessId& process, Group& group) const {
  const std::string cgroup = freezer_.cgroup_of(process.pid);
  if (cgroup.empty() || !is_running(process)) return;
  const Path folder = freezer_.folder_of(cgroup) / group.name;
  if (!group.cgroups.contains(folder)) group.cgroups[folder] = freezer_.make_frozen(folder);
  if (!Freezer::move(process.pid, folder)) throw errno_error("move a process to", folder.native());
  group.processes.insert(process.pid);
}

void Pauser::resume(const std::string& group) {
  const auto held = groups_.extract(group);
  if (!held) return;
  for (const auto& [folder, lock] : held.mapped().cgroups) freezer_.release(folder);
  if (groups_.empty()) guard_.report_idle();
}

void Pauser::tend() {
  if (groups_.empty() || since_tended_.elapsed() < kTendingInterval) return;
  since_tended_ = {};
  guard_.report_pausing();
  std::vector<std::string> released;
  for (const auto& [group, held] : groups_) {
    for (const auto& [folder, lock] : held.cgroups) {
      if (::access(folder.c_str(), F_OK) != 0) released.push_back(group);
      // Under v1 not even SIGKILL reaches a frozen process, and a cancelled job must not linger.
      for (const pid_t pid : freezer_.version() == 1 ? Freezer::members(folder) : std::vector<pid_t>{}) {
        if (is_being_killed(pid)) Freezer::move(pid, folder.parent_path());
      }
    }
  }
  for (const std::string& group : released) resume(group);
}

}  // namespace headroom
