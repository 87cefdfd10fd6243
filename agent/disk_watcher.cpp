#include "agent/disk_watcher.h"

#include <algorithm>

#include "base/log.h"
#include "store/state/ballast.h"

namespace headroom {

using namespace std::chrono_literals;

void DiskWatcher::adopt(const Inventory& inventory) {
  std::vector<CollectedCache> caches = collected_caches(inventory);
  brake_.adopt(inventory);
  const std::lock_guard lock{mutex_};
  caches_ = std::move(caches);
  std::map<std::string, Watched> now;
  for (const Inventory::FilesystemFacts& filesystem : inventory.filesystems) {
    if (!filesystem.watched) continue;
    if (auto known = watched_.extract(filesystem.id)) {
      now.insert(std::move(known));
    } else {
      log::info("watching {}: {} of {} available", filesystem.mount.native(), to_string(filesystem.available.bytes),
                to_string(filesystem.size.bytes));
    }
    now[filesystem.id].filesystem = filesystem;
  }
  watched_ = std::move(now);
}

std::vector<CollectedCache> DiskWatcher::caches_near_collection() {
  const std::lock_guard lock{mutex_};
  std::vector<CollectedCache> near;
  std::ranges::copy_if(caches_, std::back_inserter(near), [&](const CollectedCache& cache) {
    const auto watched = watched_.find(cache.filesystem.id);
    return watched != watched_.end() && lead_to_regain(cache, watched->second.filesystem);
  });
  return near;
}

std::vector<Inventory::FilesystemFacts> DiskWatcher::filesystems() {
  const std::lock_guard lock{mutex_};
  std::vector<Inventory::FilesystemFacts> all;
  for (const auto& [id, watched] : watched_) all.push_back(watched.filesystem);
  return all;
}

Bytes DiskWatcher::ballast_for(const Filesystem& filesystem) const {
  return !keeps_ballast_ ? Bytes{}
                         : std::min(config_.ballast.of(filesystem.size.bytes), filesystem.size.bytes.scaled(0.25));
}

std::optional<Room> DiskWatcher::room_for(const Watched& watched, const Filesystem& now) const {
  const std::optional<Room> braking = brake_.room_for(now);
  const std::optional<Room> room =
      with_reservations(room_to_make(now, config_.watermarks, watched.rate.within(kInterval + reaction_time_),
                                     ballast_for(now) - watched.filesystem.ballast.bytes),
                        now, leases_);
  return room && braking ? larger_of(*room, *braking) : room ? room : braking;
}

void DiskWatcher::set_leases(std::vector<Lease> leases) {
  const std::lock_guard lock{mutex_};
  leases_ = std::move(leases);
}

std::vector<Lease> DiskWatcher::leases() {
  const std::lock_guard lock{mutex_};
  return leases_;
}

bool DiskWatcher::has_jobs() {
  const std::lock_guard lock{mutex_};
  return !leases_.empty();
}

bool DiskWatcher::has_jobs_on_host() {
  const std::lock_guard lock{mutex_};
  return std::ranges::any_of(leases_, [](const Lease& lease) { return lease.process.has_value(); });
}

DiskWatcher::Pressure DiskWatcher::look(bool pruning) {
  const std::lock_guard lock{mutex_};
  Pressure worst = Pressure::none;
  const bool ballast_went = brake_.took_ballast();
  for (auto& [id, watched] : watched_) {
    Inventory::FilesystemFacts& filesystem = watched.filesystem;
    try {
      filesystem.refresh();
      if (ballast_went) filesystem.ballast = Ballast{filesystem.ballast_parent}.size();
      watched.rate.look(clock_.elapsed(), filesystem.used - filesystem.ballast);
      const std::optional<Room> room = room_for(watched, filesystem);
      if (room || !pruning) watched.asked = room;
      if (watched.asked) watched.asked->vital = {};  // That holds only while a job is paused.
      if (room) worst = std::max(worst, room->urgent.empty() ? Pressure::low : Pressure::urgent);
      // Half is for the jobs' next writes. The rest waits for the removals, which must write too.
      Ballast ballast{filesystem.ballast_parent};
      if (!dry_run_ && is_full(filesystem) && ballast.slices() > Ballast::kSlices / 2 && ballast.release()) {
        filesystem.ballast = ballast.size();
        log::warning("{} is full; released ballast, of which {} is left", filesystem.mount.native(),
                     to_string(filesystem.ballast.bytes));
      }
    } catch (const Error& error) {
      log::debug("{}", error.what());  // The next scan says whether the filesystem is still there.
    }
  }
  return worst;
}

Room DiskWatcher::take_room(const Filesystem& filesystem) {
  const std::lock_guard lock{mutex_};
  Watched& watched = watched_.try_emplace(filesystem.id, Watched{{filesystem}}).first->second;
  const std::optional<Room> asked = std::exchange(watched.asked, std::nullopt);
  return room_for(watched, filesystem).value_or(asked.value_or(Room{}));
}

void DiskWatcher::set_reaction_time(Duration time) {
  const std::lock_guard lock{mutex_};
  reaction_time_ = std::clamp<Duration>(time, 500ms, 10s);
}

bool DiskWatcher::lacks_ballast() {
  const std::lock_guard lock{mutex_};
  return std::ranges::any_of(watched_, [&](const auto& entry) {
    const Inventory::FilesystemFacts& filesystem = entry.second.filesystem;
    return ballast_for(filesystem) > Bytes{} && Ballast::slices_in(filesystem.ballast) < Ballast::kSlices;
  });
}

void DiskWatcher::give_up_ballast() {
  const std::lock_guard lock{mutex_};
  keeps_ballast_ = false;
  for (auto& [id, watched] : watched_) {
    const Path& parent = watched.filesystem.ballast_parent;
    if (parent.empty()) continue;
    try {
      for (Ballast ballast{parent}; ballast.release();) continue;
      ::rmdir((parent / Ballast::kFolder).c_str());
    } catch (const Error& error) {
      log::warning("ballast stays in {}: {}", parent.native(), error.describe());
    }
  }
}

void DiskWatcher::restore_ballast() {
  const std::lock_guard lock{mutex_};
  for (auto& [id, watched] : watched_) {
    Inventory::FilesystemFacts& filesystem = watched.filesystem;
    if (!keeps_ballast_ || filesystem.ballast_parent.empty()) continue;
    Ballast ballast{filesystem.ballast_parent};
    try {
      // It leaves jobs at least as much as it takes, so that it is not made only to be released.
      const Bytes size = ballast_for(filesystem);
      const Space low = config_.watermarks.low_of(filesystem.size);
      ballast.fill(size, filesystem,
                   larger_of({std::min(size, low.bytes), std::min<std::uint64_t>(low.inodes, 256)},
                             brake_.floor_for(filesystem)));
      const Space before = std::exchange(filesystem.ballast, ballast.size());
      if (filesystem.ballast.bytes > before.bytes) {
        log::info("{} has {} of ballast", filesystem.mount.native(), to_string(filesystem.ballast.bytes));
      }
      watched.ballast_trouble.clear();
    } catch (const Error& error) {
      if (std::exchange(watched.ballast_trouble, error.what()) != error.what()) log::warning("{}", error.describe());
    }
  }
}

}  // namespace headroom
