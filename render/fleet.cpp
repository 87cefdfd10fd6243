#include "render/fleet.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "render/table.h"
#include "render/terminal.h"

namespace headroom {

namespace {

constexpr std::size_t kProjectsShown = 20;

struct FleetProject {
  std::string name;
  Bytes bytes;
  std::size_t hosts = 0;
};

/// Largest first.
std::vector<FleetProject> projects_of(std::span<const FleetHost> fleet) {
  std::map<std::string, FleetProject> sums;
  for (const FleetHost& host : fleet) {
    for (const auto& [name, bytes] : host.projects) sums[name] = {name, sums[name].bytes + bytes, sums[name].hosts + 1};
  }
  std::vector<FleetProject> projects;
  projects.reserve(sums.size());
  for (auto& [name, sum] : sums) projects.push_back(std::move(sum));
  std::ranges::stable_sort(projects, std::greater{}, &FleetProject::bytes);
  return projects;
}

std::string projects_text(const std::vector<FleetHost>& fleet) {
  std::vector<FleetProject> projects = projects_of(fleet);
  projects.resize(std::min(projects.size(), kProjectsShown));
  Table table{{{"BYTES", Table::Align::right}, {"HOSTS", Table::Align::right}, {"PROJECT"}}};
  for (const FleetProject& project : projects)
    table.add({to_string(project.bytes), std::to_string(project.hosts), project.name});
  return table.empty() ? "" : "\n" + table.text();
}

Json projects_json(std::span<const FleetHost> fleet) {
  return Json::array(projects_of(fleet), [](const FleetProject& project) {
    return Json::object({{"name", project.name}, {"bytes", project.bytes}});
  });
}

}  // namespace

std::string fleet_text(const std::vector<FleetHost>& fleet) {
  if (fleet.empty()) return "Prometheus knows no agent.\n";
  using enum Table::Align;
  Table table{{{"INSTANCE"},
               {"HOST"},
               {"PLATFORM"},
               {"AVAILABLE", right},
               {"RECLAIMABLE", right},
               {"RESERVED", right},
               {"ROOM", right},
               {"JOBS", right},
               {"LABELS"}}};
  std::string left_out;
  for (const FleetHost& host : fleet) {
    if (host.left_out) {
      left_out +=
          paint(Colour::yellow, printable(fmt::format("{} is left out: {}", host.instance, *host.left_out))) + "\n";
      continue;
    }
    table.add({host.instance, host.runner.name, to_string(host.runner.platform), to_string(host.available),
               to_string(host.reclaimable), to_string(host.reserved),
               to_string(host.runner.disks.front().available.bytes), std::to_string(host.jobs),
               join(host.runner.labels, ",")});
  }
  return (table.empty() ? "" : table.text()) + left_out + projects_text(fleet);
}

std::string fleet_json(const std::vector<FleetHost>& fleet) {
  const auto host_json = [](const FleetHost& host) {
    if (host.left_out) return Json::object({{"instance", host.instance}, {"left_out", host.left_out}});
    const Runner& runner = host.runner;
    return Json::object({{"instance", host.instance},
                         {"left_out", Json{}},
                         {"host", runner.name},
                         {"labels", runner.labels},
                         {"platform", to_string(runner.platform)},
                         {"emulated", Json::array(runner.emulates, [](const Platform& one) { return to_string(one); })},
                         {"engine", engine_name(runner.builder.kind)},
                         {"available", host.available},
                         {"reclaimable", host.reclaimable},
                         {"reserved", host.reserved},
                         {"room", runner.disks.front().available.bytes},
                         {"jobs", host.jobs},
                         {"projects", projects_json({&host, 1})}});
  };
  return json_output({{"hosts", Json::array(fleet, host_json)}, {"projects", projects_json(fleet)}});
}

}  // namespace headroom
