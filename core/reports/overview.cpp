#include "core/reports/overview.h"

#include <algorithm>

#include "core/jobs/leases.h"
#include "store/state/ledger.h"

namespace headroom {
namespace {

constexpr int kJobsShown = 30;
constexpr std::size_t kRemovalsShown = 30;

/// A removal's record names its source. One that has nothing left anywhere may have been on any disk.
bool may_have_held(const Overview& overview, const Overview::Disk& disk, const std::string& source) {
  const auto holds = [&](const Overview::Disk& each) {
    return std::ranges::count(each.account.owners, source, &Account::Owner::name) > 0;
  };
  return holds(disk) || (disk.filesystem.watched && std::ranges::none_of(overview.disks, holds));
}

void add_removals(std::vector<RemovalRecord> removals, TimePoint since, Overview& overview) {
  for (const RemovalRecord& removal : removals) {
    for (Overview::Disk& disk : overview.disks) {
      if (may_have_held(overview, disk, removal.source)) mark_removal(removal.time, removal.planned.bytes, disk.prunes);
    }
    if (removal.time <= since) continue;
    ++overview.removed[to_string(removal.kind)].items;
    overview.removed[to_string(removal.kind)].planned += removal.planned.bytes;
  }
  removals.resize(std::min(removals.size(), kRemovalsShown));
  overview.removals.assign(removals.begin(), removals.end());
}

void add_history(Host& host, TimePoint removed_since, Overview& overview) {
  if (!Ledger::exists_in(host.state_folder())) return;
  Ledger ledger = host.ledger();
  add_removals(ledger.removals(), removed_since, overview);
  overview.past_jobs = ledger.past_jobs({}, {}, kJobsShown);
  overview.pauses = ledger.pauses();
  std::vector<Lease> leases = ledger.open_leases();
  end_lapsed(leases, wall_time());
  overview.bring_up_to_date(std::move(leases));
}

void add_cache(const Host& host, Overview& overview) try {
  const Path folder = host.config().cache.folder(host.state_folder());
  std::error_code ignored;
  if (is_directory(folder, ignored)) overview.cache = Cache{folder}.stats();
} catch (const Error& error) {
  overview.warnings.push_back(error.describe());
}

}  // namespace

void Overview::bring_up_to_date(std::vector<Lease> leases) {
  std::erase_if(leases, [](const Lease& lease) { return lease.ended.has_value(); });
  open_jobs = std::move(leases);
  for (Disk& disk : disks) {
    disk.reserved = reserved_on(open_jobs, disk.filesystem.mount);
    try {
      disk.filesystem.refresh();
    } catch (const Error& error) {
      warnings.push_back(error.describe());
    }
  }
}

Overview draw_overview(Host& host, const Inventory& inventory, TimePoint removed_since) {
  const Config& config = host.config();
  Overview overview{.time = inventory.time,
                    .host = host_name(),
                    .labels = host_labels(config.labels),
                    .resources = read_resources(),
                    .engine = main_engine(inventory),
                    .warnings = inventory.warnings};
  for (const Inventory::SourceFacts& source : inventory.sources) {
    overview.sources.push_back({source.kind, source.name, source.engine, source.problem});
  }
  const std::vector<Account> accounts = draw_accounts(inventory);
  const std::vector<DiskSample> samples = host.index().timeline();
  for (std::size_t i = 0; i < accounts.size(); ++i) {
    const Inventory::FilesystemFacts& filesystem = inventory.filesystems[i];
    Overview::Disk& disk =
        overview.disks.emplace_back(Overview::Disk{filesystem, accounts[i], config.watermarks.low_of(filesystem.size),
                                                   config.watermarks.high_of(filesystem.size)});
    std::ranges::copy_if(samples, std::back_inserter(disk.timeline), [&](const DiskSample& sample) {
      return sample.mount == filesystem.mount.native() && sample.time <= inventory.time;
    });
  }

  const Usage usage{inventory};
  const KeepRules rules = host.keep_rules_to_show();
  const Holds holds = find_holds(inventory, rules);
  overview.ledger_problem = rules.ledger_problem;
  try {
    if (!rules.ledger_problem) add_history(host, removed_since, overview);
  } catch (const Error& error) {
    overview.ledger_problem = error.describe();
  }
  const Spaces reclaimable = usage.freed_by(unheld(holds));
  for (std::size_t i = 0; i < reclaimable.size(); ++i) overview.disks[i].reclaimable = reclaimable[i];
  overview.tiles = draw_tiles(inventory, usage, holds);
  add_cache(host, overview);
  return overview;
}

}  // namespace headroom
