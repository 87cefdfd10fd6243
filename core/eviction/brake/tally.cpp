#include "core/eviction/brake/tally.h"

#include <algorithm>

namespace headroom {
namespace {

/// So many bytes of `whole`, with their part of its inodes.
Space part_of(Space whole, Bytes bytes) {
  if (bytes >= whole.bytes) return {bytes, whole.inodes};
  return {bytes, Bytes{whole.inodes}.scaled(bytes.real() / whole.bytes.real()).count};
}

void shrink(Space& level, Bytes bytes) { level -= part_of(level, bytes); }

}  // namespace

void Tally::count(const Census& census, const std::vector<Change>& changes, const std::vector<Lease>& leases,
                  Duration now) {
  // A step that has ended has its last writes in this census, and a new one its first.
  std::map<std::string, RunningBuild*> steps;
  for (RunningBuild& build : builds_.all()) steps[build.step] = &build;
  builds_.follow(census, now);
  for (RunningBuild& build : builds_.all()) steps[build.step] = &build;

  for (const Change& change : changes) {
    Disk& disk = disks_[change.disk];
    std::erase_if(disk.writers, [&](const auto& entry) { return !census.writers.contains(entry.first); });
    const Space rise = change.after - change.before;
    const Bytes fall = change.before.bytes - change.after.bytes;
    // Writing over a file takes no room, so the counters are believed only as far as the disk has grown.
    const bool hidden = change.pruned || fall > Bytes{};
    Bytes room = rise.bytes + disk.spare;
    Bytes dropped;
    const auto gain_of = [&](Written written) {
      room += written.dropped;
      dropped += written.dropped;
      const Bytes bytes = hidden ? written.bytes : std::min(written.bytes, room);
      room -= bytes;
      return part_of(rise, bytes);
    };

    std::vector<std::pair<Space*, Bytes>> deletions;
    Bytes by_pods;
    for (const auto& [key, writer] : census.writers) {
      if (!writer.disks.contains(change.disk)) continue;
      const Space gain = gain_of(writer.written);
      disk.writers[key] = disk.writers[key] + gain.bytes - writer.written.dropped;
      Space& level = steps.contains(key) ? steps[key]->made : disk.levels[writer.job];
      level += gain;
      if (writer.kind == Writer::Kind::pod) by_pods += gain.bytes;
      deletions.emplace_back(&level, writer.written.dropped);
    }
    const Space by_engines = change.has_engine ? gain_of(census.by_engines) : Space{};
    disk.by_engines = by_engines.bytes;
    count_engines(census, change.disk, by_engines);
    disk.spare = std::min(room, rise.bytes);

    // A file may have come and gone since the last census, so peaks are taken before deletions.
    sum_up(change.disk, leases);
    for (const auto& [level, bytes] : deletions) shrink(*level, bytes);
    for (const auto& [key, writer] : census.writers) {
      if (writer.kind == Writer::Kind::pod && writer.processes.empty()) disk.left_by_pods += disk.writers[key];
    }
    // A disk that falls while pods write to it has lost that much more.
    if (!change.pruned) take_off(change.disk, (fall > Bytes{} ? fall + by_pods : fall) - dropped);
  }
}

/// Where several may have asked for them, an engine's writes are left to the scans, which know whose an image is.
void Tally::count_engines(const Census& census, const std::string& id, Space gain) {
  std::vector<RunningBuild*> exports;
  for (RunningBuild& build : builds_.all()) {
    if (build.disk == id && build.step.empty() && build.owed() > Bytes{}) exports.push_back(&build);
  }
  for (std::size_t left = exports.size(); left > 0; --left) {
    RunningBuild& build = *exports[left - 1];
    const Space share = part_of(gain, std::min(build.owed(), Bytes{gain.bytes.count / left}));
    build.exported += share;
    gain -= share;
  }
  std::set<Party> parties = census.building;
  parties.insert(census.fetching.begin(), census.fetching.end());
  if (parties.size() == 1) disks_[id].levels[*parties.begin()] += gain;
}

/// The kernel does not say who deleted data that had reached the disk. A build whose step has failed is likeliest,
/// or a pod that has ended.
void Tally::take_off(const std::string& id, Bytes deleted) {
  const Bytes of_pods = std::min(deleted, disks_[id].left_by_pods);
  disks_[id].left_by_pods -= of_pods;
  deleted -= of_pods;
  std::vector<Space*> levels;
  for (RunningBuild& build : builds_.all()) {
    if (build.disk != id) continue;
    const Bytes its_own = build.step.empty() && build.made.bytes <= deleted + mib(1) ? build.made.bytes : Bytes{};
    shrink(build.made, its_own);
    deleted -= its_own;
    if (!build.step.empty()) levels.push_back(&build.made);
  }
  for (auto& [party, level] : disks_[id].levels) levels.push_back(&level);
  Bytes all;
  for (const Space* level : levels) all += level->bytes;
  for (Space* level : all > Bytes{} ? levels : std::vector<Space*>{})
    shrink(*level, deleted.scaled(level->bytes.real() / all.real()));
}

void Tally::sum_up(const std::string& id, const std::vector<Lease>& leases) {
  Disk& disk = disks_[id];
  for (const Lease& lease : leases) parents_[lease.id] = lease.parent;
  const auto is_open = [&](Party party) { return std::ranges::count(leases, party, &Lease::id) > 0; };
  for (auto level = disk.levels.begin(); level != disk.levels.end();) {
    if (is_open(level->first) || level->first == 0) {
      ++level;
      continue;
    }
    if (const auto parent = parents_.find(level->first); parent != parents_.end())
      disk.levels[parent->second] += level->second;
    level = disk.levels.erase(level);
  }
  disk.levels[0] = {};
  std::erase_if(disk.jobs, [&](const auto& entry) { return !is_open(entry.first); });
  constexpr std::size_t kParentsKept = 1000;
  while (parents_.size() > kParentsKept) parents_.erase(parents_.begin());

  for (RunningBuild& build : builds_.all()) {
    if (build.disk == id) build.peak = larger_of(build.peak, build.made + build.exported);
  }
  for (const Lease& lease : leases) {
    const auto is_its = [&](Party party) {
      return party == lease.id || (parents_.contains(party) && parents_[party] == lease.id);
    };
    Space outside;
    for (const auto& [party, level] : disk.levels) outside += is_its(party) ? level : Space{};
    Figures& job = disk.jobs[lease.id];
    job.level = outside;
    for (const RunningBuild& build : builds_.all()) {
      if (build.disk != id || !is_its(build.party())) continue;
      job.level += build.made + build.exported;
      job.peak = larger_of(job.peak, outside + build.peak);  // It may only now have turned out to be the job's.
    }
    job.peak = larger_of(job.peak, job.level);
  }
  for (const RunningBuild& build : builds_.all()) {
    if (build.disk == id && build.over) disk.levels[build.party()] += build.made + build.exported;
  }
}

Tally::Figures Tally::of_job(std::int64_t lease, const std::string& disk) const {
  const auto found = disks_.find(disk);
  return found != disks_.end() && found->second.jobs.contains(lease) ? found->second.jobs.at(lease) : Figures{};
}

Bytes Tally::level_of(const std::string& key, const Writer& writer, const std::string& disk) {
  const RunningBuild* build = builds_.of_step(key);
  const Bytes own = build != nullptr ? build->made.bytes : disks_[disk].writers[key];
  return std::max(own, of_job(build != nullptr ? build->party() : writer.job, disk).level.bytes);
}

}  // namespace headroom
