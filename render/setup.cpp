#include "render/setup.h"

#include <fmt/core.h>

#include "base/text.h"
#include "render/table.h"

namespace headroom {
namespace {

std::vector<std::string> lines_of(const FileChange& change, std::string Edit::*part) {
  std::vector<std::string> lines;
  for (const Edit& edit : change.edits) {
    for (const std::string_view line : split(edit.*part, '\n')) {
      if (!trim(line).empty()) lines.emplace_back(trim(line));
    }
  }
  return lines;
}

std::string action_of(const FileChange& change) {
  return !change.before ? "create" : change.after ? "change" : "remove";
}

}  // namespace

std::string setup_text(const SetupPlan& plan, bool dry_run, const std::vector<std::string>& notes) {
  std::string text = plan.changes.empty() ? "There is nothing to change.\n" : "";
  for (const FileChange& change : plan.changes) {
    const std::string done = !change.before ? "Created" : change.after ? "Changed" : "Removed";
    text +=
        fmt::format("{} {}:\n", dry_run ? "Would " + action_of(change) : done, printable(change.file.path.native()));
    for (const std::string& line : lines_of(change, &Edit::removed)) text += "  - " + printable(line) + "\n";
    for (const std::string& line : lines_of(change, &Edit::added)) text += "  + " + printable(line) + "\n";
  }
  for (const std::string& note : notes) text += printable(note) + "\n";
  return text;
}

std::string setup_json(const SetupPlan& plan, bool dry_run, const std::vector<std::string>& notes) {
  const auto change_json = [](const FileChange& change) {
    return Json::object({{"path", change.file.path.native()},
                         {"action", action_of(change)},
                         {"removed", lines_of(change, &Edit::removed)},
                         {"added", lines_of(change, &Edit::added)}});
  };
  return json_output({{"dry_run", dry_run},
                      {"files", Json::array(plan.changes, change_json)},
                      {"notes", notes},
                      {"warnings", plan.warnings}});
}

}  // namespace headroom
