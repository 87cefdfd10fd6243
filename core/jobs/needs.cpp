#include "core/jobs/needs.h"

#include <algorithm>

#include "core/inventory/usage.h"

namespace headroom {
namespace {

/// A job is expected to need the most that it took in its last runs, and some more: far more after a run that a
/// full disk cut short.
constexpr int kRunsConsidered = 10;
constexpr double kMargin = 1.15;
constexpr double kMarginAfterFullDisk = 1.5;

constexpr const char* kUsableRoomNote = "usable room";
constexpr int kHostsJobsConsidered = 50;
/// With nothing known, two jobs start together. The share falls as other jobs show what is usual.
constexpr double kFirstGuess = 0.4;

/// An earlier run may have known the filesystem by another of its mounts.
void raise_to(const std::vector<Lease>& runs, const Filesystem& filesystem, Space& need) {
  const MountTable mounts = MountTable::own();
  for (const Lease& run : runs) {
    for (const JobDisk& disk : run.disks) {
      const Mount known = mounts.holding(disk.mount);
      if (disk.mount == filesystem.mount || (known.point == disk.mount && known.device == filesystem.id))
        need = larger_of(need, with_margin(disk));
    }
  }
}

}  // namespace

Space with_margin(const JobDisk& disk) {
  const double margin = disk.filled ? kMarginAfterFullDisk : kMargin;
  return {disk.peak.bytes.scaled(margin), Bytes{disk.peak.inodes}.scaled(margin).count};
}

std::vector<Lease> earlier_runs(Ledger& ledger, const std::string& job, uid_t user) {
  if (job.empty()) return {};
  std::vector<Lease> runs = ledger.past_jobs(job, {}, kRunsConsidered);
  const auto is_anothers = [&](const Lease& run) { return run.user != user; };
  if (std::ranges::none_of(runs, is_anothers)) return runs;
  runs = ledger.past_jobs(job, {});
  std::erase_if(runs, is_anothers);
  runs.resize(std::min<std::size_t>(runs.size(), kRunsConsidered));
  return runs;
}

std::vector<JobDisk> expected_disks(const std::vector<Lease>& runs, const Config& config,
                                    const std::vector<Path>& places) {
  Filesystems filesystems;
  for (const Path& place : places) filesystems.add(place);
  std::vector<JobDisk> disks;
  for (const Filesystem& filesystem : filesystems.all()) {
    JobDisk& disk = disks.emplace_back(JobDisk{filesystem.mount});
    if (runs.empty()) disk.need.bytes = config.jobs.need.value_or(Amount{}).of(filesystem.size.bytes);
    raise_to(runs, filesystem, disk.need);
  }
  return disks;
}

void note_usable_room(Ledger& ledger, const Inventory& inventory, const Holds& holds) {
  const Usage usage{inventory};
  const auto may_go = [&](std::size_t item) { return !holds[item] || holds[item]->kind >= Hold::Kind::leased; };
  Json::Members rooms;
  for (std::size_t i = 0; i < inventory.filesystems.size(); ++i) {
    const Inventory::FilesystemFacts& filesystem = inventory.filesystems[i];
    if (filesystem.engine_roots.empty()) continue;
    Bytes room = filesystem.available.bytes;
    for (const Usage::Chunk& chunk : usage.chunks()) {
      if (chunk.filesystem == i && !chunk.held && std::ranges::all_of(chunk.holders, may_go)) room += chunk.size.bytes;
    }
    // In coarse steps, as each change is a write to the ledger.
    const std::uint64_t step = filesystem.size.bytes.count / 50 + 1;
    rooms.emplace_back(filesystem.mount, Bytes{room.count / step * step});
  }
  if (!rooms.empty()) ledger.set_note(kUsableRoomNote, Json::object(rooms).dump());
}

void guess_need(Ledger& ledger, Lease& lease) {
  const Json usable = Json::parse(ledger.note(kUsableRoomNote).value_or("{}"), "a note in the ledger");
  const std::vector<Lease> others = ledger.past_jobs({}, {}, kHostsJobsConsidered);
  lease.guessed = true;
  for (JobDisk& disk : lease.disks) {
    std::vector<Bytes> peaks;
    for (const Lease& other : others) {
      const auto same = std::ranges::find(other.disks, disk.mount, &JobDisk::mount);
      if (same != other.disks.end()) peaks.push_back(with_margin(*same).bytes);
    }
    std::ranges::sort(peaks, std::greater{});
    const Bytes by_disk =
        usable[disk.mount.native()].bytes().scaled(kFirstGuess / (1 + static_cast<double>(peaks.size()) / 4));
    disk.need = {std::max(peaks.empty() ? Bytes{} : peaks[peaks.size() / 10], by_disk)};
  }
}

}  // namespace headroom
