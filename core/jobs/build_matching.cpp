#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "core/jobs/origins.h"
#include "core/jobs/ownership.h"
#include "model/naming.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

/// BuildKit dates a record near the end of its step, and marks it as used near the end of the build.
constexpr Duration kSlack = 2s;

/// Of the jobs that were building then, the one that named its result, that is of its repository, or else whose client
/// started last before it.
std::string project_of(const PastBuild& build, const std::vector<Lease>& leases) {
  const std::string repository = to_lower(project_at(build.remote));
  const Lease* best = nullptr;
  std::tuple<bool, bool, TimePoint> best_signs;
  for (const Lease& lease : leases) {
    if (!ran_at(lease, build.began)) continue;
    const bool named =
        std::ranges::any_of(build.images, [&](const std::string& name) { return lease.claims.built.contains(name); });
    const bool same_repository = !repository.empty() && repository == to_lower(lease.project);
    if (!named && !same_repository && !built_at(lease, build.began)) continue;
    TimePoint started;
    for (const Claims::Span& span : lease.claims.builds) {
      if (span.from <= build.began) started = std::max(started, span.from);
    }
    const std::tuple signs{named, same_repository, started};
    if (best == nullptr || signs > best_signs) std::tie(best, best_signs) = std::pair{&lease, signs};
  }
  return best != nullptr ? best->project : "";
}

/// A step's name has its variables filled in, and a record's description has not.
bool reads_alike(const std::string& description, const std::string& instruction) {
  constexpr std::string_view kShell = " -c ";
  const std::size_t command = description.starts_with("mount ") ? description.find(kShell) : std::string::npos;
  if (command == std::string::npos) return description.ends_with("] " + instruction);
  const std::string_view text =
      std::string_view{description}.substr(command + kShell.size(), instruction.size() / 2 + 100);
  return instruction.find(text.substr(0, text.find('$'))) != std::string::npos;
}

using Builds = std::vector<const PastBuild*>;

/// A step that may have made a record.
struct Pairing {
  std::tuple<bool, bool, Duration> doubt;
  Inventory::ItemFacts* record = nullptr;
  const PastBuild* build = nullptr;
  const PastBuild::Step* step = nullptr;
};

/// `known` says that the record is in the results of these builds.
void add_pairings(Inventory::ItemFacts& record, const Builds& builds, bool known, std::vector<Pairing>& pairings) {
  if (record.restore != Restore::rebuild) return;
  for (const PastBuild* build : builds) {
    if (record.arrived < build->began || record.arrived > build->ended) continue;
    for (const PastBuild::Step& step : build->steps) {
      if (step.cached || record.arrived < step.began || (!known && record.arrived > step.ended + kSlack)) continue;
      // One that was settled in an earlier scan still keeps its step from others.
      if (!record.origin.instruction.empty() && record.origin.instruction != step.instruction) continue;
      const bool alike = reads_alike(record.description, step.instruction);
      if (record.description.starts_with("mount ") ? step.instruction.starts_with("RUN ") : alike)
        pairings.push_back({{!known, !alike, abs(record.arrived - step.ended)}, &record, build, &step});
    }
  }
}

class Matcher {
 public:
  Matcher(const Inventory& inventory, const std::vector<PastBuild>& builds, const std::vector<Lease>& leases)
      : inventory_{inventory}, builds_{builds} {
    for (const PastBuild& build : builds) {
      projects_.push_back(project_of(build, leases));
      for (const auto* digests : {&build.images, &build.layers}) {
        for (const std::string& digest : *digests) by_result_.emplace(digest, &build);
      }
    }
  }

  void match_image(Inventory::ItemFacts& image) const {
    for (const PastBuild* build : builds_of(image)) credit(*build, image.origin);
  }

  /// What is in a build's result is known to be that build's. The records of other stages go by their times.
  void match_records(const std::vector<Inventory::ItemFacts*>& records) const {
    std::vector<Pairing> pairings;
    std::vector<std::pair<Inventory::ItemFacts*, Builds>> in_no_result;
    for (Inventory::ItemFacts* record : records) {
      Builds builds = builds_with_result_of(*record);
      const bool known = !builds.empty();
      for (const PastBuild* build : builds) credit(*build, record->origin);
      for (const PastBuild& build : known ? std::span<const PastBuild>{} : builds_) {
        if (record->last_used >= build.began) builds.push_back(&build);
      }
      add_pairings(*record, builds, known, pairings);
      if (!known && !builds.empty()) in_no_result.emplace_back(record, std::move(builds));
    }
    settle(std::move(pairings));
    for (const auto& [record, builds] : in_no_result) {
      if (const PastBuild* user = find_user(*record, builds)) credit(*user, record->origin);
    }
  }

