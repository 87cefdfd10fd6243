#include "core/host/host.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "core/host/sources.h"
#include "core/inventory/accounts.h"
#include "core/jobs/leases.h"
#include "core/jobs/ownership.h"
#include "core/sources/cache/source.h"
#include "store/state/job_book.h"
#include "store/state/pin_copy.h"

namespace headroom {
namespace {

/// Bounds the memory for reports that no scan has taken yet.
constexpr std::size_t kMostReportedUses = 10000;

void record_samples(const Inventory& inventory, Index& index) {
  const std::vector<Account> accounts = draw_accounts(inventory);
  const Index::Batch batch{index};
  for (std::size_t i = 0; i < accounts.size(); ++i) {
    const Inventory::FilesystemFacts& filesystem = inventory.filesystems[i];
    if (filesystem.watched)
      index.add_sample({inventory.time, filesystem.mount, filesystem.used.bytes, accounts[i].by_kind()});
  }
}

}  // namespace

Host::Host(Config config, Path state_folder)
    : config_{std::move(config)}, state_folder_{std::move(state_folder)}, index_{state_folder_ / "index.db"} {}

Ledger& Host::ledger() {
  try {
    if (!ledger_) ledger_.emplace(state_folder_ / Ledger::kFileName);
    return *ledger_;
  } catch (const Error& error) {
    throw unreadable_ledger(error);
  }
}

Error Host::unreadable_ledger(const Error& cause) {
  ledger_.reset();
  if (cause.kind() != ErrorKind::corrupt) return cause;
  return Error{
      cause.kind(), cause.what(),
      Hint{"it holds the pins, so nothing is pruned; restore it from a backup, or run headroom doctor --repair"}};
}

/// A ledger that was never written holds nothing, and a full disk may not let one be made.
bool Host::has_ledger() const {
  struct stat status {};
  return ledger_ ||
         (::stat((state_folder_ / Ledger::kFileName).c_str(), &status) == 0 ? status.st_size > 0 : errno != ENOENT);
}

std::vector<std::string> Host::pins() {
  if (!has_ledger()) return {};
  Ledger& opened = ledger();
  try {
    return opened.pins();
  } catch (const Error& error) {
    throw unreadable_ledger(error);
  }
}

Inventory Host::scan(Purpose purpose, const std::vector<Path>& also) {
  // A source that is still there keeps its object, which another thread may be following.
  std::vector<std::shared_ptr<Source>> found = find_sources(config_);
  if (std::shared_ptr<Source> cache = find_cache(config_.cache, state_folder_)) found.push_back(std::move(cache));
  for (std::shared_ptr<Source>& source : found) {
    const auto known = std::ranges::find(sources_, source->name(), &Source::name);
    if (known != sources_.end()) source = *known;
    source->ask_brake_by(brake.steps_paused);
  }
  sources_ = std::move(found);

  ReportedUses reported;
  {
    const std::lock_guard lock{reported_mutex_};
    reported.swap(reported_);
  }
  index_.return_to_disk();
  Inventory inventory = headroom::scan(sources_, index_, {purpose, state_folder_, also}, reported);
  for (const auto& [source, uses] : reported) {
    for (const auto& [used, time] : uses) note(source, {used, time});
  }
  std::vector<std::string> names(sources_.size());
  std::ranges::transform(sources_, names.begin(), &Source::name);
  index_.keep_sources(names);
  record_samples(inventory, index_);
  if (index_.trouble()) inventory.warnings.push_back(fmt::format("the index is kept in memory: {}", *index_.trouble()));
  return inventory;
}

Holds Host::holds(const Inventory& inventory) {
  KeepRules rules{config_.min_age, pins(), config_.prune_unpushed};
  PinCopy{state_folder_}.check(rules.pins);
  std::vector<Lease> leases;
  ledger_.reset();  // On a full disk, the ledger takes only one connection at a time.
  try {
    if (has_ledger()) {
      JobBook book{state_folder_ / Ledger::kFileName};
      rules.built_by_jobs = book.built_images();
      leases = book.relevant();
    }
  } catch (const Error& error) {
    throw unreadable_ledger(error);
  }
  end_lapsed(leases, wall_time());
  Holds holds = find_holds(inventory, rules);
  apply_leases(inventory, leases, config_.min_age, holds);
  return holds;
}

void Host::note(const std::string& source, const Activity& activity) {
  const std::lock_guard lock{reported_mutex_};
  std::map<std::string, TimePoint>& uses = reported_[source];
  if (activity.used.empty() || (uses.size() >= kMostReportedUses && !uses.contains(activity.used))) return;
  uses[activity.used] = std::max(uses[activity.used], activity.time);
}

}  // namespace headroom
