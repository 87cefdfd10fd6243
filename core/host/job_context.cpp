#include "core/host/job_context.h"

#include <algorithm>

#include "core/host/sampler.h"
#include "core/jobs/built_images.h"
#include "core/jobs/container_jobs.h"
#include "core/jobs/footprints.h"
#include "core/jobs/leases.h"
#include "core/jobs/needs.h"

namespace headroom {
namespace {

constexpr const char* kEngineRootsNote = "engine roots";

std::vector<Path> engine_roots_of(const Inventory& inventory) {
  std::vector<Path> roots;
  for (const Inventory::FilesystemFacts& filesystem : inventory.filesystems) {
    if (!filesystem.engine_roots.empty()) roots.push_back(filesystem.mount);
  }
  return roots;
}

void take_footprint(Lease& lease, const JobFootprint& footprint) {
  for (JobDisk& disk : lease.disks) {
    const auto found = footprint.by_mount.find(disk.mount);
    disk.written = found == footprint.by_mount.end() ? Space{} : found->second;
    // Cache that several jobs may have made is divided among them, where the count of a job's own writes is exact.
    const auto divided = footprint.divided_cache.find(disk.mount);
    const bool is_counted = disk.apart && divided != footprint.divided_cache.end();
    disk.peak = larger_of(disk.peak, disk.written - (is_counted ? divided->second : Space{}));
    disk.used_at_scan = filesystem_of(disk).used;
    disk.recent = lease.alone ? disk.used_at_scan - disk.used_before - disk.written : Space{};
  }
  lease.parts = footprint.parts;
  lease.layers = footprint.layers;
}

}  // namespace

std::optional<std::vector<Path>> known_engine_roots(Ledger& ledger) {
  const std::optional<std::string> note = ledger.note(kEngineRootsNote);
  if (!note) return std::nullopt;
  const std::vector<std::string> roots = Json::parse(*note, "a note in the ledger").strings();
  return std::vector<Path>{roots.begin(), roots.end()};
}

void observe_jobs(Host& host, const Inventory& inventory) {
  Ledger ledger = host.ledger();
  // An engine that is down now is on the same disk when it comes back.
  const std::vector<Path> roots = engine_roots_of(inventory);
  if (!roots.empty() || !known_engine_roots(ledger)) {
    ledger.set_note(kEngineRootsNote, Json{std::vector<std::string>{roots.begin(), roots.end()}}.dump());
  }
  note_usable_room(ledger, inventory,
                   find_holds(inventory, {{}, ledger.pins(), host.config().prune_unpushed, ledger.built_images()}));
  note_pushed_images(ledger, inventory);
  follow_container_jobs(ledger, host.config(), inventory, roots);

  const std::set<std::int64_t> unmeasured = ledger.unmeasured_leases();
  std::vector<Lease> leases = ledger.relevant_leases();
  if (unmeasured.empty()) return;
  end_lapsed(leases, wall_time());
  std::map<std::int64_t, JobFootprint> footprints = find_footprints(inventory, leases);
  for (const Lease& lease : leases) {
    if (unmeasured.contains(lease.id)) add_workspace(lease, footprints[lease.id]);
  }
  note_built_images(ledger, inventory, leases);

  ledger.update_leases([&](std::vector<Lease>& open) {
    end_lapsed(open, wall_time());
    for (Lease& lease : open) {
      if (lease.admitted && unmeasured.contains(lease.id)) take_footprint(lease, footprints[lease.id]);
    }
  });
  for (Lease& lease : leases) {
    // One that ended after the scan began may have written more than the scan saw.
    if (!unmeasured.contains(lease.id) || !lease.admitted || !lease.ended || *lease.ended > inventory.started) continue;
    take_footprint(lease, footprints[lease.id]);
    ledger.close_lease(lease);
  }
}

std::optional<Lease> complete(const JobContext& context, const JobEnd& end, const Caller& caller,
                              const std::stop_token& stop) {
  const auto is_meant = [&](const Lease& lease) {
    if (caller.user != 0 && caller.user != lease.user) return false;
    if (end.lease != 0) return lease.id == end.lease;
    if (lease.parent != 0 || lease.is_command) return false;
    return end.runner.empty() ? lease.process && lease.process->pid == end.process : lease.runner == end.runner;
  };
  Ledger ledger = Ledger::in(context.state_folder);
  std::optional<std::int64_t> id;
  // The lease ends first, so that a scan which hangs cannot keep others waiting.
  ledger.update_leases([&](std::vector<Lease>& leases) {
    const auto lease = std::ranges::find_if(leases, is_meant);
    if (lease == leases.end()) return;
    id = lease->id;
    if (context.brake != nullptr && lease->running()) context.brake->report_to(*lease, true);
    for (JobDisk& disk : lease->disks) {
      const Filesystem filesystem = filesystem_of(disk);
      note_use(*lease, disk, filesystem.used);
      const auto highest = end.highest_use.find(disk.mount);
      if (highest != end.highest_use.end() && filesystem.size.bytes >= highest->second.bytes)
        note_use(*lease, disk, highest->second);
      disk.filled = disk.filled || std::ranges::count(end.filled, disk.mount.native()) > 0;
    }
    lease->exit_code = end.exit_code;
    lease->released = end.release;
    end_lease(*lease, wall_time());
  });
  if (!id) return std::nullopt;
  context.with_host(stop, [&](Host& host) {
    // No engine reports that a build has read its base.
    const Lease ended = ledger.find_lease(*id).value_or(Lease{});
    for (const std::string& image : ended.claims.images) host.note_use_by(ended.user, {image, *ended.ended});
    observe_jobs(host, host.scan(Purpose::catch_up));
  });
  return ledger.find_lease(*id);
}

}  // namespace headroom
