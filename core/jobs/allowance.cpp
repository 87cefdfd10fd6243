#include "core/jobs/allowance.h"

#include <algorithm>

#include "core/jobs/leases.h"

namespace headroom {
namespace {

Space overdraft(const Lease& waiting, const JobDisk& disk, const std::vector<Lease>& leases, const JobsConfig& config) {
  const std::optional<Space> allowance = allowance_of(waiting.user, disk, config);
  if (!allowance) return {};
  std::vector<Lease> own;
  std::ranges::copy_if(leases, std::back_inserter(own),
                       [&](const Lease& lease) { return lease.user == waiting.user && lease.running(); });
  const Space before = reserved_on(own, disk.mount);
  own.emplace_back(waiting).admitted = waiting.asked;
  return reserved_on(own, disk.mount) - before - (*allowance - before);
}

}  // namespace

std::optional<Space> allowance_of(uid_t user, const JobDisk& disk, const JobsConfig& config) {
  if (user == 0 || user == ::geteuid()) return std::nullopt;
  const Space size = filesystem_of(disk).size;
  if (size.bytes == Bytes{}) return Space{};
  const Bytes most = std::min(config.max_need.of(size.bytes), size.bytes);
  return Space{most, Bytes{size.inodes}.scaled(most.real() / size.bytes.real()).count};
}

bool exceeds_allowance(const Lease& waiting, const std::vector<Lease>& leases, const JobsConfig& config) {
  return std::ranges::any_of(waiting.disks,
                             [&](const JobDisk& disk) { return !overdraft(waiting, disk, leases, config).empty(); });
}

void trim_to_allowance(Lease& waiting, const std::vector<Lease>& leases, const JobsConfig& config) {
  for (JobDisk& disk : waiting.disks) disk.need -= overdraft(waiting, disk, leases, config);
}

}  // namespace headroom
