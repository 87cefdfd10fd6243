#include "core/eviction/brake/brake.h"

#include <sys/resource.h>

#include <algorithm>

#include "base/log.h"
#include "base/scope_exit.h"
#include "core/jobs/leases.h"
#include "core/jobs/pod_jobs.h"
#include "store/state/ballast.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

/// Looks come as often as it takes for a writer this fast not to pass the line by much between two of them.
constexpr double kFastestBytesPerSecond = 4e9;
constexpr double kFastestInodesPerSecond = 2e5;
constexpr Duration kShortestPause = 10ms;
constexpr Duration kLongestPause = 250ms;
/// Steps come and go without moving the disk, so builds are followed at this pace.
constexpr Duration kPauseDuringBuilds = 50ms;
constexpr Duration kPauseBetweenPrunes = 500ms;
constexpr Duration kQuietAfter = 30s;

Duration time_to_use(Space slack, const Filesystem& filesystem) {
  const double for_inodes =
      filesystem.size.inodes > 0 ? static_cast<double>(slack.inodes) / kFastestInodesPerSecond : 1;
  const std::chrono::duration<double> time{std::min({slack.bytes.real() / kFastestBytesPerSecond, for_inodes, 1.0})};
  return std::clamp(std::chrono::duration_cast<Duration>(time), kShortestPause, kLongestPause);
}

}  // namespace

bool counts_writes(const Filesystem& filesystem) {
  constexpr std::array kTypes{"ext2", "ext3", "ext4", "xfs", "btrfs", "f2fs", "zfs", "overlay"};
  return std::ranges::count(kTypes, filesystem.type) > 0;
}

std::optional<std::string> why_writes_are_hidden() {
  if (::geteuid() != 0) return "only root can see what other processes write; let the agent do it";
  if (::access("/proc/self/io", R_OK) == 0) return std::nullopt;
  return "this kernel does not count what processes write; use one with CONFIG_TASK_IO_ACCOUNTING";
}

Brake::Brake(const Config& config, bool dry_run) : config_{config}, dry_run_{dry_run} {
  if (why_writes_are_hidden()) return;
  if (config_.brake.enabled && !dry_run_ && !freezer_.problem()) paused_.emplace(freezer_);
  thread_ = std::jthread{[this](const std::stop_token& stop) { run(stop); }};
}

void Brake::on_shortage(std::function<void()> want_room) {
  const std::lock_guard lock{mutex_};
  want_room_ = std::move(want_room);
}

void Brake::run(const std::stop_token& stop) {
  // It races writers that keep every processor busy. Where this is not allowed, it does as well as it can.
  ::setpriority(PRIO_PROCESS, ::gettid(), -20);
  for (Duration pause{}; sleep_for(pause, stop);) {
    const std::lock_guard lock{mutex_};
    pause = look(false);
  }
}

void Brake::note_trouble(const std::string& what) {
  if (std::exchange(trouble_, what) != what) log::warning("the brake is in trouble: {}", what);
}

Duration Brake::look(bool census_due) try {
  Duration pause = kLongestPause;
  bool moved = false;
  bool under_way = (paused_ && paused_->any()) || !tally_.builds().all().empty() || !census_.last().building.empty();
  for (auto disk = disks_.begin(); disk != disks_.end();) {
    try {
      disk->second.filesystem.refresh();
      ++disk;
    } catch (const Error&) {
      disk = disks_.erase(disk);  // The next scan says whether it is still there.
    }
  }
  for (const auto& [id, disk] : disks_) {
    moved = moved || disk.has_moved();
    under_way = under_way || disk.room().has_value();
    if (disk.filesystem.watched) pause = std::min(pause, time_to_use(disk.slack(), disk.filesystem));
  }
  // Far from the line, a census is put off so that it takes a fiftieth of a processor at most.
  const Duration since = clock_.elapsed() - counted_;
  const Duration pace =
      pause < kLongestPause ? kPauseDuringBuilds : std::clamp<Duration>(census_took_ * 50, kPauseDuringBuilds, 1s);
  const bool was_writing = census_.last().by_engines.bytes > Bytes{};
  if (census_due || (moved && pause < kLongestPause) || ((moved || under_way || was_writing) && since >= pace))
    take_census();
  if (paused_) paused_->tend();
  return moved || under_way ? std::min(pause, pace) : pause;
} catch (const std::exception& error) {
  // Without a true picture there is no telling when a pause should end.
  note_trouble(error.what());
  if (paused_) paused_->drop_lapsed({}, {}, clock_.elapsed());
  return kLongestPause;
}

