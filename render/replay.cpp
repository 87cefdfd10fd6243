#include "render/replay.h"

#include <fmt/core.h>

#include <cmath>

#include "base/text.h"
#include "render/items.h"
#include "render/table.h"

namespace headroom {
namespace {

Bytes downloaded(const ReplayOutcome& outcome) { return outcome.first_time.downloaded + outcome.again.downloaded; }

Json outcome_json(const ReplayOutcome& outcome) {
  const auto rounded = [](double seconds) { return std::round(seconds * 1e3) / 1e3; };
  return Json::object({{"policy", outcome.policy},
                       {"seconds_lost", rounded(outcome.again.seconds)},
                       {"seconds_first_time", rounded(outcome.first_time.seconds)},
                       {"downloaded", downloaded(outcome)},
                       {"downloaded_again", outcome.again.downloaded},
                       {"jobs_not_fitted", outcome.jobs_not_fitted}});
}

}  // namespace

std::string replay_text(const Trace& trace, const std::vector<Comparison>& comparisons) {
  using enum Table::Align;
  Table table{{{"DISK", right}, {"POLICY"}, {"TIME LOST", right}, {"DOWNLOADED", right}, {"JOBS NOT FITTED", right}}};
  for (const Comparison& comparison : comparisons) {
    for (const ReplayOutcome& outcome : comparison.outcomes) {
      table.add({to_string(comparison.disk), outcome.policy, seconds_text(outcome.again.seconds),
                 to_string(downloaded(outcome)), std::to_string(outcome.jobs_not_fitted)});
    }
  }
  const Effort& first = comparisons.front().outcomes.front().first_time;
  return fmt::format(
      "{} over {}. Pulling or building everything once takes {}, and downloads {}.\n"
      "Time lost is what it takes on top of that to get back what was removed.\n\n{}",
      counted(trace.jobs.size(), "job"), to_string(trace.jobs.back().time - trace.jobs.front().time),
      seconds_text(first.seconds), to_string(first.downloaded), table.text());
}

std::string replay_json(const Trace& trace, const std::vector<Comparison>& comparisons) {
  const auto convert = [](const Comparison& comparison) {
    return Json::object({{"size", comparison.disk}, {"policies", Json::array(comparison.outcomes, outcome_json)}});
  };
  return json_output({{"jobs", trace.jobs.size()},
                      {"from", to_rfc3339(trace.jobs.front().time)},
                      {"to", to_rfc3339(trace.jobs.back().time)},
                      {"disks", Json::array(comparisons, convert)}});
}

}  // namespace headroom
