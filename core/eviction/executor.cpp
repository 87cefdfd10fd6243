#include "core/eviction/executor.h"

#include <fcntl.h>

#include <algorithm>
#include <set>

#include "base/log.h"
#include "base/scope_exit.h"
#include "core/jobs/leases.h"
#include "core/jobs/ownership.h"
#include "store/state/ballast.h"
#include "store/state/job_book.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;
using Steps = std::span<const PrunePlan::Step>;

/// containerd deletes after it has answered. This is the longest wait for any one folder to go.
constexpr Duration kCollectorPatience = 3s;

class Executor {
 public:
  Executor(const Inventory& inventory, Host& host)
      : inventory_{inventory}, host_{host}, blocked_(inventory.items.size()), gone_(inventory.items.size()) {}

  Execution run(Steps steps, const std::stop_token& stop) {
    read_leases(&JobBook::relevant, leases_at_start_);
    jobs_ = leases_at_start_;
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
  Source& source_of(std::size_t item) const { return *host_.sources().at(inventory_.items[item].source); }

  /// Jobs are admitted, and claim images, while a prune runs. If the ledger cannot be read now, as on a full disk,
  /// the leases last read still stand.
  void read_leases(std::vector<Lease> (JobBook::*which)(), std::vector<Lease>& leases) try {
    const Path file = host_.state_folder() / Ledger::kFileName;
    if (::access(file.c_str(), F_OK) != 0) return;
    JobBook book{file};
    leases = (book.*which)();
    end_lapsed(leases, wall_time());
  } catch (const Error& error) {
    ledger_damaged_ = ledger_damaged_ || error.kind() == ErrorKind::corrupt;
  }

  /// A plan has what a job had claimed only if that job has released it.
  bool may_have_released(const Lease& job, const Item& item) const {
    const auto releases = [&](const Lease& lease) { return lease.released && lease.family() == job.family(); };
    const auto before = std::ranges::find(leases_at_start_, job.id, &Lease::id);
    return before != leases_at_start_.end() && is_claimed(item, *before) &&
           std::ranges::any_of(leases_at_start_, releases);
  }

  const Lease* new_claimant(const Item& item) const {
    for (const Lease& job : jobs_) {
      if (job.ended) continue;
      if (may_be_looking_up(item, job, wall_time()) || (is_claimed(item, job) && !may_have_released(job, item)))
        return &job;
    }
    return nullptr;
  }

  std::optional<std::string> obstacle_to(std::size_t item) const {
    if (ledger_damaged_) return "the ledger is damaged, so it is not known what jobs hold";
    if (const Lease* job = new_claimant(inventory_.items[item])) return "the job " + job->job + " came to hold it";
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
    read_leases(&JobBook::open, jobs_);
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
      host_.ledger().record({result_.removed.begin() + static_cast<std::ptrdiff_t>(recorded_), result_.removed.end()});
      recorded_ = result_.removed.size();
      host_.close_ledger();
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
        const Bytes before = filesystem.available.bytes;
        filesystem.refresh();
        if (filesystem.available.bytes > before + mib(1)) since_progress = {};
      }
    }
    for (const std::size_t position : filesystems) Filesystem{inventory_.filesystems[position]}.settle();
  }

  const Inventory& inventory_;
  Host& host_;
  std::vector<Lease> leases_at_start_;
  std::vector<Lease> jobs_;
  bool ledger_damaged_ = false;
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

Execution execute(const PrunePlan& plan, const Inventory& inventory, Host& host, const std::stop_token& stop) {
  const auto note_removing = [&](bool removing) {
    if (host.brake.note_removing && !plan.steps.empty()) host.brake.note_removing(removing);
  };
  note_removing(true);
  const ScopeExit done{[&] { note_removing(false); }};
  return Executor{inventory, host}.run(plan.steps, stop);
}

}  // namespace headroom
