#include "render/doctor.h"

#include <fmt/core.h>

#include "base/text.h"
#include "render/table.h"

namespace headroom {
namespace {

std::string_view name_of(Finding::Level level) {
  if (level == Finding::Level::ok) return "ok";
  return level == Finding::Level::advice ? "advice" : "problem";
}

}  // namespace

std::string doctor_text(const std::vector<Finding>& findings) {
  std::string text;
  for (const Finding& finding : findings) {
    text += fmt::format("{:9}{}: {}\n", name_of(finding.level), finding.check, printable(finding.summary));
    for (const std::string& line : finding.details) text += fmt::format("{:11}{}\n", "", printable(line));
  }
  return text;
}

std::string doctor_json(const std::vector<Finding>& findings) {
  const auto finding_json = [](const Finding& finding) {
    return Json::object({{"check", finding.check},
                         {"level", name_of(finding.level)},
                         {"summary", finding.summary},
                         {"details", finding.details}});
  };
  return json_output({{"findings", Json::array(findings, finding_json)}});
}

}  // namespace headroom