void Brake::take_census() {
  const Stopwatch took;
  const Census& census = census_.take(leases_, std::bind_front(&Brake::is_paused, this));
  const Duration now = counted_ = clock_.elapsed();
  std::vector<Change> changes;
  for (auto& [id, disk] : disks_) changes.push_back(disk.take_change(removing_));
  tally_.count(census, changes, leases_, now);
  for (const auto& [key, writer] : census.writers) {
    if (writer.written.bytes > Bytes{} && active_.contains(writer.job)) active_[writer.job] = now;
  }
  for (auto& [job, active] : active_) {
    if (census.building.contains(job) || (census.fetching.contains(job) && census.by_engines.bytes >= kib(64)))
      active = now;
  }
  census_took_ = took.elapsed();

  if (paused_) paused_->drop_lapsed(census, disks_, now);
  for (auto& [id, disk] : disks_) {
    if (disk.has_filled()) note_who_met_the_end(disk);
    if (!disk.filesystem.watched) continue;
    disk.judge(census, tally_, leases_, paused_ ? paused_->on(id) : std::map<std::string, Duration>{}, now);
    act_on(disk);
  }
  if (paused_) paused_->keep_records(tally_.builds(), clock_.elapsed());
}

void Brake::note_who_met_the_end(const DiskBrake& disk) {
  const std::string& id = disk.filesystem.id;
  const Census& census = census_.last();
  for (const auto& [key, writer] : census.writers) {
    if (writer.disks.contains(id)) filled_.emplace(writer.job, id);
  }
  for (const RunningBuild& build : tally_.builds().all()) {
    if (build.disk != id || is_paused(build.step)) continue;
    for (const Party party : build.parties) filled_.emplace(party, id);
  }
  for (const Party party : tally_.by_engines(id) > Bytes{} ? census.fetching : std::set<Party>{})
    filled_.emplace(party, id);
}

void Brake::act_on(DiskBrake& disk) {
  if (paused_ && !standing_by_) {
    if (const auto trouble = paused_->pause_for(disk, census_.last(), tally_.builds(), clock_.elapsed()))
      note_trouble(*trouble);
  }
  if (Ballast ballast{disk.filesystem.ballast_parent}; !dry_run_ && disk.needs_ballast() && ballast.release()) {
    while (ballast.release()) continue;
    took_ballast_ = true;
    log::warning("{} is nearly full; released all of its ballast", disk.filesystem.mount.native());
  }
  if (paused_) paused_->resume_for(disk, standing_by_, census_.last(), clock_.elapsed());
  const bool due = disk.is_news_since(prune_began_) || clock_.elapsed() - prune_ended_ >= kPauseBetweenPrunes;
  if (disk.braking().short_of_room && pruning_ == 0 && due && want_room_ && !dry_run_) want_room_();
}

void Brake::adopt(const Inventory& inventory) {
  const auto id_of = [](const Path& path) { return filesystem_at(path).id; };
  std::vector<EngineDisks> engines;
  for (const Inventory::SourceFacts& source : inventory.sources) {
    if (source.engine)
      engines.push_back({*source.engine, id_of(source.engine->snapshots), id_of(source.engine->scratch)});
  }
  const std::lock_guard lock{mutex_};
  // An engine that did not answer this time still has its containers.
  for (const EngineDisks& known : census_.engines()) {
    const auto is_same = [&](const EngineDisks& each) { return each.engine.snapshots == known.engine.snapshots; };
    const auto has_problem = [](const Inventory::SourceFacts& source) { return source.problem.has_value(); };
    if (std::ranges::any_of(inventory.sources, has_problem) && std::ranges::none_of(engines, is_same))
      engines.push_back(known);
  }
  for (const Inventory::FilesystemFacts& filesystem : inventory.filesystems) {
    if (!filesystem.watched || !counts_writes(filesystem)) continue;
    DiskBrake& disk = disks_.try_emplace(filesystem.id, config_, filesystem).first->second;
    disk.filesystem = filesystem;
    disk.filesystem.refresh();
    disk.manifests.clear();
    for (const EngineDisks& each : engines) {
      if (each.layers_on == filesystem.id && !each.engine.manifests.empty())
        disk.manifests.push_back(each.engine.manifests);
    }
  }
  census_.set_engines(std::move(engines));
}

void Brake::set_leases(const std::vector<Lease>& leases) {
  const std::lock_guard lock{mutex_};
  // One that was admitted a moment ago may be newer than the list.
  std::erase_if(leases_, [&](const Lease& known) {
    return std::ranges::count(leases, known.id, &Lease::id) > 0 || wall_time() - *known.admitted > 1s;
  });
  std::ranges::copy_if(leases, std::back_inserter(leases_), &Lease::running);
  std::erase_if(active_, [&](const auto& entry) { return std::ranges::count(leases_, entry.first, &Lease::id) == 0; });
  std::erase_if(filled_, [&](const auto& entry) { return !active_.contains(entry.first); });
  if (!leases_.empty()) return;
  job_disks_.clear();
  std::erase_if(disks_, [](const auto& entry) { return !entry.second.filesystem.watched; });
}

