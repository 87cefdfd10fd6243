#include "core/jobs/leases.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "os/process_tree.h"
#include "os/processes.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

/// The sum over families of the larger of the job's own figure and its commands' together.
template <typename Figure>
Space sum_over_families(const std::vector<Lease>& leases, Figure figure) {
  std::map<std::int64_t, std::pair<Space, Space>> families;
  for (const Lease& lease : leases) {
    auto& [job, commands] = families[lease.family()];
    if (lease.running()) (lease.parent == 0 ? job : commands) += figure(lease);
  }
  Space sum;
  for (const auto& [family, figures] : families) sum += larger_of(figures.first, figures.second);
  return sum;
}

Space yet_to_write(const Lease& lease, const Path& mount) {
  const auto disk = std::ranges::find(lease.disks, mount, &JobDisk::mount);
  return disk == lease.disks.end() ? Space{} : disk->need - disk->written - disk->recent;
}

/// After the clock was set back past its start, a job would seem not to have run when it makes or uses something.
void follow_clock_back(Lease& lease, TimePoint now) {
  if (!lease.admitted || *lease.admitted <= now + 1s) return;
  lease.expires -= *lease.admitted - now;
  lease.admitted = lease.asked = now;
  for (Claims::Span& span : lease.claims.builds) {
    if (span.to == TimePoint::max()) span.from = now;
  }
}

bool has_lapsed(const Lease& lease, TimePoint now) {
  // Only a scan can tell that a job's containers have gone, and a long prune delays it.
  if (!lease.process) return now >= lease.expires + 10min;
  if (!is_running(*lease.process)) return true;
  // A clock that is set forward does not age a process.
  const Duration granted = lease.expires - lease.admitted.value_or(lease.asked);
  return now >= lease.expires && wall_time() - time_of_tick(lease.process->start) >= granted;
}

}  // namespace

void begin_lease(Lease& lease, std::vector<Lease>& all, const Config& config) {
  lease.admitted = wall_time();
  lease.expires = *lease.admitted + config.jobs.max_time;
  if (lease.is_build) lease.claims.builds = {{*lease.admitted, TimePoint::max()}};
  for (JobDisk& disk : lease.disks) {
    const Filesystem filesystem = filesystem_of(disk);
    disk.used_before = disk.used_at_scan = filesystem.used;
    disk.available_before = filesystem.available.bytes;
  }
  for (Lease& other : all) {
    if (&other != &lease && other.running() && other.family() != lease.family()) other.alone = lease.alone = false;
  }
}

void end_lease(Lease& lease, TimePoint now) {
  lease.ended = now;
  for (Claims::Span& span : lease.claims.builds) span.to = std::min(span.to, now);
}

void end_lapsed(std::vector<Lease>& leases, TimePoint now) {
  for (Lease& lease : leases) {
    if (lease.ended) continue;
    follow_clock_back(lease, now);
    if (has_lapsed(lease, now)) end_lease(lease, now);
  }
}

Space reserved_on(const std::vector<Lease>& leases, const Path& mount) {
  return sum_over_families(leases,
                           [&](const Lease& lease) { return lease.guessed ? Space{} : yet_to_write(lease, mount); });
}

Space expected_on(const std::vector<Lease>& leases, const Path& mount) {
  return sum_over_families(
      leases, [&](const Lease& lease) { return lease.guessed && lease.quiet ? Space{} : yet_to_write(lease, mount); });
}

void raise_peak(JobDisk& disk, Space reached) {
  if (reached.bytes >= disk.peak.bytes + kib(256)) disk.peak.bytes = reached.bytes;
  disk.peak.inodes = std::max(disk.peak.inodes, reached.inodes);
}

Bytes reserved_memory(const std::vector<Lease>& leases) {
  return sum_over_families(leases, [](const Lease& lease) { return Space{lease.memory_need}; }).bytes;
}

Filesystem filesystem_of(const JobDisk& disk) {
  Filesystem filesystem{.mount = disk.mount, .place = disk.mount};
  try {
    filesystem.refresh();
  } catch (const Error&) {
    // A job's own mount may go before its lease, and is then no limit.
    filesystem.available = {gib(1 << 30), 1ULL << 60};
  }
  return filesystem;
}

}  // namespace headroom
