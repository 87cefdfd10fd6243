#include "core/eviction/brake/builds.h"

#include <algorithm>

namespace headroom {
namespace {

using namespace std::chrono_literals;

/// An export that has not written for this long is done.
constexpr Duration kLongestLull = 2s;
/// With no client to show a build's end, it is over when no step has followed for this long.
constexpr Duration kLongestGap = 10s;

/// How many times an export writes a layer again, if that does not compress: as a blob, unpacked, or through /var/tmp.
std::uint64_t copies_made_by(EngineKind engine) {
  return engine == EngineKind::classic      ? 0
         : engine == EngineKind::buildkit   ? 1
         : engine == EngineKind::containerd ? 2
                                            : 3;
}

}  // namespace

Bytes RunningBuild::owed() const {
  return over || (step.empty() && !exporting) ? Bytes{} : made.bytes * copies_made_by(engine) - exported.bytes;
}

RunningBuild* Builds::of_step(const std::string& key) {
  const auto found = std::ranges::find(builds_, key, &RunningBuild::step);
  return found == builds_.end() ? nullptr : &*found;
}

/// A client that has no build yet is the likelier one. So many builds that may each be any of as many clients' take up
/// all of those.
std::set<Party> Builds::parties_for_new_build(const Census& census) const {
  std::set<Party> free = census.building;
  for (const RunningBuild& build : builds_) {
    if (std::ranges::count(builds_, build.parties, &RunningBuild::parties) < std::ssize(build.parties)) continue;
    for (const Party party : build.parties) free.erase(party);
  }
  return !free.empty() ? free : !census.building.empty() ? census.building : census.fetching;
}

void Builds::begin_step(const std::string& key, const Writer& step, const Census& census) {
  const auto before = std::ranges::find_if(builds_, [&](const RunningBuild& build) {
    return std::ranges::any_of(build.layers, [&](const std::string& layer) { return step.beneath.contains(layer); });
  });
  const bool goes_on = before != builds_.end() && before->step.empty();
  if (!goes_on) {
    builds_.push_back({.id = ++last_id_,
                       .disk = step.layers_on,
                       .engine = step.engine,
                       .parties = before != builds_.end() ? before->parties : parties_for_new_build(census)});
  }
  RunningBuild& build = goes_on ? *before : builds_.back();
  build.step = key;
  build.layers.insert(step.layer);
  build.exporting = false;
  build.made += std::exchange(build.exported, {});  // It was a COPY.
}

/// A client ends soon after its build's last step, and a build that goes on was not its own.
void Builds::note_departure(Party party) {
  RunningBuild* last = nullptr;
  for (RunningBuild& build : builds_) {
    if (build.step.empty() && build.parties.contains(party) && (last == nullptr || build.step_ended > last->step_ended))
      last = &build;
  }
  const bool had_one = std::ranges::count(builds_, party, &RunningBuild::party) > 0;
  if (last != nullptr && !had_one) last->parties = {party};
  for (RunningBuild& build : builds_) {
    if (build.party() != party) {
      build.parties.erase(party);
    } else if (build.step.empty()) {
      build.over = true;
    }
  }
}

void Builds::follow(const Census& census, Duration now) {
  builds_.remove_if(std::mem_fn(&RunningBuild::over));
  if (census.by_engines.bytes >= kib(512)) engines_wrote_ = now;
  for (RunningBuild& build : builds_) {
    const auto step = census.writers.find(build.step);
    if (build.step.empty() || (step != census.writers.end() && !step->second.processes.empty())) continue;
    build.step.clear();
    build.step_ended = now;
  }
  for (const Party party : std::exchange(building_, census.building)) {
    if (!building_.contains(party)) note_departure(party);
  }
  for (const auto& [key, writer] : census.writers) {
    if (writer.kind == Writer::Kind::step && !writer.processes.empty() && of_step(key) == nullptr)
      begin_step(key, writer, census);
  }
  for (RunningBuild& build : builds_) {
    if (!build.step.empty()) continue;
    const bool just_ended = now - build.step_ended < kLongestLull;
    build.exporting = just_ended || (build.exporting && now - engines_wrote_ < kLongestLull);
    const bool has_client = std::ranges::any_of(build.parties, [&](Party party) { return building_.contains(party); });
    if (!has_client && now - build.step_ended >= kLongestGap && build.owed() == Bytes{}) build.over = true;
  }
}

}  // namespace headroom
