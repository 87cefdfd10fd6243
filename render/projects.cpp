#include "render/projects.h"

#include <fmt/core.h>

#include "render/table.h"

namespace headroom {

std::string projects_text(const std::vector<ProjectUsage>& projects, std::size_t limit) {
  using enum Table::Align;
  Table table{{{"BYTES", right}, {"EXCLUSIVE", right}, {"GUESSED", right}, {"SHARE", right}, {"PROJECT"}}};
  Bytes all;
  Bytes rest;
  for (std::size_t i = 0; i < projects.size(); ++i) {
    const ProjectUsage& project = projects[i];
    all += project.bytes;
    if (i >= limit && !project.name.empty()) {
      rest += project.bytes;
      continue;
    }
    table.add({to_string(project.bytes), to_string(project.exclusive),
               project.guessed > Bytes{} ? to_string(project.guessed) : "",
               project.share ? share_text(*project.share) : "",
               project.name.empty() ? std::string{kNoProject} : project.name});
  }
  return fmt::format(
      "{}{}{} in all. What projects have in common is divided among them.\n", table.text(),
      rest > Bytes{} ? fmt::format("Smaller projects have {}; --all lists them.\n", to_string(rest)) : "",
      to_string(all));
}

std::string projects_json(const std::vector<ProjectUsage>& projects, const std::vector<std::string>& warnings) {
  const auto convert = [](const ProjectUsage& project) {
    return Json::object({{"name", project.name.empty() ? Json{} : Json{project.name}},
                         {"bytes", project.bytes},
                         {"exclusive", project.exclusive},
                         {"guessed", project.guessed}});
  };
  return json_output({{"projects", Json::array(projects, convert)}, {"warnings", warnings}});
}

std::string projects_label(const Origin& origin) {
  if (origin.projects.empty()) return origin.guessed_project.empty() ? "" : origin.guessed_project + "?";
  return origin.projects.size() == 1 ? origin.projects.front()
                                     : fmt::format("{} +{}", origin.projects.front(), origin.projects.size() - 1);
}

std::string share_text(const Amount& share) {
  return share.percent ? fmt::format("{:g}%", *share.percent) : to_string(Bytes{share.absolute});
}

}  // namespace headroom
