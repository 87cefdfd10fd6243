#include "render/metrics.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "base/version.h"
#include "core/planner/sizes/runner.h"
#include "render/projects.h"

namespace headroom {
namespace {

using Labels = std::vector<std::pair<std::string_view, std::string>>;
using Disk = Overview::Disk;

class Exposition {
 public:
  /// Starts a metric. By the convention, those that end in _total are the counters.
  Exposition& metric(std::string_view name, std::string_view help) {
    name_ = fmt::format("headroom_{}", name);
    text_ +=
        fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, name.ends_with("_total") ? "counter" : "gauge");
    return *this;
  }

  template <typename Number>
  Exposition& add(Number value, const Labels& labels = {}) {
    std::vector<std::string> pairs;
    for (const auto& [name, text] : labels) pairs.push_back(fmt::format("{}=\"{}\"", name, escaped(text)));
    text_ += fmt::format("{}{} {}\n", name_, pairs.empty() ? "" : "{" + join(pairs, ",") + "}", value);
    return *this;
  }

  const std::string& text() const { return text_; }

 private:
  static std::string escaped(std::string_view value) {
    std::string text;
    for (const char c : printable(value)) {
      if (c == '\\' || c == '"') text += '\\';
      text += c;
    }
    return text;
  }

  std::string name_;
  std::string text_;
};

void add_runner(const Overview& overview, Exposition& out) {
  out.metric("runner_info", "The host, its platform, and the kind of its engine.")
      .add(1, {{"host", overview.host},
               {"platform", to_string(Platform::native())},
               {"engine", std::string{overview.engine ? engine_name(*overview.engine) : ""}}});
  out.metric("runner_label_info", "A label by which the CI system selects this host.");
  for (const std::string& label : overview.labels) out.add(1, {{"label", label}});
  out.metric("runner_emulator_info", "A platform that runs under an emulator.");
  for (const Platform& platform : overview.resources.emulated) out.add(1, {{"platform", to_string(platform)}});
  out.metric("memory_bytes", "The host's memory.").add(overview.resources.memory.count);
  out.metric("cpus", "The host's CPUs.").add(overview.resources.cpus);
  out.metric("gpus", "The host's GPUs.").add(overview.resources.gpus.size());
}

void add_disks(const std::vector<Disk>& disks, Exposition& out) {
  out.metric("filesystem_info", "A filesystem, and whether it holds an engine, another source, or only the state.");
  for (const Disk& disk : disks) {
    const Inventory::FilesystemFacts& filesystem = disk.filesystem;
    const char* holds = !filesystem.engine_roots.empty() ? "engine" : filesystem.watched ? "source" : "state";
    out.add(1, {{"mountpoint", filesystem.mount}, {"fstype", filesystem.type}, {"holds", holds}});
  }
  const auto add_space = [&](std::string_view name, std::string_view help, const auto& figure) {
    out.metric(fmt::format("filesystem_{}_bytes", name), fmt::format("Bytes {}.", help));
    for (const Disk& disk : disks) out.add(figure(disk).bytes.count, {{"mountpoint", disk.filesystem.mount}});
    out.metric(fmt::format("filesystem_{}_inodes", name), fmt::format("Inodes {}.", help));
    for (const Disk& disk : disks) out.add(figure(disk).inodes, {{"mountpoint", disk.filesystem.mount}});
  };
  add_space("size", "in all", [](const Disk& disk) { return disk.filesystem.size; });
  add_space("used", "in use", [](const Disk& disk) { return disk.filesystem.used; });
  add_space("available", "available to jobs", [](const Disk& disk) { return disk.filesystem.available; });
  add_space("reclaimable", "that a prune may free", std::mem_fn(&Disk::reclaimable));
  add_space("reserved", "that running jobs may still write", std::mem_fn(&Disk::reserved));
  add_space("low_watermark", "available below which the agent prunes", std::mem_fn(&Disk::low));
  add_space("high_watermark", "available at which a prune stops", std::mem_fn(&Disk::high));

  out.metric("owner_bytes", "Bytes by kind of owner, as if nothing were shared in place.");
  for (const Disk& disk : disks) {
    for (const auto& [kind, bytes] : disk.account.by_kind()) {
      out.add(bytes.count, {{"mountpoint", disk.filesystem.mount}, {"kind", kind}});
    }
  }
  out.metric("shared_bytes", "Bytes saved by shared extents and hard links.");
  for (const Disk& disk : disks) out.add(disk.account.shared.count, {{"mountpoint", disk.filesystem.mount}});
  out.metric("unaccounted_bytes", "Bytes in use that no source explains.");
  for (const Disk& disk : disks) out.add(disk.account.unaccounted, {{"mountpoint", disk.filesystem.mount}});
}

void add_projects(const std::vector<ProjectTiles>& projects, Exposition& out) {
  out.metric("project_bytes",
             "Bytes by project, with what they share divided. The smaller projects are summed up as one.");
  std::map<std::string, Bytes> sums;  // A job may call its project as those sums are called.
  for (const ProjectTiles& each : projects) {
    const std::string& name = each.project.name;
    sums[each.stands_for > 1 ? "(other projects)"
         : name.empty()      ? std::string{kNoProject}
                             : printable(name)] += each.project.bytes;
  }
  for (const auto& [name, bytes] : sums) out.add(bytes.count, {{"project", name}});
}

void add_work(const Overview& overview, Exposition& out) {
  out.metric("last_scan_timestamp_seconds", "When the last scan was made.")
      .add(to_seconds(overview.time.time_since_epoch()));
  std::map<std::string, std::array<int, 2>> sources;
  for (const Inventory::SourceFacts& source : overview.sources)
    ++sources[std::string{source.kind->name}].at(source.problem ? 1 : 0);
  out.metric("sources", "Sources by kind. Nothing is removed from one that is unreadable.");
  for (const auto& [kind, counts] : sources) {
    out.add(counts[0], {{"kind", kind}, {"state", "ok"}}).add(counts[1], {{"kind", kind}, {"state", "unreadable"}});
  }
  const auto jobs = [&](bool running) {
    return std::ranges::count_if(overview.open_jobs,
                                 [&](const Lease& lease) { return lease.parent == 0 && lease.running() == running; });
  };
  out.metric("jobs", "Jobs that have a lease, or wait for one.")
      .add(jobs(true), {{"state", "running"}})
      .add(jobs(false), {{"state", "waiting"}});
  out.metric("removed_items_total", "Items that prunes have removed.");
  for (const auto& [kind, removed] : overview.removed) out.add(removed.items, {{"kind", kind}});
  out.metric("removed_bytes_total", "Bytes that those removals were planned to free.");
  for (const auto& [kind, removed] : overview.removed) out.add(removed.planned.count, {{"kind", kind}});
}

void add_pauses(const Overview& overview, Exposition& out) {
  out.metric("pauses_total", "Times that the brake has paused a writer.");
  const auto sum = [&](const char* kind) {
    return overview.paused.contains(kind) ? overview.paused.at(kind) : Overview::Paused{};
  };
  for (const char* kind : {"step", "container", "job"}) out.add(sum(kind).times, {{"kind", kind}});
  out.metric("paused_seconds_total", "How long those pauses have lasted.");
  for (const char* kind : {"step", "container", "job"}) out.add(to_seconds(sum(kind).length), {{"kind", kind}});
  // Steps of several builds can read the same.
  std::map<Labels, double> paused;
  const TimePoint now = wall_time();
  for (const Pause& pause : overview.pauses) {
    if (pause.lasts_at(now))
      paused.try_emplace(
          {{"kind", pause.kind}, {"name", pause.name}, {"mountpoint", pause.mount}, {"cause", pause.cause}},
          to_seconds(now - pause.since));
  }
  out.metric("writer_paused_seconds", "For each writer that is paused now, how long it has waited for room there.");
  for (const auto& [labels, seconds] : paused) out.add(seconds, labels);
}

void add_cache(const CacheStats& stats, const CacheTraffic& traffic, Exposition& out) {
  out.metric("cache_logical_bytes", "What a plain registry would store for the cache's blobs.")
      .add(stats.logical.count);
  out.metric("cache_stored_bytes", "What the cache takes on disk.").add(stats.stored.count);
  out.metric("cache_pending_blobs", "Blobs that wait for deduplication.").add(stats.pending);
  out.metric("cache_served_bytes_total", "Bytes of blobs that the registry has sent.").add(traffic.served.count);
  out.metric("cache_lookups_total", "Reads from the registry, by whether the cache had the object.");
  for (const auto& [object, lookups] : {std::pair{"manifest", traffic.manifests}, std::pair{"blob", traffic.blobs}}) {
    out.add(lookups.hits, {{"object", object}, {"result", "hit"}});
    out.add(lookups.misses, {{"object", object}, {"result", "miss"}});
  }
}

}  // namespace

std::string metrics_text(const std::optional<Overview>& overview, AgentState agent) {
  Exposition out;
  out.metric("build_info", "The agent's version.").add(1, {{"version", std::string{version()}}});
  out.metric("healthy", "1 if /healthz answers 200.").add(agent.healthy ? 1 : 0);
  out.metric("has_room", "0 once a prune has left a filesystem below its low watermark.").add(agent.has_room ? 1 : 0);
  out.metric("dry_run", "1 if the agent only logs what it would remove.").add(agent.dry_run ? 1 : 0);
  if (!overview) return out.text();
  add_runner(*overview, out);
  add_disks(overview->disks, out);
  add_projects(overview->projects, out);
  add_work(*overview, out);
  add_pauses(*overview, out);
  add_cache(overview->cache.value_or(CacheStats{}), overview->traffic.value_or(CacheTraffic{}), out);
  return out.text();
}

}  // namespace headroom