 private:
  Builds builds_with(const std::string& digest) const {
    Builds found;
    for (auto [entry, end] = by_result_.equal_range(digest); entry != end; ++entry) found.push_back(entry->second);
    return found;
  }

  /// The classic store's history has no digests, and a name moves on to the image of a later build.
  Builds builds_of(const Item& image) const {
    Builds found = builds_with(image.id);
    for (const std::string& name : found.empty() ? image.names : std::vector<std::string>{}) {
      std::ranges::copy_if(builds_with(name), std::back_inserter(found),
                           [&](const PastBuild* build) { return image.arrived <= build->ended; });
    }
    return found;
  }

  Builds builds_with_result_of(const Inventory::ItemFacts& record) const {
    Builds found;
    for (const std::size_t image : record.images)
      std::ranges::copy(builds_of(inventory_.items[image]), std::back_inserter(found));
    for (const std::size_t layer : record.layers) {
      const auto has_it = [&](std::size_t parent) {
        return std::ranges::count(inventory_.items[parent].layers, layer) > 0;
      };
      // Every step that changes nothing has the same blob, which takes one block.
      if (inventory_.layers[layer].form == LayerForm::blob && inventory_.layers[layer].size.bytes > kib(8) &&
          std::ranges::none_of(record.parents, has_it))
        std::ranges::copy(builds_with(inventory_.layers[layer].content), std::back_inserter(found));
    }
    return found;
  }

  void credit(const PastBuild& build, Origin& origin) const {
    add_project(projects_[&build - builds_.data()], origin);
    if (origin.guessed_project.empty()) origin.guessed_project = project_at(build.remote);
  }

  /// A step makes one record, so those of builds that are still running do not go to one that has ended.
  void settle(std::vector<Pairing> pairings) const {
    std::ranges::stable_sort(pairings, {}, &Pairing::doubt);
    std::set<const void*> taken;
    for (const auto& [doubt, record, build, step] : pairings) {
      if (taken.contains(record) || !taken.insert(step).second) continue;
      taken.insert(record);
      Origin& origin = record->origin;
      if (!origin.instruction.empty()) continue;
      std::tie(origin.dockerfile, origin.stage, origin.instruction) =
          std::tie(build->dockerfile, step->stage, step->instruction);
      credit(*build, origin);
    }
  }

  static const PastBuild* find_user(const Inventory::ItemFacts& record, const Builds& builds) {
    const std::string& instruction = record.origin.instruction;
    const auto is_its_step = [&](const PastBuild::Step& step) {
      return step.cached && step.instruction == instruction;
    };
    const PastBuild* user = nullptr;
    for (const PastBuild* build : builds) {
      const Duration distance = abs(build->ended - record.last_used);
      if (record.last_used > build->ended + kSlack / 8) continue;  // It may be the next build's.
      // A step that is newer than the build, and in none of its steps, is that of a build that has not ended.
      if (distance > kSlack ||
          (instruction.empty() ? record.arrived > build->began : std::ranges::none_of(build->steps, is_its_step)))
        continue;
      if (user == nullptr || distance < abs(user->ended - record.last_used)) user = build;
    }
    return user;
  }

  const Inventory& inventory_;
  const std::vector<PastBuild>& builds_;
  std::vector<std::string> projects_;  ///< By build.
  std::multimap<std::string_view, const PastBuild*> by_result_;
};

}  // namespace

void match_builds(const Inventory& inventory, const std::vector<PastBuild>& builds, const std::vector<Lease>& leases,
                  const std::vector<Inventory::ItemFacts*>& items) {
  const Matcher matcher{inventory, builds, leases};
  std::vector<Inventory::ItemFacts*> records;
  for (Inventory::ItemFacts* item : items) {
    if (item->kind == ItemKind::image) matcher.match_image(*item);
    if (item->kind == ItemKind::build_cache) records.push_back(item);
  }
  matcher.match_records(records);
}

}  // namespace headroom
