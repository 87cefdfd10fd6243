#include "core/host/host.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "core/host/configuration.h"
#include "core/inventory/accounts.h"
#include "core/inventory/projects.h"
#include "core/inventory/scan_steps.h"
#include "core/jobs/leases.h"
#include "core/jobs/origins.h"
#include "core/sources/cache/source.h"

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

/// The cache drops what it has to, so it does not count as a registry that has an image.
void discount_own_registry(const HttpConfig& http, Inventory& inventory) {
  for (Item& item : inventory.items) {
    if (item.restore != Restore::pull || item.names.empty() || item.repositories.empty()) continue;
    if (!std::ranges::all_of(item.repositories, std::bind_front(&HttpConfig::may_keep, &http))) continue;
    item.restore = Restore::never;
    item.pushed_by_build = false;
  }
}

void give_shares(const Config& config, Inventory& inventory) {
  if (config.projects.empty()) return;
  std::set<std::string> projects;
  for (const Inventory::ItemFacts& item : inventory.items) {
    for (std::string& project : projects_of(item.origin)) projects.insert(std::move(project));
  }
  for (const std::string& project : projects) {
    if (const std::optional<Amount> share = config.share_of(project)) inventory.project_shares[project] = *share;
  }
}

}  // namespace

Host::Host(Config config, Path state_folder)
    : config_{std::move(config)}, state_folder_{std::move(state_folder)}, index_{state_folder_ / "index.db"} {}

std::vector<std::string> Host::pins() const {
  return Ledger::exists_in(state_folder_) ? ledger().pins() : std::vector<std::string>{};
}

std::vector<Lease> Host::recent_leases() const try {
  std::vector<Lease> leases = Ledger::exists_in(state_folder_) ? ledger().relevant_leases() : std::vector<Lease>{};
  end_lapsed(leases, wall_time());
  return leases;
} catch (const Error& error) {
  log::debug("{}", error.what());
  return {};
}

Inventory Host::scan(Purpose purpose, const std::vector<Path>& also) {
  // A source that is still there keeps its object, which another thread may be following.
  std::vector<std::shared_ptr<Source>> found = find_sources(config_);
  if (std::shared_ptr<Source> cache = find_cache(config_, state_folder_)) found.push_back(std::move(cache));
  for (std::shared_ptr<Source>& source : found) {
    const auto known = std::ranges::find(sources_, source->name(), &Source::name);
    if (known != sources_.end() && &(*known)->kind() == &source->kind()) source = *known;
    source->ask_brake_by(brake.steps_paused);
  }
  sources_ = std::move(found);

  for (const std::shared_ptr<Source>& source : sources_) {
    std::map<uid_t, bool> trusted;
    for (const auto& [user, activity] : claimed_uses_) {
      if (!trusted.contains(user)) trusted[user] = user == ::geteuid() || may_use(user, source->name());
      if (trusted[user]) note(source->name(), activity);
    }
  }
  claimed_uses_.clear();

  ReportedUses reported;
  {
    const std::lock_guard lock{reported_mutex_};
    reported.swap(reported_);
  }
  index_.return_to_disk();
  const std::vector<Path> usual_roots = config_.discover ? std::vector<Path>{"/var/lib/docker"} : std::vector<Path>{};
  const std::vector<Lease> leases = recent_leases();
  Inventory inventory = headroom::scan(
      sources_, index_, {purpose, state_folder_, also, usual_roots, !leases.empty(), stale_mounts_}, reported);
  stale_mounts_.clear();
  for (const Item& item : inventory.items) {
    if (item.id.starts_with(kStaleMount)) stale_mounts_.insert(item.id.substr(kStaleMount.size()));
  }
  // The jobs are read again, as the scan may have seen what they began meanwhile.
  find_origins(inventory, index_, recent_leases());
  give_shares(config_, inventory);
  if (config_.http) discount_own_registry(*config_.http, inventory);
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

KeepRules Host::keep_rules_to_show() const try { return keep_rules(); } catch (const Error& error) {
  return {.ledger_problem = error.describe()};
}

void Host::note(const std::string& source, const Activity& activity) {
  const std::lock_guard lock{reported_mutex_};
  std::map<std::string, TimePoint>& uses = reported_[source];
  if (activity.used.empty() || (uses.size() >= kMostReportedUses && !uses.contains(activity.used))) return;
  uses[activity.used] = std::max(uses[activity.used], activity.time);
}

}  // namespace headroom
