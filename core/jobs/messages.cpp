#include "core/jobs/messages.h"

#include <climits>

namespace headroom {
namespace {

/// Bounds what a caller can have stored.
constexpr std::size_t kLongestName = 500;
constexpr std::size_t kMostNames = 1000;

Json json_of(const std::map<Path, Space>& spaces) {
  return Json::array(spaces, [](const auto& entry) {
    return Json::object(
        {{"mount", entry.first.native()}, {"bytes", entry.second.bytes}, {"inodes", entry.second.inodes}});
  });
}

std::map<Path, Space> spaces_in(const Json& json) {
  std::map<Path, Space> spaces;
  for (const Json& entry : json.elements())
    spaces[entry["mount"].string()] = {entry["bytes"].bytes(), entry["inodes"].bytes().count};
  return spaces;
}

std::string name_in(const Json& json) { return json.string().substr(0, kLongestName); }

std::optional<std::string> optional_name_in(const Json& json) {
  return json.is_null() ? std::nullopt : std::optional{name_in(json)};
}

std::set<std::string> names_in(const Json& json) {
  std::set<std::string> names;
  for (const Json& name : json.elements()) {
    if (names.size() < kMostNames) names.insert(name_in(name));
  }
  return names;
}

}  // namespace

Json to_json(const JobStart& start) {
  return Json::object({{"job", start.job},
                       {"run", start.run},
                       {"runner", start.runner},
                       {"workspace", start.workspace.native()},
                       {"process", start.process},
                       {"need", start.need},
                       {"need_inodes", start.need_inodes},
                       {"need_memory", start.need_memory},
                       {"planned", json_of(start.planned)},
                       {"plan_is_partial", start.plan_is_partial},
                       {"wait", start.wait.count()},
                       {"images", start.claims.images},
                       {"built", start.claims.built},
                       {"pushed", start.claims.pushed},
                       {"is_command", start.is_command},
                       {"builds", start.builds},
                       {"before_checkout", start.before_checkout},
                       {"project", start.project}});
}

JobStart job_start_from(const Json& json) {
  JobStart start{.job = name_in(json["job"]),
                 .run = name_in(json["run"]),
                 .runner = name_in(json["runner"]),
                 .workspace = json["workspace"].string().substr(0, PATH_MAX),
                 .process = static_cast<pid_t>(json["process"].integer()),
                 .need = optional_name_in(json["need"]),
                 .need_inodes = optional_name_in(json["need_inodes"]),
                 .planned = spaces_in(json["planned"]),
                 .wait = Duration{json["wait"].integer()},
                 .claims = {names_in(json["images"]), names_in(json["built"]), names_in(json["pushed"])}};
  if (!json["need_memory"].is_null()) start.need_memory = json["need_memory"].bytes();
  start.is_command = json["is_command"].boolean();
  start.plan_is_partial = json["plan_is_partial"].boolean();
  start.builds = json["builds"].boolean();
  start.before_checkout = json["before_checkout"].boolean();
  start.project = name_in(json["project"]);
  return start;
}

Json to_json(const Admission& admission) {
  return Json::object({{"lease", admission.lease ? to_json(*admission.lease) : Json{}},
                       {"basis", admission.basis},
                       {"shortages", admission.shortages},
                       {"warnings", admission.warnings},
                       {"taken_over", admission.taken_over}});
}

Admission admission_from(const Json& json) {
  return {json["lease"].is_null() ? std::nullopt : std::optional{lease_from(json["lease"])}, json["basis"].string(),
          json["shortages"].strings(), json["warnings"].strings(), json["taken_over"].boolean()};
}

Json to_json(const JobEnd& end) {
  return Json::object({{"lease", end.lease},
                       {"runner", end.runner},
                       {"process", end.process},
                       {"exit_code", end.exit_code},
                       {"release", end.release},
                       {"highest_use", json_of(end.highest_use)},
                       {"filled", end.filled}});
}

JobEnd job_end_from(const Json& json) {
  return {json["lease"].integer(),
          name_in(json["runner"]),
          static_cast<pid_t>(json["process"].integer()),
          json["exit_code"].is_null() ? std::nullopt : std::optional{static_cast<int>(json["exit_code"].integer())},
          json["release"].boolean(),
          spaces_in(json["highest_use"]),
          json["filled"].strings()};
}

}  // namespace headroom
