#include "core/eviction/brake/node_room.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "core/eviction/brake/decision.h"
#include "core/inventory/usage.h"
#include "core/jobs/needs.h"
#include "core/jobs/pod_jobs.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

/// A tainted node gets no jobs that would correct its history, so that must lapse, and cannot ask for the whole disk.
constexpr Duration kOldestJob = 24h;
constexpr double kMostOfTheDisk = 0.5;

constexpr Duration kTimeToLose = 1s;
constexpr Duration kTimeToRecover = 5s;
constexpr double kMarginToRecover = 1.2;
/// With that margin it is still less than the peak.
constexpr double kPartOfPeakWhenIdle = 0.8;

Space times(Space space, double factor) {
  return {space.bytes.scaled(factor), Bytes{space.inodes}.scaled(factor).count};
}

std::optional<std::string> shortage_in(const NodeRoom& room, double margin) {
  const Space spare = room.spare();
  const Space needed = times(room.needed, margin);
  const std::string& mount = room.filesystem.mount.native();
  if (spare.bytes < needed.bytes) {
    return fmt::format("{} can spare {}, and the usual job needs {}", mount, to_string(spare.bytes),
                       to_string(room.needed.bytes));
  }
  if (room.filesystem.size.inodes == 0 || spare.inodes >= needed.inodes) return std::nullopt;
  return fmt::format("{} can spare {}, and the usual job needs {}", mount, counted(spare.inodes, "inode"),
                     room.needed.inodes);
}

}  // namespace

std::vector<Space> prunable_space(const Inventory& inventory, const Holds& holds) {
  std::vector<std::size_t> items;
  for (std::size_t item = 0; item < holds.size(); ++item) {
    if (!holds[item] || holds[item]->yields || holds[item]->too_young) items.push_back(item);
  }
  return Usage{inventory}.freed_by(items);
}

Space usual_need(const std::vector<Lease>& past, const Filesystem& filesystem, const Config& config, bool idle,
                 TimePoint now) {
  std::vector<Bytes> bytes;
  std::vector<std::uint64_t> inodes;
  for (const Lease& job : past) {
    const auto disk = std::ranges::find(job.disks, filesystem.mount, &JobDisk::mount);
    if (!is_of_pod(job) || disk == job.disks.end() || now - job.ended.value_or(now) > kOldestJob) continue;
    const bool never_started = job.total(&JobDisk::peak).empty();
    if (never_started || (idle && job.filled())) continue;
    const Space need = idle ? times(disk->peak, kPartOfPeakWhenIdle) : with_margin(*disk);
    bytes.push_back(need.bytes);
    inodes.push_back(need.inodes);
  }
  const Space line = brake_line(filesystem.size, config.watermarks.low_of(filesystem.size), {});
  const Space most = times(filesystem.size - filesystem.kubelet.eviction, kMostOfTheDisk);
  if (bytes.empty()) return smaller_of({config.jobs.need.value_or(Amount{}).of(filesystem.size.bytes)}, most) + line;
  std::ranges::sort(bytes);
  std::ranges::sort(inodes);
  const Space usual = smaller_of({bytes[bytes.size() / 2], inodes[inodes.size() / 2]}, most);
  return idle ? larger_of(usual, line) : usual + line;
}

const std::optional<std::string>& RoomVerdict::judge(const std::vector<NodeRoom>& rooms, Duration now) {
  std::optional<std::string> found;
  for (const NodeRoom& room : rooms) {
    if (!found) found = shortage_in(room, shortage_ ? kMarginToRecover : 1);
  }
  const bool agrees = found.has_value() == shortage_.has_value();
  if (agrees || !confirmed_ || now - *confirmed_ >= (found ? kTimeToLose : kTimeToRecover)) {
    shortage_ = std::move(found);
    confirmed_ = now;
  }
  return shortage_;
}

}  // namespace headroom
