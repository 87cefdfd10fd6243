#include "core/eviction/brake/disk_brake.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

/// What "lately" means for a rate of writing.
constexpr Duration kWindow = 500ms;
/// A writer matters if it would take the rest of the disk in this time.
constexpr double kSecondsToMatter = 30;
/// An export or a pull is slow enough for prunes to stay this far ahead of it, so no more is set aside for one.
constexpr Bytes kMostForeseen = gib(2);
/// An engine lets go of a build's data a moment after its client has ended.
constexpr Duration kTimeToLetGo = 1500ms;
/// A pod's goes only once the kubelet has torn it down, or its CI system has deleted it.
constexpr Duration kTimeToDeletePod = 15s;

Bytes per_second(double recent) { return {static_cast<std::uint64_t>(recent / to_seconds(kWindow))}; }

/// With nothing known of its job, a writer is taken to be like the one that has come furthest.
Bytes remaining_for(Bytes level, Party party, const Path& mount, const std::vector<Lease>& leases, Bytes furthest) {
  const auto lease = std::ranges::find(leases, party, &Lease::id);
  if (lease != leases.end() && !lease->guessed) {
    const auto disk = std::ranges::find(lease->disks, mount, &JobDisk::mount);
    if (disk != lease->disks.end() && disk->need.bytes > level) return disk->need.bytes - level;
  }
  return furthest * 2 - level;
}

Party party_of(const std::string& key, const Writer& writer, Tally& tally) {
  const RunningBuild* build = tally.builds().of_step(key);
  return build != nullptr ? build->party() : writer.job;
}

}  // namespace

DiskBrake::DiskBrake(const Config& config, Inventory::FilesystemFacts facts)
    : filesystem{std::move(facts)}, config_{config} {
  filesystem.refresh();
  used_at_census_ = filesystem.used;
  squeeze_.line = brake_line(filesystem.size, config_.watermarks.low_of(filesystem.size), {});
}

bool DiskBrake::has_moved() const {
  const Space moved = (filesystem.used - used_at_census_) + (used_at_census_ - filesystem.used);
  return moved.bytes >= kib(256) || moved.inodes >= 16;
}

Change DiskBrake::take_change(bool pruned) {
  filesystem.refresh();
  last_rise_ = filesystem.used.bytes - used_at_census_.bytes;
  return {filesystem.id, std::exchange(used_at_census_, filesystem.used), filesystem.used,
          !filesystem.engine_roots.empty(), pruned};
}

void DiskBrake::follow_writes(const Census& census, const Tally& tally, Duration now) {
  const double fading = std::exp(-to_seconds(now - std::exchange(judged_, now)) / to_seconds(kWindow));
  const Bytes by_engines = tally.by_engines(filesystem.id);
  Bytes by_writers;
  std::erase_if(seen_, [&](const auto& entry) { return !census.writers.contains(entry.first); });
  for (const auto& [key, writer] : census.writers) {
    Seen& seen = seen_[key];
    const Bytes bytes = writer.disks.contains(filesystem.id) ? writer.written.bytes : Bytes{};
    seen.recent = seen.recent * fading + bytes.real();
    if (bytes > Bytes{}) seen.wrote = now;
    by_writers += bytes;
  }
  recent_growth_ = recent_growth_ * fading + std::min(last_rise_, by_writers + by_engines).real();
  recent_by_engines_ = recent_by_engines_ * fading + by_engines.real();
  for (const Path& folder : by_engines > Bytes{} ? manifests : std::vector<Path>{}) pulls_.look_into(folder, now);
  pulls_.count(by_engines, now);
}

