#include "core/eviction/executor.h"

#include <fcntl.h>

#include <algorithm>
#include <set>

#include "base/log.h"
#include "base/scope_exit.h"
#include "store/state/ballast.h"
#include "store/state/ledger.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;
using Steps = std::span<const PrunePlan::Step>;

/// containerd deletes after it has answered. This is the longest wait for any one folder to go.
constexpr Duration kCollectorPatience = 3s;

class Executor {
 public:
  Executor(const Inventory& inventory, const PruneSite& site)
      : inventory_{inventory}, site_{site}, blocked_(inventory.items.size()), gone_(inventory.items.size()) {}

  Execution run(Steps steps, const std::stop_token& stop) {
    while (!steps.empty() && !stop.stop_requested()) {
      const Steps batch = steps.first(batch_length(steps));
      steps = steps.subspan(batch.size());
      remove(batch);
    }
    if (!result_.removed.empty()) await_space(stop);
    record_history();
    return std::move(result_);
  }

 private:
  Source& source_of(std::size_t item) const { return *site_.sources.at(inventory_.items[item].source); }

  /// Jobs are admitted, and claim images, while a prune runs. On a full disk, the ledger may need room to be read.
  void read_rules() {
    do {
      try {
        rules_ = read_keep_rules(site_.config, site_.state_folder);
      } catch (const Error& error) {
        rules_.ledger_problem = error.kind() == ErrorKind::corrupt ? "the ledger is damaged" : error.what();
      }
    } while (rules_.ledger_problem && release_ballast(true));
  }

  std::optional<std::string> obstacle_to(std::size_t item) const {
    if (rules_.ledger_problem) return *rules_.ledger_problem + ", so it is not known what jobs hold";
    if (const std::optional<Hold> hold = hold_since_scan(inventory_, rules_, item, wall_time()))
      return "it came to be " + hold->reason;
    if (blocked_[item]) return "an item that needs it was left";
    if (failed_sources_.contains(inventory_.items[item].source)) return "its source stopped answering";
    return std::nullopt;
  }

  std::size_t batch_length(Steps steps) const {
    const Inventory::ItemFacts& first = inventory_.items[steps.front().item];
    const auto differs = [&](const PrunePlan::Step& step) {
      return inventory_.items[step.item].source != first.source || inventory_.items[step.item].kind != first.kind;
    };
    steps = steps.first(std::min(steps.size(), source_of(steps.front().item).batch_size(first)));
    return std::ranges::find_if(steps, differs) - steps.begin();
  }

  void remove(Steps batch) {
    const std::size_t source = inventory_.items[batch.front().item].source;
    std::vector<const PrunePlan::Step*> steps;
    std::vector<const Item*> items;
    read_rules();
    for (const PrunePlan::Step& step : batch) {
      if (const std::optional<std::string> why = obstacle_to(step.item)) {
        leave(step, *why);
        continue;
      }
      steps.push_back(&step);
      items.push_back(&inventory_.items[step.item]);
    }
    if (items.empty()) return;

    std::vector<Removal> removals;
    try {
      removals = remove_making_room(source_of(batch.front().item), items);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::unreachable) failed_sources_.insert(source);
      removals.assign(items.size(), {error.describe()});
    }
    for (std::size_t i = 0; i < steps.size(); ++i) {
      if (removals.at(i).left) {
        leave(*steps[i], *removals[i].left);
        continue;
      }
      gone_[steps[i]->item] = true;
      result_.removed.push_back(record_of(*steps[i], inventory_));
      log::debug("removed {} {}", to_string(items[i]->kind), items[i]->name());
    }
    record_history();
  }

  std::vector<Removal> remove_making_room(Source& source, const std::vector<const Item*>& items) {
    // Before the first try too: an engine that runs out of space halfway through a removal can strand the layers.
    release_ballast(true);
    while (true) {
      try {
        return source.remove_all(items);
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::disk_full || !(release_ballast(true) || release_ballast(false))) throw;
      }
    }
  }

  bool release_ballast(bool only_where_full) {
    bool released = false;
    for (Inventory::FilesystemFacts filesystem : inventory_.filesystems) {
      filesystem.refresh();
      if (!filesystem.watched || (only_where_full && !is_full(filesystem))) continue;
      if (!Ballast{filesystem.ballast_parent}.release()) continue;
      log::debug("released a slice of ballast on {}", filesystem.mount.native());
      filesystem.settle();
      released = true;
    }
    return released;
  }

  void leave(const PrunePlan::Step& step, const std::string& why) {
    result_.left.push_back(record_of(step, inventory_));
    result_.left.back().reason = why;
    for (const std::size_t parent : inventory_.items[step.item].parents) blocked_[parent] = true;
  }

  /// What cannot be written now, as on a full disk, is tried again after the next removal.
  void record_history() {
    if (recorded_ == result_.removed.size()) return;
    result_.warnings.clear();
    try {
      Ledger::in(site_.state_folder)
          .record({result_.removed.begin() + static_cast<std::ptrdiff_t>(recorded_), result_.removed.end()});
      recorded_ = result_.removed.size();
    } catch (const Error& error) {
      result_.warnings.push_back("the history lacks these removals: " + error.describe());
    }
  }

  void await_space(const std::stop_token& stop) {
    std::vector<bool> freed(inventory_.layers.size());
    for (const bool removed : {true, false}) {
      for (std::size_t item = 0; item < gone_.size(); ++item) {
        if (gone_[item] != removed) continue;
        for (const std::size_t layer : inventory_.items[item].layers)
          freed[layer] = removed && !inventory_.layers[layer].held;
      }
    }
    std::set<std::size_t> filesystems;
    Stopwatch since_progress;
    for (std::size_t layer = 0; layer < freed.size(); ++layer) {
      if (!freed[layer]) continue;
      filesystems.insert(inventory_.layers[layer].filesystem);
      Filesystem filesystem = inventory_.filesystems[inventory_.layers[layer].filesystem];
      while (::faccessat(AT_FDCWD, inventory_.layers[layer].key().c_str(), F_OK, AT_SYMLINK_NOFOLLOW) == 0 &&
             since_progress.elapsed() < kCollectorPatience && sleep_for(20ms, stop)) {
        const Bytes before = filesystem.used.bytes;
        filesystem.refresh();
        if (filesystem.used.bytes + mib(1) < before) since_progress = {};
      }
    }
    for (const std::size_t position : filesystems) Filesystem{inventory_.filesystems[position]}.settle();
  }

  const Inventory& inventory_;
  const PruneSite& site_;
  KeepRules rules_;
  std::vector<bool> blocked_;
  std::vector<bool> gone_;
  std::set<std::size_t> failed_sources_;
  std::size_t recorded_ = 0;
  Execution result_;
};

}  // namespace

RemovalRecord record_of(const PrunePlan::Step& step, const Inventory& inventory) {
  const Inventory::ItemFacts& item = inventory.items[step.item];
  return {wall_time(), inventory.sources[item.source].name, item.kind, item.id, item.name(), step.freed, step.reason};
}

Execution execute(const PrunePlan& plan, const Inventory& inventory, const PruneSite& site,
                  const std::stop_token& stop) {
  const auto note_removing = [&](bool removing) {
    if (site.brake.note_removing && !plan.steps.empty()) site.brake.note_removing(removing);
  };
  note_removing(true);
  const ScopeExit done{[&] { note_removing(false); }};
  return Executor{inventory, site}.run(plan.steps, stop);
}

}  // namespace headroom