void Brake::set_pods(std::shared_ptr<const NodePods> pods, const std::string& layers_on) {
  const std::lock_guard lock{mutex_};
  census_.pods().set(std::move(pods), config_.kubernetes, layers_on);
  if (!paused_ || std::exchange(prepared_, true)) return;
  try {
    paused_->prepare();
  } catch (const Error& error) {
    note_trouble(error.describe());
  }
}

void Brake::stand_by(bool standing_by) {
  const std::lock_guard lock{mutex_};
  standing_by_ = standing_by;
}

std::optional<Room> Brake::room_for(const Filesystem& filesystem) {
  const std::lock_guard lock{mutex_};
  const auto disk = disks_.find(filesystem.id);
  std::optional<Room> room = disk == disks_.end() ? std::nullopt : disk->second.room();
  if (room && !paused_) room->vital = {};
  return room;
}

Space Brake::floor_for(const Filesystem& filesystem) {
  const std::lock_guard lock{mutex_};
  const auto disk = disks_.find(filesystem.id);
  return disk == disks_.end() ? Space{} : disk->second.floor();
}

BrakeLink Brake::link() {
  const auto steps_paused = [this] {
    const std::lock_guard lock{mutex_};
    return paused_ && paused_->any() && std::ranges::all_of(census_.last().writers, [&](const auto& entry) {
             return entry.second.kind != Writer::Kind::step || entry.second.processes.empty() || is_paused(entry.first);
           });
  };
  const auto note_removing = [this](bool removing) {
    const std::lock_guard lock{mutex_};
    if (!removing && thread_.joinable()) look(true);  // The last of the fall is still the prune's.
    removing_ = removing;
  };
  return {steps_paused, note_removing};
}

PruneReport Brake::watch_prune(const std::function<PruneReport()>& prune) {
  std::unique_lock lock{mutex_};
  ++pruning_;
  const Duration began = prune_began_ = clock_.elapsed();
  lock.unlock();
  PruneReport report;
  const ScopeExit learn{[&] {
    lock.lock();
    --pruning_;
    if (!report.removed.empty()) return;
    prune_ended_ = clock_.elapsed();
    for (auto& [id, disk] : disks_) {
      const auto outcome = std::ranges::find(report.filesystems, disk.filesystem.mount, &PruneReport::Outcome::mount);
      const bool by_inodes = outcome != report.filesystems.end() && outcome->missing.bytes == Bytes{};
      disk.note_nothing_left(
          began, outcome == report.filesystems.end() ? "" : describe_obstacles(outcome->obstacles, by_inodes));
    }
  }};
  report = prune();
  return PruneReport{report};
}

void Brake::take_in_scan(const Lease& pod) {
  const auto known = std::ranges::find(leases_, pod.id, &Lease::id);
  const auto scan_of = [](const JobDisk& disk) { return std::pair{disk.written, disk.used_at_scan}; };
  if (known != leases_.end() && std::ranges::equal(known->disks, pod.disks, {}, scan_of, scan_of)) return;
  for (const JobDisk& disk : pod.disks) tally_.correct(pod.id, job_disks_[disk.mount], disk.written);
}

void Brake::report_to(Lease& lease, bool afresh) {
  if (!thread_.joinable()) return;
  std::unique_lock lock{mutex_};
  for (const JobDisk& disk : lease.disks) {
    if (job_disks_.contains(disk.mount)) continue;
    lock.unlock();  // A job's own mount may hang.
    const Filesystem filesystem = filesystem_at(disk.mount);
    lock.lock();
    job_disks_[disk.mount] = filesystem.id;
    if (counts_writes(filesystem)) disks_.try_emplace(filesystem.id, config_, Inventory::FilesystemFacts{filesystem});
  }
  if (afresh) look(true);
  if (is_of_pod(lease)) take_in_scan(lease);
  if (std::ranges::count(leases_, lease.id, &Lease::id) == 0) leases_.push_back(lease);
  lease.quiet = clock_.elapsed() - active_.try_emplace(lease.id, clock_.elapsed()).first->second >= kQuietAfter;
  for (JobDisk& disk : lease.disks) {
    if (!disks_.contains(job_disks_[disk.mount])) continue;
    disk.apart = true;
    raise_peak(disk, tally_.of_job(lease.id, job_disks_[disk.mount]).peak);
    disk.filled = disk.filled || filled_.contains({lease.id, job_disks_[disk.mount]});
  }
  for (const Pause& pause : paused_ ? paused_->records() : std::vector<Pause>{}) {
    const auto command = std::ranges::find(leases_, pause.job, &Lease::id);
    if (pause.job == lease.id || (command != leases_.end() && command->parent == lease.id))
      keep_pause(pause, lease.pauses);
  }
}

std::vector<Pause> Brake::pauses() {
  const std::lock_guard lock{mutex_};
  return paused_ ? paused_->records() : std::vector<Pause>{};
}

}  // namespace headroom
