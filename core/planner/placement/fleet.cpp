#include "core/planner/placement/fleet.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "core/planner/placement/prometheus.h"

namespace headroom {
namespace {

constexpr const char* kCurrent =
    "{__name__=~'headroom_(runner_.*|filesystem_.*|healthy|dry_run|sources|jobs|project_bytes|memory_bytes|cpus|gpus)'"
    "}";
/// Prometheus drops a target's series from the present as soon as a scrape fails, so the stale hosts are those that
/// only this finds.
constexpr const char* kEverSeen = "last_over_time(headroom_healthy[1d])";

/// The series of one instance.
class Metrics {
 public:
  void add(const Series& series) { by_name_[series.label("__name__")].push_back(series); }

  std::vector<Series> all(const std::string& name) const {
    const auto found = by_name_.find("headroom_" + name);
    return found != by_name_.end() ? found->second : std::vector<Series>{};
  }

  std::vector<std::string> labels(const std::string& name, const std::string& label) const {
    std::set<std::string> values;
    for (const Series& series : all(name)) values.insert(series.label(label));
    return {values.begin(), values.end()};
  }

  std::optional<std::uint64_t> count(const std::string& name, const std::string& label = {},
                                     const std::string& value = {}) const {
    for (const Series& series : all(name)) {
      const bool sane = series.value >= 0 && series.value <= static_cast<double>(kUnlimited);
      if (sane && series.label(label) == value) return static_cast<std::uint64_t>(series.value);
    }
    return std::nullopt;
  }

  /// No inodes stand for no limit.
  Space space(const std::string& figure, const std::string& mount) const {
    return {Bytes{count("filesystem_" + figure + "_bytes", "mountpoint", mount).value_or(0)},
            count("filesystem_" + figure + "_inodes", "mountpoint", mount).value_or(0)};
  }

