#include "render/fleet.h"

#include <fmt/core.h>

#include "base/text.h"
#include "render/table.h"
#include "render/terminal.h"

namespace headroom {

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
  return (table.empty() ? "" : table.text()) + left_out;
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
                         {"jobs", host.jobs}});
  };
  return json_output({{"hosts", Json::array(fleet, host_json)}});
}

}  // namespace headroom
