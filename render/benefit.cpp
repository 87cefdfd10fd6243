#include "render/benefit.h"

#include <fmt/core.h>

#include "base/json.h"
#include "base/text.h"
#include "render/items.h"
#include "render/table.h"

namespace headroom {

std::string saving_text(const Benefit::Replayed& replayed) {
  const double saved = replayed.seconds_saved();
  if (std::abs(saved) < 0.05) return "no time saved or lost";
  return fmt::format("about {} {}", seconds_text(std::abs(saved)), saved > 0 ? "saved" : "lost");
}

std::vector<std::string> benefit_sentences(const Benefit& benefit) {
  const auto sentence = [&](std::size_t count, std::string_view what, const std::string& amount) {
    return fmt::format("{} of {} {}{}.", count, counted(benefit.jobs, "job"), what,
                       count > 0 ? ", " + amount + " in all" : "");
  };
  std::vector<std::string> sentences{
      sentence(benefit.had_room_made, "had room made before starting", to_string(benefit.room_made)),
      sentence(benefit.waited, "waited for room", seconds_text(to_seconds(benefit.time_waited))),
      sentence(benefit.paused, "had to pause for room", seconds_text(to_seconds(benefit.time_paused)))};
  if (const std::optional<Benefit::Replayed>& replayed = benefit.replayed) {
    sentences.push_back(
        fmt::format("An estimate, from a replay of {}: {} against LRU, which would lose {} to pulling and building "
                    "again where headroom loses {}.",
                    counted(replayed->jobs, "job"), saving_text(*replayed), seconds_text(replayed->seconds_lost_by_lru),
                    seconds_text(replayed->seconds_lost)));
  }
  return sentences;
}

std::string benefit_text(const Benefit& benefit) {
  return "What headroom did:\n  " + join(benefit_sentences(benefit), "\n  ") + "\n";
}

std::string benefit_markdown(const Benefit& benefit) {
  return "**What headroom did**\n\n- " + join(benefit_sentences(benefit), "\n- ") + "\n";
}

std::string with_benefit(const std::string& report, const Benefit& benefit) {
  const std::optional<Benefit::Replayed>& replayed = benefit.replayed;
  const Json estimate = replayed ? Json::object({{"jobs", replayed->jobs},
                                                 {"seconds_lost", replayed->seconds_lost},
                                                 {"seconds_lost_by_lru", replayed->seconds_lost_by_lru},
                                                 {"seconds_saved", replayed->seconds_saved()}})
                                 : Json{};
  const Json figures = Json::object({{"jobs", benefit.jobs},
                                     {"had_room_made", benefit.had_room_made},
                                     {"room_made", benefit.room_made},
                                     {"waited", benefit.waited},
                                     {"waited_seconds", to_seconds(benefit.time_waited)},
                                     {"paused", benefit.paused},
                                     {"paused_seconds", to_seconds(benefit.time_paused)},
                                     {"estimate", estimate}});
  Json::Members members = Json::parse(report, "the report").with("benefit", figures).members();
  members.erase(members.begin());  // The schema's number.
  return json_output(std::move(members));
}

}  // namespace headroom
