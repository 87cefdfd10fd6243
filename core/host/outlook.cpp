#include "core/host/outlook.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "core/eviction/obstacles.h"
#include "core/eviction/room.h"
#include "core/jobs/leases.h"
#include "core/jobs/ownership.h"
#include "os/resources.h"

namespace headroom {
namespace {

template <typename Goes>
Spaces freed_if(const Usage& usage, const Holds& holds, Goes goes) {
  std::vector<std::size_t> items;
  for (std::size_t item = 0; item < holds.size(); ++item) {
    if (!holds[item] || goes(item, *holds[item])) items.push_back(item);
  }
  return usage.freed_by(items);
}

/// Whether the hold ends with time, or with other jobs.
bool will_pass(const Item& item, const Hold& hold, const Lease& own, const std::vector<Lease>& others) {
  if (is_named(item, own.claims.images)) return false;
  using Kind = Hold::Kind;
  if (hold.kind == Kind::young || hold.kind == Kind::required || hold.kind == Kind::may_fail_a_build) return true;
  if (hold.kind == Kind::in_use && item.kind == ItemKind::build_cache && !others.empty()) return true;
  if (hold.kind != Kind::leased && hold.kind != Kind::in_use) return false;
  const auto names_it = [&](const Lease& lease) { return is_named(item, lease.claims.images); };
  return std::ranges::any_of(others, names_it) || !owners_of(item, item.last_used, others).leases.empty();
}

/// What other jobs have written outside items, such as containers, workspaces and exports, which may go when they end.
Space written_by(const std::vector<Lease>& others, const Path& mount) {
  Space sum;
  for (const Lease& lease : others) {
    const auto disk = std::ranges::find(lease.disks, mount, &JobDisk::mount);
    if (disk == lease.disks.end() || lease.parent != 0) continue;
    // An engine holds all that a build has made until its export is done, by leases that belong to no item.
    if (!lease.claims.builds.empty()) {
      sum += larger_of(disk->peak, disk->written + disk->recent);
      continue;
    }
    Bytes outside;
    for (const Part& part : lease.parts) {
      if (part.kind == "container" || part.kind == "workspace") outside += part.bytes;
    }
    sum += {std::min(outside, disk->written.bytes), disk->written.inodes};
  }
  return sum;
}

std::string figures_of(Space space, bool inodes) {
  return inodes ? counted(space.inodes, "inode") : to_string(space.bytes);
}

}  // namespace

std::vector<Lease> as_if_admitted(std::vector<Lease> leases, std::int64_t id) {
  for (Lease& lease : leases) {
    if (lease.id == id) lease.admitted = lease.asked;
  }
  return leases;
}

Outlook find_outlook(const Inventory& inventory, const Holds& holds, const std::vector<Lease>& leases,
                     std::int64_t waiting) {
  const auto own = std::ranges::find(leases, waiting, &Lease::id);
  if (own == leases.end()) return {};
  const std::vector<Lease> with_own = as_if_admitted(leases, waiting);
  std::vector<Lease> others = leases;
  std::erase_if(others, [&](const Lease& lease) { return !lease.running() || lease.family() == own->family(); });

  const Usage usage{inventory};
  const Spaces now = freed_if(usage, holds, [](std::size_t /*item*/, const Hold& hold) { return hold.yields; });
  const Spaces later = freed_if(usage, holds, [&](std::size_t item, const Hold& hold) {
    return will_pass(inventory.items[item], hold, *own, others);
  });

  Outlook outlook;
  for (std::size_t i = 0; i < inventory.filesystems.size(); ++i) {
    const Filesystem& filesystem = inventory.filesystems[i];
    const auto disk = std::ranges::find(own->disks, filesystem.mount, &JobDisk::mount);
    if (disk == own->disks.end() || disk->need.empty()) continue;
    outlook.wanted[filesystem.mount] = reserved_on(with_own, filesystem.mount);
    outlook.prunable[filesystem.mount] = now[i];
    const auto claimed = own->guessed ? expected_on : reserved_on;
    const Space missing = shortfall(filesystem, claimed(with_own, filesystem.mount)) - now[i];
    if (missing.empty()) continue;
    outlook.prune_suffices = false;
    if (!own->guessed && !(later[i] + written_by(others, filesystem.mount)).covers(shortfall(filesystem, disk->need)))
      outlook.hopeful = false;
    const bool inodes = missing.bytes == Bytes{};
    outlook.shortages.push_back(fmt::format(
        "the job {} {} on {}, which has {} available, {} reserved by other jobs and {} that may be pruned{}",
        own->guessed ? "is guessed to need" : "needs", figures_of(disk->need, inodes), filesystem.mount.native(),
        figures_of(filesystem.available, inodes), figures_of(claimed(others, filesystem.mount), inodes),
        figures_of(now[i], inodes), describe_obstacles(find_obstacles(inventory, usage, holds, i), inodes)));
  }

  if (const Bytes memory = own->memory_need > Bytes{} ? read_resources().memory : Bytes{};
      memory > Bytes{} && reserved_memory(with_own) > memory) {
    outlook.prune_suffices = false;
    if (own->memory_need > memory) outlook.hopeful = false;
    outlook.shortages.push_back(
        fmt::format("the job needs {} of memory, and other jobs have reserved {} of the host's {}",
                    to_string(own->memory_need), to_string(reserved_memory(others)), to_string(memory)));
  }
  return outlook;
}

}  // namespace headroom
