#include "render/expand.h"

#include <fmt/core.h>

#include <array>

#include "base/text.h"
#include "render/table.h"

namespace headroom {
namespace {

using Outcome = ExpandReport::Outcome;

std::vector<std::string> roots_of(const ExpandPlan& plan) { return {plan.roots.begin(), plan.roots.end()}; }

std::string heading(const ExpandReport& report) {
  const std::string roots = join(roots_of(report.plan), ", ");
  const auto tense = [&](const char* would, const char* did) { return report.dry_run ? would : did; };
  switch (report.outcome) {
    case Outcome::expanded:
      return fmt::format("{} {} ({}) to {}", tense("would move", "moved"), roots, to_string(report.plan.to_copy),
                         report.plan.method == ExpandPlan::Method::join ? "one compressed filesystem" : "another disk");
    case Outcome::grown:
      return fmt::format("{} the pool of {}", tense("would grow", "grew"), roots);
    case Outcome::attached:
      return fmt::format("attached the pool of {}", roots);
    case Outcome::undone:
      return fmt::format("{} {} back, and {} the pool", tense("would move", "moved"), roots,
                         tense("remove", "removed"));
    case Outcome::nothing:
      break;
  }
  return roots.empty() ? "nothing is expanded" : fmt::format("the pool of {} has all the room that it may take", roots);
}

}  // namespace

std::string expand_text(const ExpandReport& report) {
  const ExpandPlan& plan = report.plan;
  std::string text = printable(heading(report)) + "\n";
  if (plan.roots.empty() || report.outcome == Outcome::attached || report.outcome == Outcome::undone) return text;
  Table parts{{{"", Table::Align::right}, {}}, "  "};
  for (const ExpandPlan::Part& part : plan.parts) parts.add({to_string(part.size), "on " + part.disk.native()});
  const std::string before = report.outcome == Outcome::nothing ? "" : ", from " + to_string(plan.room_before);
  return fmt::format("{}{}room for the engines: {}{}{}{}\n", text, parts.text(), report.measured ? "" : "about ",
                     to_string(report.measured.value_or(plan.room)),
                     plan.method == ExpandPlan::Method::join ? " before compression" : "", before);
}

std::string expand_json(const ExpandReport& report) {
  constexpr std::array kOutcomes{"nothing", "expanded", "grown", "attached", "undone"};
  const ExpandPlan& plan = report.plan;
  const auto part_json = [](const ExpandPlan::Part& part) {
    return Json::object({{"disk", part.disk.native()}, {"bytes", part.size}});
  };
  return json_output({{"outcome", kOutcomes.at(static_cast<std::size_t>(report.outcome))},
                      {"dry_run", report.dry_run},
                      {"method", plan.roots.empty()                        ? Json{}
                                 : plan.method == ExpandPlan::Method::join ? "join"
                                                                           : "move"},
                      {"roots", roots_of(plan)},
                      {"parts", Json::array(plan.parts, part_json)},
                      {"copied_bytes", plan.to_copy},
                      {"room_before", plan.room_before},
                      {"room_planned", plan.room},
                      {"room", report.measured},
                      {"warnings", report.warnings}});
}

Json spare_room_json(const std::optional<SpareRoom>& spare) {
  if (!spare) return {};
  const auto disk_json = [](const LocalDisk& disk) {
    return Json::object({{"mount", disk.folder.native()}, {"available", disk.available}});
  };
  return Json::object({{"disks", Json::array(spare->disks, disk_json)},
                       {"room_before", spare->room_before},
                       {"room_planned", spare->room}});
}

}  // namespace headroom
