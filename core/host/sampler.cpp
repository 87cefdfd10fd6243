#include "core/host/sampler.h"

#include <algorithm>

#include "core/jobs/engine_command.h"
#include "core/jobs/leases.h"
#include "store/state/ballast.h"

namespace headroom {
namespace {

constexpr std::size_t kMostBuilds = 200;

/// Changes below this are not worth a write to the ledger.
constexpr Bytes kStep = kib(256);
constexpr std::uint64_t kInodeStep = 64;

bool is_paused(const Lease& lease) { return !std::ranges::all_of(lease.pauses, &Pause::ended); }

void note_building(Claims& claims, std::optional<TimePoint> since, TimePoint now) {
  std::vector<Claims::Span>& builds = claims.builds;
  const bool was_building = !builds.empty() && builds.back().to == TimePoint::max();
  if (was_building && !since) builds.back().to = now;
  if (was_building || !since) return;
  if (builds.size() == kMostBuilds) {
    builds[1].from = builds[0].from;
    builds.erase(builds.begin());
  }
  builds.push_back({*since, TimePoint::max()});
}

}  // namespace

void note_use(const Lease& lease, JobDisk& disk, Space used) {
  if (lease.alone && !disk.apart) raise_peak(disk, used - disk.used_before);
}

std::vector<Lease> Sampler::sample(Ledger& ledger, std::optional<std::int64_t> only) {
  std::vector<Lease> leases = sample_leases(ledger, only);
  brake_.set_leases(leases);
  if (std::vector<Pause> pauses = brake_.pauses(); pauses != pauses_kept_) {
    ledger.keep_pauses(pauses);
    pauses_kept_ = std::move(pauses);
  }
  return leases;
}

std::vector<Lease> Sampler::sample_leases(Ledger& ledger, std::optional<std::int64_t> only) {
  if (ledger.open_leases().empty()) {
    daemons_memory_.clear();
    return {};
  }
  processes_.refresh();
  return ledger.update_leases([&](std::vector<Lease>& leases) {
    const TimePoint now = wall_time();
    end_lapsed(leases, now);
    std::erase_if(daemons_memory_,
                  [&](const auto& entry) { return std::ranges::count(leases, entry.first, &Lease::id) == 0; });
    std::set<std::int64_t> families;
    for (const Lease& lease : leases) {
      if (lease.running()) families.insert(lease.family());
    }
    for (Lease& lease : leases) {
      if (lease.running()) brake_.report_to(lease, false);
      if (lease.running() && lease.id == only.value_or(lease.id)) sample(lease, families.size(), now);
    }
  });
}

void Sampler::sample(Lease& lease, std::size_t jobs, TimePoint now) {
  for (JobDisk& disk : lease.disks) {
    const Filesystem filesystem = filesystem_of(disk);
    note_use(lease, disk, filesystem.used);
    // A pull in flight is no item yet, so what a job alone has written shows only in the disk's own figures.
    const Space growth =
        lease.alone ? filesystem.used - disk.used_before - disk.written : filesystem.used - disk.used_at_scan;
    disk.recent = {kStep * (growth.bytes.count / jobs / kStep.count), growth.inodes / jobs / kInodeStep * kInodeStep};
    disk.filled = disk.filled || (is_full(filesystem) && !is_paused(lease));
  }
  if (!lease.process) return;

  Bytes memory;
  std::optional<TimePoint> building_since;
  for (const ProcessFacts& process : processes_.below(lease.process->pid)) {
    memory += process.memory;
    const std::optional<EngineCommand> command = EngineCommand::parse(command_line_of(process.id.pid));
    if (command) add_claims(*command, lease.claims);
    if ((command && command->builds()) || process.name == "buildctl") {
      building_since = std::min(building_since.value_or(now), process.started());
    }
  }
  if (!lease.is_build) note_building(lease.claims, building_since, now);
  const Bytes in_builders = builders_memory(lease);
  if (building_since) memory += in_builders;
  if (memory >= lease.memory_peak + mib(1)) lease.memory_peak = memory;
}

/// Build steps are children of the builder, not of the job. What the builders have grown by counts as the job's.
Bytes Sampler::builders_memory(const Lease& lease) {
  std::map<pid_t, Bytes> resident;
  for (const pid_t daemon : processes_.named({"dockerd", "buildkitd"})) {
    for (const ProcessFacts& process : processes_.below(daemon)) resident[process.id.pid] = process.memory;
  }
  Bytes sum;
  for (const auto& [pid, memory] : resident) sum += memory;
  Bytes& least = daemons_memory_.try_emplace(lease.id, sum).first->second;
  least = std::min(least, sum);
  return sum - least;
}

}  // namespace headroom
