#include "model/pause.h"

#include <algorithm>

namespace headroom {

void keep_pause(const Pause& pause, std::vector<Pause>& pauses) {
  constexpr std::size_t kPausesKept = 50;
  const auto earlier = std::ranges::find_if(
      pauses, [&](const Pause& each) { return each.since == pause.since && each.name == pause.name; });
  (earlier != pauses.end() ? *earlier : pauses.emplace_back()) = pause;
  if (pauses.size() > kPausesKept) pauses.erase(std::ranges::min_element(pauses, {}, &Pause::since));
}

Json to_json(const std::vector<Pause>& pauses) {
  return Json::array(pauses, [](const Pause& pause) {
    return Json::object({{"kind", pause.kind},
                         {"name", pause.name},
                         {"mount", pause.mount.native()},
                         {"since", unix_nanos(pause.since)},
                         {"length", pause.length.count()},
                         {"ended", pause.ended},
                         {"reason", pause.reason},
                         {"let_go", pause.let_go},
                         {"collided", pause.collided},
                         {"job", pause.job},
                         {"cause", pause.cause}});
  });
}

std::vector<Pause> pauses_from(const Json& json) {
  std::vector<Pause> pauses;
  for (const Json& pause : json.elements()) {
    pauses.push_back({pause["kind"].string(), pause["name"].string(), pause["mount"].string(),
                      from_unix_nanos(pause["since"].integer()), Duration{pause["length"].integer()},
                      pause["ended"].boolean(), pause["reason"].string(), pause["let_go"].string(),
                      pause["collided"].boolean(), pause["job"].integer(), pause["cause"].string()});
  }
  return pauses;
}

}  // namespace headroom