std::vector<Contender> DiskBrake::find_contenders(const Census& census, Tally& tally, const std::vector<Lease>& leases,
                                                  const std::map<std::string, Duration>& paused, Duration now) {
  const bool lacks_inodes = filesystem.available.inodes < squeeze_.line.inodes;
  std::vector<Contender> contenders;
  Bytes furthest;
  for (const auto& [key, writer] : census.writers) {
    const Seen& seen = seen_[key];
    const RunningBuild* build = tally.builds().of_step(key);
    const bool owes = build != nullptr && build->disk == filesystem.id && !seen.forgiven && build->owed() >= mib(1);
    const bool writes =
        seen.recent > 0 && now - seen.wrote < kWindow &&
        (lacks_inodes || per_second(seen.recent).scaled(kSecondsToMatter) >= filesystem.available.bytes);
    if (writer.processes.empty() || (!owes && !writes && !paused.contains(key))) continue;
    const Bytes level = tally.level_of(key, writer, filesystem.id);
    furthest = std::max(furthest, level);
    contenders.push_back({key, owes ? std::min(build->owed(), kMostForeseen) : Bytes{}, level, paused.contains(key),
                          seen.let_go || writer.exempt});
  }
  for (Contender& contender : contenders) {
    const Party party = party_of(contender.key, census.writers.at(contender.key), tally);
    contender.remaining = remaining_for(contender.remaining, party, filesystem.mount, leases, furthest);
  }
  return contenders;
}

std::set<std::string> DiskBrake::find_hopes(const Census& census, Tally& tally,
                                            const std::vector<Lease>& leases) const {
  std::set<Party> contending;
  for (const Contender& contender : squeeze_.contenders) {
    const RunningBuild* build = tally.builds().of_step(contender.key);
    if (build != nullptr) contending.insert(build->parties.begin(), build->parties.end());
    contending.insert(census.writers.at(contender.key).job);
  }
  for (const Lease& lease : leases) {
    if (contending.contains(lease.id)) contending.insert(lease.parent);
  }
  const Bytes worth_waiting_for = squeeze_.line.bytes.scaled(0.1);
  std::set<std::string> hopes;
  for (const RunningBuild& build : tally.builds().all()) {
    const bool contends = std::ranges::count(squeeze_.contenders, build.step, &Contender::key) > 0;
    const bool is_of_a_contender = build.party() != 0 && contending.contains(build.party());
    if (build.disk == filesystem.id && !contends && !is_of_a_contender && build.made.bytes >= worth_waiting_for)
      hopes.insert(fmt::format("build {}", build.id));
  }
  for (const Lease& lease : leases) {
    const auto disk = std::ranges::find(lease.disks, filesystem.mount, &JobDisk::mount);
    if (!lease.running() || contending.contains(lease.id) || disk == lease.disks.end()) continue;
    if (std::max(disk->written.bytes, tally.of_job(lease.id, filesystem.id).level.bytes) >= worth_waiting_for)
      hopes.insert(fmt::format("job {}", lease.id));
  }
  return hopes;
}

void DiskBrake::keep_to_limit(const std::map<std::string, Duration>& paused, Duration now) {
  if (!braking_.short_of_room || filesystem.available.bytes > most_available_ + mib(1)) {
    most_available_ = filesystem.available.bytes;
    improved_ = now;
  }
  over_limit_ = false;
  for (const auto& [key, since] : paused) {
    if (now - std::max(since, improved_) >= config_.brake.limit) seen_[key].let_go = over_limit_ = true;
  }
}