 private:
  std::map<std::string, std::vector<Series>> by_name_;
};

/// Those that hold an engine, else all that are watched.
std::vector<std::string> build_mounts(const Metrics& metrics) {
  for (const char* role : {"engine", "source"}) {
    std::vector<std::string> mounts;
    for (const Series& series : metrics.all("filesystem_info")) {
      if (series.label("holds") == role) mounts.push_back(series.label("mountpoint"));
    }
    if (!mounts.empty()) return mounts;
  }
  return metrics.labels("filesystem_info", "mountpoint");
}

Space read_room(const Metrics& metrics, FleetHost& host) {
  Space least{Bytes{kUnlimited}, kUnlimited};
  for (const std::string& mount : build_mounts(metrics)) {
    const Space available = metrics.space("available", mount);
    const Space reclaimable = metrics.count("dry_run") == 1U ? Space{} : metrics.space("reclaimable", mount);
    const Space reserved = metrics.space("reserved", mount);
    const Space room = available + reclaimable - reserved;
    if (metrics.space("size", mount).inodes > 0) least.inodes = std::min(least.inodes, room.inodes);
    if (room.bytes >= least.bytes) continue;
    least.bytes = room.bytes;
    std::tie(host.available, host.reclaimable, host.reserved) =
        std::tuple{available.bytes, reclaimable.bytes, reserved.bytes};
  }
  return least;
}

FleetHost host_of(const std::string& instance, const Metrics& metrics) try {
  const std::optional<std::uint64_t> healthy = metrics.count("healthy");
  const std::vector<Series> info = metrics.all("runner_info");
  if (!healthy) return {instance, "it is stale: Prometheus no longer reaches its agent"};
  if (healthy == 0U || info.empty() || build_mounts(metrics).empty()) {
    return {instance, "its agent is starting or unhealthy; /healthz says which"};
  }
  const auto is_unreadable_engine = [](const Series& sources) {
    return sources.value > 0 && sources.label("state") == "unreadable" && sources.label("kind") != "directory" &&
           sources.label("kind") != "layout" && sources.label("kind") != "cache";
  };
  if (info.front().label("engine").empty() && std::ranges::any_of(metrics.all("sources"), is_unreadable_engine)) {
    return {instance, "its engine does not answer"};
  }
  FleetHost host{.instance = instance, .jobs = metrics.count("jobs", "state", "running").value_or(0)};
  const std::string engine = info.front().label("engine");
  Runner& runner = host.runner;
  runner = Runner::empty(info.front().label("host"), engine.empty() ? EngineKind::containerd : parse_engine(engine),
                         read_room(metrics, host));
  runner.labels = metrics.labels("runner_label_info", "label");
  runner.platform = Platform::parse(info.front().label("platform"));
  runner.emulates = parse_platforms(join(metrics.labels("runner_emulator_info", "platform"), ","));
  runner.memory = Bytes{metrics.count("memory_bytes").value_or(0)};
  for (const Series& cpus : metrics.all("cpus")) runner.cpus = cpus.value;
  runner.gpus = metrics.count("gpus").value_or(0);
  for (const std::string& project : metrics.labels("project_bytes", "project"))
    host.projects[project] = Bytes{metrics.count("project_bytes", "project", project).value_or(0)};
  return host;
} catch (const Error& error) {
  return {instance, fmt::format("its metrics cannot be read: {}", error.what())};
}

/// By how many copies of a layer they keep, at their peak.
EngineKind hungrier(EngineKind a, EngineKind b) {
  constexpr std::array kOrder{EngineKind::classic, EngineKind::buildkit, EngineKind::containerd, EngineKind::podman};
  return std::ranges::find(kOrder, a) > std::ranges::find(kOrder, b) ? a : b;
}

/// GitHub takes labels in any letter case.
std::set<std::string> selectors_of(const Runner& runner) {
  std::set<std::string> labels;
  for (const std::string& label : runner.labels) labels.insert(to_lower(label));
  return labels;
}

void lower_to(const Runner& other, Runner& worst) {
  Space& room = worst.disks.front().available;
  room -= room - other.disks.front().available;
  worst.use_empty_builder(hungrier(worst.builder.kind, other.builder.kind));
  std::erase_if(worst.emulates, [&](const Platform& platform) { return !other.can_run(platform); });
  worst.memory = std::min(worst.memory, other.memory);
  worst.cpus = std::min(worst.cpus, other.cpus);
  worst.gpus = std::min(worst.gpus, other.gpus);
  ++worst.count;
}

}  // namespace

bool is_url(std::string_view text) {
  return to_lower(text).starts_with("http://") || to_lower(text).starts_with("https://");
}

std::vector<FleetHost> read_fleet(const std::string& url) {
  if (!is_url(url)) {
    throw Error{ErrorKind::usage, "a Prometheus server is named by its URL", Hint{"start it with http:// or https://"}};
  }
  std::map<std::string, Metrics> instances;
  for (const Series& series : query_prometheus(url, kEverSeen)) instances[series.label("instance")];
  for (const Series& series : query_prometheus(url, kCurrent)) instances[series.label("instance")].add(series);
  std::vector<FleetHost> fleet;
  fleet.reserve(instances.size());
  for (const auto& [instance, metrics] : instances) fleet.push_back(host_of(instance, metrics));
  return fleet;
}

std::vector<Runner> pool_of(const std::vector<FleetHost>& fleet, std::vector<std::string>& warnings) {
  std::map<std::set<std::string>, Runner> by_labels;
  for (const FleetHost& host : fleet) {
    if (host.left_out) warnings.push_back(fmt::format("{} is left out: {}", host.instance, *host.left_out));
    if (!host.left_out) by_labels.try_emplace(selectors_of(host.runner), host.runner);
  }
  std::vector<Runner> pool;
  for (auto& [labels, worst] : by_labels) {
    worst.name = join(worst.labels, ",");
    worst.count = 0;
    std::optional<std::string> stranger;
    for (const FleetHost& host : fleet) {
      if (host.left_out || !std::ranges::includes(selectors_of(host.runner), labels)) continue;
      if (!host.runner.runs_natively(worst.platform)) stranger = host.instance;
      lower_to(host.runner, worst);
    }
    if (!stranger) {
      pool.push_back(worst);
      continue;
    }
    warnings.push_back(
        fmt::format("the labels {} are left out: they select a {} host, and also {}, which is none; "
                    "add the platform to agent.labels",
                    worst.name, to_string(worst.platform), *stranger));
  }
  if (!pool.empty()) return pool;
  throw Error{ErrorKind::failed,
              "Prometheus knows no host to plan for" + (warnings.empty() ? "" : ": " + join(warnings, "; ")),
              Hint{"have it scrape each agent's /metrics; headroom status --fleet lists what it knows"}};
}

}  // namespace headroom
