#include "render/prune.h"

#include <fmt/core.h>

#include "base/text.h"
#include "render/table.h"

namespace headroom {
namespace {

std::string removals_text(const char* heading, const std::vector<RemovalRecord>& removals) {
  if (removals.empty()) return {};
  Table table{{{"", Table::Align::right}, {}, {}, {}}, "  "};
  for (const RemovalRecord& removal : removals) {
    table.add({to_string(removal.planned.bytes), to_string(removal.kind), shortened(removal.name), removal.reason});
  }
  return fmt::format("{} {}:\n{}", heading, counted(removals.size(), "item"), table.text());
}

Json outcome_json(const PruneReport::Outcome& outcome) {
  const auto obstacle_json = [](const Obstacle& obstacle) {
    return Json::object({{"what", obstacle.what},
                         {"bytes", obstacle.size.bytes},
                         {"inodes", obstacle.size.inodes},
                         {"largest", obstacle.largest.empty() ? Json{} : Json{obstacle.largest}}});
  };
  return Json::object({{"mount", outcome.mount.native()},
                       {"wanted", outcome.wanted.bytes},
                       {"inodes_wanted", outcome.wanted.inodes},
                       {"available", outcome.available.bytes},
                       {"inodes_available", outcome.available.inodes},
                       {"missing", outcome.missing.bytes},
                       {"inodes_missing", outcome.missing.inodes},
                       {"held", Json::array(outcome.obstacles, obstacle_json)}});
}

}  // namespace

std::string describe_miss(const PruneReport::Outcome& outcome) {
  std::vector<std::string> lacks;
  if (outcome.missing.bytes > Bytes{}) {
    lacks.push_back(
        fmt::format("{} of the {} wanted", to_string(outcome.missing.bytes), to_string(outcome.wanted.bytes)));
  }
  if (outcome.missing.inodes > 0) {
    lacks.push_back(fmt::format("{} of the {} inodes wanted", outcome.missing.inodes, outcome.wanted.inodes));
  }
  return fmt::format("{} lacks {}{}", outcome.mount.native(), join(lacks, " and "),
                     describe_obstacles(outcome.obstacles, outcome.missing.bytes == Bytes{}));
}

std::string prune_text(const PruneReport& report) {
  std::string text =
      removals_text(report.dry_run ? "Would remove" : "Removed", report.removed) + removals_text("Left", report.left);
  if (report.filesystems.empty()) return "Nothing to prune: no source was found.\n";
  if (report.removed.empty()) {
    text += report.reached_goal() ? "Nothing to remove.\n" : "Nothing may be removed.\n";
  } else {
    text += fmt::format("Planned {} and {}", to_string(report.planned.bytes), counted(report.planned.inodes, "inode"));
    text += report.dry_run ? ".\n"
                           : fmt::format("; freed {} and {}.\n", to_string(report.freed.bytes),
                                         counted(report.freed.inodes, "inode"));
  }
  for (const PruneReport::Outcome& outcome : report.filesystems) {
    const std::string inodes = outcome.wanted.inodes == 0 ? "" : " and " + counted(outcome.available.inodes, "inode");
    text += printable(!outcome.missing.empty()
                          ? describe_miss(outcome)
                          : fmt::format("{} {} {}{} available", outcome.mount.native(),
                                        report.dry_run && !report.removed.empty() ? "would have" : "has",
                                        to_string(outcome.available.bytes), inodes));
    text += ".\n";
  }
  return text;
}

Json removal_json(const RemovalRecord& removal) {
  return Json::object({{"kind", to_string(removal.kind)},
                       {"name", removal.name},
                       {"bytes", removal.planned.bytes},
                       {"reason", removal.reason},
                       {"inodes", removal.planned.inodes},
                       {"id", removal.id},
                       {"source", removal.source},
                       {"time", to_rfc3339(removal.time)}});
}

std::string prune_json(const PruneReport& report) {
  return json_output({{"dry_run", report.dry_run},
                      {"goal_reached", report.reached_goal()},
                      {"planned_bytes", report.planned.bytes},
                      {"freed_bytes", report.freed.bytes},
                      {"planned_inodes", report.planned.inodes},
                      {"freed_inodes", report.freed.inodes},
                      {"removed", Json::array(report.removed, removal_json)},
                      {"left", Json::array(report.left, removal_json)},
                      {"filesystems", Json::array(report.filesystems, outcome_json)},
                      {"warnings", report.warnings}});
}

}  // namespace headroom
