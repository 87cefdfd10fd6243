#include "core/planner/sizes/doubt.h"

#include <algorithm>

#include "core/planner/sizes/footprint.h"

namespace headroom {
namespace {

/// Weighing one takes a pass over all payloads, so only the largest guesses are weighed.
constexpr std::size_t kMostWeighed = 16;

Bytes guessed(const Estimate& size) { return size.high.bytes - size.firm.bytes; }

/// Where its guess is made.
const std::string& source_of(const Payload& payload) {
  return !payload.derived_from.empty() ? payload.derived_from : payload.place.empty() ? payload.key : payload.place;
}

Bytes peak_without(const std::string& source, const std::vector<const Demand*>& demands, const Runner& runner) {
  std::vector<Demand> settled;
  std::vector<const Demand*> all;
  settled.reserve(demands.size());
  for (const Demand* demand : demands) {
    all.push_back(&settled.emplace_back(*demand));
    for (Payload& payload : settled.back().payloads) {
      if (source_of(payload) != source) continue;
      for (Estimate* size : {&payload.unpacked, &payload.compressed, &payload.passing}) size->high = size->firm;
    }
  }
  return footprint(all, runner).total().high.bytes;
}

}  // namespace

const Payload* most_at_stake(const std::vector<const Demand*>& demands, const Runner& runner) {
  std::vector<const Payload*> guesses;
  std::set<std::string> seen;
  for (const Demand* demand : demands) {
    for (const Payload& payload : demand->payloads) {
      const bool spared = runner.builder.present.contains(payload.record) && !payload.record_may_miss;
      if (guessed(payload.unpacked) > Bytes{} && !spared && seen.insert(source_of(payload)).second)
        guesses.push_back(&payload);
    }
  }
  std::ranges::stable_sort(guesses, std::greater{}, [](const Payload* payload) { return guessed(payload->unpacked); });
  guesses.resize(std::min(guesses.size(), kMostWeighed));
  const auto found = std::ranges::min_element(
      guesses, {}, [&](const Payload* payload) { return peak_without(source_of(*payload), demands, runner); });
  return found == guesses.end() ? nullptr : *found;
}

}  // namespace headroom
