#include "core/jobs/leases.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "core/jobs/processes.h"

namespace headroom {
namespace {

/// The sum over families of the larger of the job's own figure and its commands' together.
template <typename Figure>
Space sum_over_families(const std::vector<Lease>& leases, Figure figure) {
  std::map<std::int64_t, std::pair<Space, Space>> families;
  for (const Lease& lease : leases) {
    auto& [job, commands] = families[lease.family()];
    if (lease.running()) (lease.parent == 0 ? job : commands) += figure(lease);
  }
  Space sum;
  for (const auto& [family, figures] : families) sum += figures.first + (figures.second - figures.first);
  return sum;
}

}  // namespace

void end_lease(Lease& lease, TimePoint now) {
  lease.ended = now;
  for (Claims::Span& span : lease.claims.builds) span.to = std::min(span.to, now);
}

void end_lapsed(std::vector<Lease>& leases, TimePoint now) {
  for (Lease& lease : leases) {
    // Only a scan can tell that a job's containers have gone, and a long prune delays it.
    const bool lapsed = lease.process ? now >= lease.expires || !is_running(*lease.process)
                                      : now >= lease.expires + std::chrono::minutes{10};
    if (!lease.ended && lapsed) end_lease(lease, now);
  }
}

Space reserved_on(const std::vector<Lease>& leases, const Path& mount) {
  return sum_over_families(leases, [&](const Lease& lease) {
    const auto disk = std::ranges::find(lease.disks, mount, &JobDisk::mount);
    return disk == lease.disks.end() ? Space{} : disk->need - disk->written - disk->recent;
  });
}

Bytes reserved_memory(const std::vector<Lease>& leases) {
  return sum_over_families(leases, [](const Lease& lease) { return Space{lease.memory_need}; }).bytes;
}

Filesystem filesystem_of(const JobDisk& disk) {
  Filesystem filesystem{.mount = disk.mount, .place = disk.mount};
  try {
    filesystem.refresh();
  } catch (const Error&) {
    filesystem.available = {gib(1 << 30),
                            1ULL << 60};  // A job's own mount may go before its lease, and is then no limit.
  }
  return filesystem;
}

}  // namespace headroom
