#include "render/pauses.h"

#include <fmt/core.h>

#include "render/table.h"

namespace headroom {
namespace {

std::string writer_of(const Pause& pause) { return pause.kind + " " + shortened(pause.name); }

std::string length_of(const Pause& pause, TimePoint now) {
  return pause.lasts_at(now) ? fmt::format("{:.0f} s so far", to_seconds(now - pause.since))
                             : fmt::format("{:.1f} s", to_seconds(pause.length));
}

std::string cause_of(const Pause& pause) {
  return pause.let_go.empty() ? pause.reason
                              : fmt::format("{}; it had to go on without room: {}", pause.reason, pause.let_go);
}

}  // namespace

std::vector<std::vector<std::string>> pause_rows(const std::vector<Pause>& pauses, TimePoint now, std::size_t most) {
  std::vector<std::vector<std::string>> rows{{"Paused", "When", "For", "Why"}};
  for (auto pause = pauses.rbegin(); pause != pauses.rend(); ++pause) {
    if (rows.size() <= most || pause->lasts_at(now))
      rows.push_back({writer_of(*pause), to_rfc3339(pause->since), length_of(*pause, now), cause_of(*pause)});
  }
  return rows;
}

Json pauses_json(const std::vector<Pause>& pauses, TimePoint now) {
  return Json::array(pauses, [&](const Pause& pause) {
    return Json::object({{"kind", pause.kind},
                         {"name", pause.name},
                         {"mount", pause.mount.native()},
                         {"since", to_rfc3339(pause.since)},
                         {"seconds", to_seconds(pause.lasts_at(now) ? now - pause.since : pause.length)},
                         {"paused", pause.lasts_at(now)},
                         {"reason", pause.reason},
                         {"without_room", pause.let_go.empty() ? Json{} : Json{pause.let_go}}});
  });
}

std::vector<std::string> describe_pauses(const std::vector<Pause>& pauses) {
  std::vector<std::string> lines;
  lines.reserve(pauses.size());
  for (const Pause& pause : pauses)
    lines.push_back(
        fmt::format("{} was paused for {}: {}", writer_of(pause), length_of(pause, TimePoint::max()), cause_of(pause)));
  return lines;
}

}  // namespace headroom