void DiskBrake::judge(const Census& census, Tally& tally, const std::vector<Lease>& leases,
                      const std::map<std::string, Duration>& paused, Duration now) {
  follow_writes(census, tally, now);
  keep_to_limit(paused, now);
  squeeze_.available = filesystem.available;
  squeeze_.line = brake_line(filesystem.size, config_.watermarks.low_of(filesystem.size), per_second(recent_growth_));
  squeeze_.contenders = find_contenders(census, tally, leases, paused, now);

  std::set<std::string> present;
  Bytes announced = std::min(pulls_.owed(), kMostForeseen);
  for (const RunningBuild& build : tally.builds().all()) {
    if (build.disk != filesystem.id || build.over) continue;
    present.insert(fmt::format("build {}", build.id));
    if (build.step.empty()) announced += std::min(build.owed(), kMostForeseen);
  }
  // What an engine writes unannounced, as for COPY or a load, is taken to go on for as long as a prune takes.
  squeeze_.foreseen = std::max(announced, per_second(recent_by_engines_));
  if (squeeze_.foreseen < mib(1)) squeeze_.foreseen = {};
  for (const Lease& lease : leases) present.insert(fmt::format("job {}", lease.id));
  for (const Contender& contender : squeeze_.contenders) present.insert(contender.key);
  const bool departure = !std::ranges::includes(present, std::exchange(present_, present));
  if (departure) departed_ = now;

  const Duration time_to_let_go = filesystem.kubelet.eviction.empty() ? kTimeToLetGo : kTimeToDeletePod;
  const bool was_hopeful = std::exchange(squeeze_.hopeful, now - departed_ < time_to_let_go ||
                                                               squeeze_.foreseen >= squeeze_.line.bytes.scaled(0.1) ||
                                                               !find_hopes(census, tally, leases).empty());
  if (!braking_.short_of_room || departure || (was_hopeful && !squeeze_.hopeful)) {
    squeeze_.pruned = false;
    changed_ = now;
  }
  braking_ = decide(squeeze_);
  if (!braking_.forgive.empty()) seen_[braking_.forgive].forgiven = true;
  if (!braking_.let_go.empty()) seen_[braking_.let_go].let_go = true;
  if (!filesystem.available.covers(squeeze_.needed() + squeeze_.line)) return;
  for (auto& [key, seen] : seen_) seen.let_go = false;
}

void DiskBrake::note_nothing_left(Duration began, std::string obstacles) {
  if (began >= changed_) squeeze_.pruned = true;
  obstacles_ = std::move(obstacles);
}

std::optional<Room> DiskBrake::room() const {
  const Space line = squeeze_.line;
  const Space coming = squeeze_.needed() - line;
  const Space low = larger_of(config_.watermarks.low_of(filesystem.size), line + line) + coming;
  if (!braking_.short_of_room && (coming.empty() || filesystem.available.covers(low))) return std::nullopt;
  const Space wanted = larger_of(config_.watermarks.high_of(filesystem.size) + coming, low + line);
  const bool about_to_fill = !filesystem.available.covers(line + line + coming);
  const auto was_stopped = [&](const Contender& each) { return !each.let_go || is_let_go(each.key); };  // Not exempt.
  const bool stops_a_job = braking_.short_of_room && std::ranges::any_of(squeeze_.contenders, was_stopped);
  return Room{wanted, low, about_to_fill ? low : Space{}, stops_a_job ? line + line + coming : Space{}};
}

bool DiskBrake::needs_ballast() const {
  const auto runs = [&](const Contender& contender) { return !braking_.paused.contains(contender.key); };
  const Space brink{squeeze_.line.bytes.scaled(0.5), squeeze_.line.inodes / 2};
  return !braking_.let_go.empty() || (!filesystem.available.covers(brink) &&
                                      (squeeze_.foreseen > Bytes{} || std::ranges::any_of(squeeze_.contenders, runs)));
}

std::string DiskBrake::cause() const {
  if (filesystem.available.inodes < squeeze_.line.inodes) return "inodes";
  return filesystem.available.bytes < squeeze_.line.bytes ? "bytes" : "foreseen";
}

std::string DiskBrake::why_short() const {
  const Space coming = squeeze_.needed() - squeeze_.line;
  if (cause() == "inodes")
    return fmt::format("{} had {} left", filesystem.mount.native(), counted(filesystem.available.inodes, "inode"));
  return fmt::format(
      "{} had {} left{}", filesystem.mount.native(), to_string(filesystem.available.bytes),
      coming.empty() ? "" : fmt::format(", and exports and pulls may write {}", to_string(coming.bytes)));
}

std::string DiskBrake::why_let_go() const {
  const std::string why = over_limit_
                              ? fmt::format("no room came within {} (brake.limit)", to_string(config_.brake.limit))
                          : is_contested() ? "there is no room for all who write, and it is nearest to its end"
                                           : "nothing more may be pruned";
  return fmt::format("{} has {} left, and {}{}", filesystem.mount.native(), to_string(filesystem.available.bytes), why,
                     obstacles_);
}

}  // namespace headroom
