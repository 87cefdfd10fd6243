#include "core/host/prune.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "core/eviction/executor.h"
#include "store/state/ballast.h"

namespace headroom {
namespace {

constexpr int kMostRounds = 3;

using FilesystemFacts = Inventory::FilesystemFacts;

/// A source that the operator named and that cannot be read is an error when no other is left to prune.
void require_a_source(const Host& host, const Inventory& inventory) {
  const auto readable = [](const Inventory::SourceFacts& source) { return !source.problem; };
  if (host.config().sources.empty() || std::ranges::any_of(inventory.sources, readable)) return;
  throw Error{ErrorKind::failed, "nothing was removed: " + join(inventory.warnings, "; ")};
}

class Pruner {
 public:
  Pruner(Host& host, const PruneRequest& request) : host_{host}, request_{request}, report_{request.dry_run} {}

  PruneReport run(const std::stop_token& stop) {
    for (int round = 1; prune_once(stop) && round < kMostRounds && !stop.stop_requested();) ++round;
    return std::move(report_);
  }

 private:
  /// Whether another round is called for.
  bool prune_once(const std::stop_token& stop) {
    const Inventory inventory = host_.scan(Purpose::decide);
    if (report_.removed.empty()) require_a_source(host_, inventory);
    warn(inventory.warnings);
    const Usage usage{inventory};
    const Holds holds = holds_for(inventory);
    const PrunePlan plan = plan_prune(inventory, usage, holds, goal_for(inventory));

    Execution done;
    if (request_.dry_run) {
      for (const PrunePlan::Step& step : plan.steps) done.removed.push_back(record_of(step, inventory));
    } else {
      done = host_.execute(plan, inventory, stop);
    }
    warn(done.warnings);
    for (const RemovalRecord& removal : done.removed) report_.planned += removal.planned;
    report_.removed.insert(report_.removed.end(), done.removed.begin(), done.removed.end());
    report_.left = done.left;

    const Bytes freed_before = report_.freed.bytes;
    report_.filesystems.clear();
    for (std::size_t i = 0; i < inventory.filesystems.size(); ++i) {
      if (!inventory.filesystems[i].watched) continue;
      PruneReport::Outcome& outcome =
          report_.filesystems.emplace_back(outcome_on(inventory.filesystems[i], plan.freed[i]));
      if (request_.dry_run || plan.steps.empty()) outcome.missing = plan.missing[i];
      if (!outcome.missing.empty()) outcome.obstacles = find_obstacles(inventory, usage, holds, i);
    }
    // If removals free far less than planned, something unseen holds the data, and more of them would not help.
    const bool paid_off = (report_.freed.bytes - freed_before) * 2 >= total(plan.freed).bytes;
    return !request_.dry_run && !report_.reached_goal() && plan.reaches_goal() && (paid_off || !done.left.empty());
  }

  Holds holds_for(const Inventory& inventory) {
    KeepRules rules = host_.keep_rules();
    for (std::size_t i = 0; i < inventory.items.size() && !request_.only_cache_of.empty(); ++i) {
      const Inventory::ItemFacts& item = inventory.items[i];
      if (item.kind != ItemKind::build_cache || inventory.sources[item.source].name != request_.only_cache_of)
        rules.needed.insert(i);
    }
    return find_holds(inventory, rules);
  }

  PruneGoal goal_for(const Inventory& inventory) {
    PruneGoal goal;
    for (const FilesystemFacts& filesystem : inventory.filesystems) {
      const Room room =
          filesystem.watched ? rooms_.try_emplace(filesystem.id, request_.room(filesystem)).first->second : Room{};
      goal.wanted.push_back(shortfall(filesystem, room.wanted));
      goal.fallback.push_back(shortfall(filesystem, room.fallback.value_or(room.wanted)));
      goal.urgent.push_back(shortfall(filesystem, room.urgent));
      goal.vital.push_back(shortfall(filesystem, room.vital));
    }
    return goal;
  }

  PruneReport::Outcome outcome_on(const FilesystemFacts& before, Space planned) {
    const Space wanted = rooms_.at(before.id).wanted;
    if (request_.dry_run) return {before.mount, wanted, before.available + planned - before.overdrawn};
    Filesystem after = before;
    Ballast ballast{before.ballast_parent};
    // In an emergency, the brake may have released it for the jobs.
    const bool calm = rooms_.at(before.id).vital.empty();
    if (const int slices = Ballast::slices_in(before.ballast); calm && ballast.slices() < slices) {
      try {
        ballast.fill(Bytes{before.ballast.bytes.count / slices * Ballast::kSlices}, after, {mib(1)}, slices);
      } catch (const Error& error) {
        warn({error.describe()});
      }
    }
    after.refresh();
    // By what is used, since what is available stays at zero while ext4 refills root's reserve.
    if (!planned.empty()) report_.freed += (before.used - before.ballast) - (after.used - ballast.size());
    return {after.mount, wanted, after.available, shortfall(after, wanted)};
  }

  void warn(const std::vector<std::string>& warnings) {
    for (const std::string& warning : warnings) {
      if (std::ranges::count(report_.warnings, warning) == 0) report_.warnings.push_back(warning);
    }
  }

  Host& host_;
  const PruneRequest& request_;
  std::map<std::string, Room> rooms_;  ///< Fixed in the first round.
  PruneReport report_;
};

}  // namespace

PruneReport prune(Host& host, const PruneRequest& request, const std::stop_token& stop) {
  return Pruner{host, request}.run(stop);
}

PruneReport prune_ahead_of_collector(Host& host, const CollectedCache& cache, bool dry_run,
                                     const std::stop_token& stop) {
  Filesystem now = cache.filesystem;
  now.refresh();
  const std::optional<Lead> lead = lead_to_regain(cache, now);
  if (!lead) return {};
  // All or nothing: a prune that falls short would empty the cache, and the collector would still act.
  const auto free = [&](Bytes amount, const std::string& only_cache_of) {
    const Space wanted{now.available.bytes + amount};
    const auto room = [&](const Filesystem& filesystem) {
      return filesystem.id == now.id ? Room{wanted, Space{}} : Room{};
    };
    return prune(host, {.room = room, .dry_run = dry_run, .only_cache_of = only_cache_of}, stop);
  };
  PruneReport report;
  if (!lead->of_anything || lead->of_its_cache < *lead->of_anything) report = free(lead->of_its_cache, cache.source);
  if (!lead->of_anything) return report;
  // With the whole margin, or else with just enough.
  for (const Bytes less : {Bytes{}, now.size.bytes.scaled(1.5 * kLeadMargin)}) {
    if (report.removed.empty() && *lead->of_anything > less) report = free(*lead->of_anything - less, {});
  }
  return report;
}

}  // namespace headroom
