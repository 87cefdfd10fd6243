#include "core/eviction/replay/replay.h"

namespace headroom {

ReplayOutcome replay(const Trace& trace, Bytes disk_size, const Config& config, const Cleaner& cleaner) {
  const CleaningRules rules{config.watermarks.low_of({disk_size}).bytes, config.watermarks.high_of({disk_size}).bytes,
                            config.min_age};
  SimulatedDisk disk{trace, disk_size};
  std::size_t not_fitted = 0;
  for (const Trace::Job& job : trace.jobs) {
    disk.start(job);
    if (disk.short_of() > Bytes{}) cleaner.make_room(disk, rules);
    if (disk.short_of() > Bytes{}) ++not_fitted;
    remove_oldest(disk, {});
    disk.finish();
    remove_oldest(disk, {});  // What is left of a job that is larger than the disk.
    cleaner.tidy(disk, rules);
  }
  return {cleaner.name, disk.first_time(), disk.again(), not_fitted};
}

Comparison compare_policies(const Trace& trace, Bytes disk_size, const Config& config) {
  Comparison comparison{disk_size};
  for (const Cleaner& cleaner : {headroom_cleaner(), lru_cleaner(), prune_all_cleaner()}) {
    comparison.outcomes.push_back(replay(trace, disk_size, config, cleaner));
  }
  return comparison;
}

Bytes room_for_items(const Inventory& inventory) {
  Bytes room;
  for (const Inventory::FilesystemFacts& filesystem : inventory.filesystems) {
    if (filesystem.watched) room += filesystem.available.bytes;
  }
  const Usage usage{inventory};
  for (const Usage::Chunk& chunk : usage.chunks()) room += chunk.size.bytes;
  return room;
}

}  // namespace headroom
