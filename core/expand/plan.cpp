#include "core/expand/plan.h"

#include <fmt/core.h>

#include <algorithm>

namespace headroom {
namespace {

/// btrfs takes no smaller device.
constexpr Bytes kLeastPart = mib(128);
/// The journal and the boot unit must still be written.
constexpr Bytes kLeastKept = mib(32);

Bytes data_on(const LocalDisk& disk, const ExpandFacts& facts) {
  Bytes sum;
  for (const EngineRoot& root : facts.roots) sum += root.disk == disk.id ? root.size : Bytes{};
  return sum;
}

/// What a disk can lend, in whole MiB, once `freed` has come free on it.
Bytes share_of(const LocalDisk& disk, Bytes freed, const std::optional<Amount>& keep) {
  const Bytes room = disk.available + disk.taken + freed;
  const Bytes kept = std::max(keep ? keep->of(disk.size) : room.scaled(0.1), kLeastKept);
  return std::max(mib((room - kept).count >> 20), disk.taken);
}

/// Less what btrfs sets aside for its own trees.
Bytes usable(Bytes pool) { return pool.scaled(0.98) - mib(16); }

Error too_little_room(const ExpandPlan& plan, Bytes there) {
  return Error{
      ErrorKind::disk_full,
      fmt::format("the engines have {} to copy, and the disks can lend {}", to_string(plan.to_copy), to_string(there)),
      Hint{"prune first, lower --keep, or name another disk with --disk"}};
}

void plan_growth(const ExpandFacts& facts, const std::optional<Amount>& keep, ExpandPlan& plan) {
  for (const LocalDisk& disk : facts.disks) {
    const Bytes more = plan.method == ExpandPlan::Method::join ? share_of(disk, {}, keep) - disk.taken : Bytes{};
    const Bytes worth_taking = more >= mib(16) ? more : Bytes{};
    plan.parts.push_back(
        {disk.folder, plan.method == ExpandPlan::Method::join ? disk.taken + worth_taking : disk.available});
    plan.room += worth_taking;
  }
}

void plan_join(const ExpandFacts& facts, const std::optional<Amount>& keep, ExpandPlan& plan) {
  Bytes at_first;
  Bytes at_last;
  for (const LocalDisk& disk : facts.disks) {
    const Bytes share = share_of(disk, {}, keep);
    if (share < kLeastPart) continue;
    plan.parts.push_back({disk.folder, share});
    at_first += share;
    at_last += share_of(disk, data_on(disk, facts), keep);
  }
  if (plan.parts.empty()) {
    plan.refusal = Error{ErrorKind::disk_full, fmt::format("no local disk can lend {}", to_string(kLeastPart)),
                         Hint{"prune first, lower --keep, or name another disk with --disk"}};
  } else if (usable(at_first) < plan.to_copy) {
    plan.refusal = too_little_room(plan, usable(at_first));
  } else {
    plan.room = usable(at_last) - plan.to_copy;
  }
}

void plan_move(const ExpandFacts& facts, const std::optional<Amount>& keep, ExpandPlan& plan) {
  const auto room_on = [&](const LocalDisk& disk) { return disk.available + data_on(disk, facts); };
  const auto largest = std::ranges::max_element(facts.disks, {}, room_on);
  if (largest == facts.disks.end() || room_on(*largest) - plan.to_copy <= plan.room_before) {
    plan.refusal = Error{ErrorKind::failed,
                         fmt::format("{}, and no other disk has more room for the engines", *facts.without_btrfs),
                         Hint{"with btrfs-progs, and btrfs in the kernel, their data can be compressed"}};
    return;
  }
  plan.to_copy -= data_on(*largest, facts);
  plan.roots.clear();
  for (const EngineRoot& root : facts.roots) {
    if (root.disk != largest->id) plan.roots.push_back(root.path);
  }
  plan.parts = {{largest->folder, largest->available}};
  if (const Bytes share = share_of(*largest, {}, keep); share < plan.to_copy) {
    plan.refusal = too_little_room(plan, share);
  } else {
    plan.room = largest->available - plan.to_copy;
  }
}

}  // namespace

ExpandPlan plan_expansion(const ExpandFacts& facts, const std::optional<Amount>& keep) {
  ExpandPlan plan{.method = facts.without_btrfs ? ExpandPlan::Method::move : ExpandPlan::Method::join,
                  .refusal = facts.obstacle};
  for (const EngineRoot& root : facts.roots) {
    plan.room_before = plan.roots.empty() ? root.available : std::min(plan.room_before, root.available);
    plan.roots.push_back(root.path);
    plan.to_copy += root.size;
  }
  plan.room = plan.room_before;
  if (plan.refusal) return plan;
  if (facts.roots.empty()) {
    plan.refusal = Error{ErrorKind::failed, "no Docker, containerd or Podman was found",
                         Hint{"start the engine, or stop it and name its folders with --root"}};
  } else if (facts.expanded) {
    plan_growth(facts, keep, plan);
  } else {
    (facts.without_btrfs ? plan_move : plan_join)(facts, keep, plan);
  }
  return plan;
}

}  // namespace headroom
