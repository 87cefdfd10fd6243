#include "core/eviction/brake/paused_writers.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "core/eviction/brake/sandboxes.h"

namespace headroom {

std::optional<std::string> PausedWriters::pause_for(const DiskBrake& disk, const Census& census, Builds& builds,
                                                    Duration now) {
  // One that must go on without room is stopped for a moment too, so that it has a record which says why.
  std::set<std::string> keys = disk.braking().paused;
  keys.insert({disk.braking().forgive, disk.braking().let_go});
  keys.erase("");
  std::optional<std::string> trouble;
  for (const std::string& key : keys) {
    const Writer& writer = census.writers.at(key);
    try {
      pauser_.pause(key, writer.processes);
    } catch (const Error& error) {
      trouble = error.describe();
    }
    if (holds(key) || !pauser_.holds(key)) continue;
    const Pause record{.kind = to_string(writer.kind),
                       .name = writer.name,
                       .mount = disk.filesystem.mount,
                       .since = wall_time(),
                       .reason = disk.why_short(),
                       .job = writer.job,
                       .cause = disk.cause()};
    held_[key] = {disk.filesystem.id, now, record};
    if (const RunningBuild* build = builds.of_step(key)) builds_[record.since] = build->id;
    tell(writer, "this step is paused while room is made: " + record.reason);
    log::info("paused {} {}: {}", record.kind, record.name, record.reason);
  }
  return trouble;
}

void PausedWriters::resume_for(const DiskBrake& disk, bool all, const Census& census, Duration now) {
  for (const auto& [key, since] : on(disk.filesystem.id)) {
    if (all || !disk.braking().paused.contains(key)) resume(key, &disk, census, now);
  }
}

void PausedWriters::drop_lapsed(const Census& census, const std::map<std::string, DiskBrake>& disks, Duration now) {
  for (const auto& [key, held] : std::map{held_}) {
    const auto writer = census.writers.find(key);
    const bool gone = writer == census.writers.end() || writer->second.processes.empty();
    if (gone || !pauser_.holds(key) || !disks.contains(held.disk)) resume(key, nullptr, census, now);
  }
}

void PausedWriters::resume(const std::string& key, const DiskBrake* disk, const Census& census, Duration now) {
  const Held held = std::move(held_.extract(key).mapped());
  Pause record = held.record;
  record.length = now - held.since;
  record.ended = true;
  const auto writer = census.writers.find(key);
  if (disk != nullptr && (disk->is_let_go(key) || disk->braking().forgive == key)) {
    std::tie(record.let_go, record.collided) = std::pair{disk->why_let_go(), disk->is_contested()};
  } else if (disk != nullptr && disk->braking().short_of_room && writer != census.writers.end()) {
    record.let_go = writer->second.must_run;
  }
  const bool without_room = !record.let_go.empty();
  if (const auto earlier = std::ranges::find(records_, record.since, &Pause::since); earlier != records_.end())
    record.job = earlier->job;
  keep_pause(record, records_);
  const std::string text = fmt::format("goes on after {:.1f} s{}", to_seconds(record.length),
                                       without_room ? ", and may run out of room: " + record.let_go : "");
  // Before it runs, as it may die at once.
  if (writer != census.writers.end()) tell(writer->second, "this step " + text);
  pauser_.resume(key);
  log::write(without_room ? log::Level::warning : log::Level::info,
             fmt::format("{} {} {}", record.kind, record.name, text));
}

void PausedWriters::keep_records(const Builds& builds, Duration now) {
  for (auto& [key, held] : held_) {
    // In whole seconds, as each change is a write to the ledger.
    held.record.length = std::chrono::floor<std::chrono::seconds>(now - held.since);
    keep_pause(held.record, records_);
  }
  const std::list<RunningBuild>& all = builds.all();
  std::erase_if(builds_,
                [&](const auto& entry) { return std::ranges::count(all, entry.second, &RunningBuild::id) == 0; });
  for (Pause& pause : records_) {
    if (const auto paused = builds_.find(pause.since); paused != builds_.end())
      pause.job = std::max<Party>(std::ranges::find(all, paused->second, &RunningBuild::id)->party(), 0);
  }
}

std::map<std::string, Duration> PausedWriters::on(const std::string& disk) const {
  std::map<std::string, Duration> paused;
  for (const auto& [key, held] : held_) {
    if (held.disk == disk) paused[key] = held.since;
  }
  return paused;
}

}  // namespace headroom
