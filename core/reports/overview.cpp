#include "core/reports/overview.h"

#include <algorithm>

#include "base/text.h"
#include "core/eviction/replay/replay.h"
#include "core/jobs/leases.h"
#include "core/reports/explanation.h"
#include "store/state/ledger.h"

namespace headroom {
namespace {

constexpr int kJobsShown = 30;
constexpr std::size_t kRemovalsShown = 30;
constexpr std::size_t kEntriesShown = 30;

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

Overview::Entry entry_of(const Inventory& inventory, std::size_t position, Bytes size, std::string note) {
  const Inventory::ItemFacts& item = inventory.items[position];
  return {to_string(item.kind),
          item.name(),
          projects_of(item.origin),
          size,
          std::max(inventory.time - item.last_used, Duration{}),
          std::move(note)};
}

/// Items that go together are one entry, under the name of an image if one of them is.
std::vector<Overview::Entry> next_to_go(const Inventory& inventory, const Usage& usage, const Holds& holds) {
  const PrunePlan plan = order_of_going(inventory, usage, holds);
  std::vector<Overview::Entry> entries;
  for (auto first = plan.steps.begin(); first != plan.steps.end() && entries.size() < kEntriesShown;) {
    const auto end =
        std::find_if(first, plan.steps.end(), [&](const PrunePlan::Step& step) { return step.group != first->group; });
    const auto named = std::max_element(first, end, [&](const PrunePlan::Step& a, const PrunePlan::Step& b) {
      return std::pair{!inventory.items[a.item].names.empty(), a.freed.bytes} <
             std::pair{!inventory.items[b.item].names.empty(), b.freed.bytes};
    });
    Bytes freed;
    for (auto step = first; step != end; ++step) freed += step->freed.bytes;
    std::vector<std::string> notes;
    if (end - first > 1) notes.push_back("with " + counted(end - first - 1, "other item"));
    if (holds[named->item]) notes.emplace_back("still within min_age");
    entries.push_back(entry_of(inventory, named->item, freed, join(notes, "; ")));
    first = end;
  }
  return entries;
}

std::vector<Overview::Entry> largest_debris(const Inventory& inventory, const Usage& usage) {
  std::vector<Overview::Entry> entries;
  for (std::size_t i = 0; i < inventory.items.size(); ++i) {
    if (const std::optional<Debris>& debris = inventory.items[i].debris)
      entries.push_back(entry_of(inventory, i, total(usage.freed_by({&i, 1})).bytes, debris->cause));
  }
  std::ranges::stable_sort(entries, std::greater{}, &Overview::Entry::size);
  entries.resize(std::min(entries.size(), kEntriesShown));
  return entries;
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
  overview.projects = draw_tiles(inventory, usage, holds);
  overview.next = next_to_go(inventory, usage, holds);
  overview.debris = largest_debris(inventory, usage);
  overview.find_benefit =
      std::bind_front(headroom::find_benefit, host.state_folder(), config, room_for_items(inventory));
  add_cache(host, overview);
  return overview;
}

}  // namespace headroom
