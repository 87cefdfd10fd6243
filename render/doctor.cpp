#include "render/doctor.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "render/table.h"
#include "render/terminal.h"

namespace headroom {
namespace {

constexpr std::array<std::string_view, 3> kLevelNames{"ok", "advice", "problem"};
constexpr std::array kLevelColours{Colour::green, Colour::yellow, Colour::red};

std::string_view name_of(Finding::Level level) { return kLevelNames.at(static_cast<std::size_t>(level)); }

}  // namespace

std::string doctor_text(const std::vector<Finding>& findings) {
  std::string text;
  for (const Finding& finding : findings) {
    text += fmt::format(
        "{}{}: {}\n",
        paint(kLevelColours.at(static_cast<std::size_t>(finding.level)), fmt::format("{:9}", name_of(finding.level))),
        finding.check, printable(finding.summary));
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

Findings findings_from(std::string_view json) {
  Findings findings;
  for (const Json& finding : Json::parse(json, "the findings")["findings"].elements()) {
    const auto* const level = std::find(kLevelNames.begin(), kLevelNames.end() - 1, finding["level"].string());
    findings.push_back({finding["check"].string(), static_cast<Finding::Level>(level - kLevelNames.begin()),
                        finding["summary"].string(), finding["details"].strings()});
  }
  return findings;
}

}  // namespace headroom
