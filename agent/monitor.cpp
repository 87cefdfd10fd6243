#include "agent/monitor.h"

#include <fmt/core.h>

#include <algorithm>

namespace headroom {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLongestSilence = 30s;
constexpr Duration kLongestTimeUnscanned = 1h;

CacheTraffic::Lookups read(const registry::Traffic::Lookups& lookups) { return {lookups.hits, lookups.misses}; }

}  // namespace

void Monitor::observe(Host& host, const Inventory& inventory) {
  Overview fresh = draw_overview(host, inventory, counted_until_);
  if (!fresh.removals.empty()) counted_until_ = std::max(counted_until_, fresh.removals.front().time);
  const std::lock_guard lock{mutex_};
  for (const auto& [kind, earlier] : overview_ ? overview_->removed : decltype(fresh.removed){}) {
    fresh.removed[kind].items += earlier.items;
    fresh.removed[kind].planned += earlier.planned;
  }
  overview_ = std::move(fresh);
  since_scan_ = {};
}

void Monitor::note_look(std::vector<Lease> leases, const std::vector<Pause>& pauses, bool has_room) {
  has_room_ = has_room;
  const std::lock_guard lock{mutex_};
  leases_ = std::move(leases);
  for (const Pause& pause : pauses) {
    const auto known = std::ranges::find(pauses_, pause.since, &Pause::since);
    Overview::Paused& sum = paused_[pause.kind];
    sum.times += known == pauses_.end() ? 1 : 0;
    sum.length += pause.length - (known == pauses_.end() ? Duration{} : known->length);
  }
  pauses_ = pauses;
  since_look_ = {};
}

std::optional<Overview> Monitor::overview() {
  std::unique_lock lock{mutex_};
  std::optional<Overview> current = overview_;
  std::vector<Lease> leases = leases_;
  if (current) current->paused = paused_;
  for (const Pause& pause : current ? pauses_ : std::vector<Pause>{}) keep_pause(pause, current->pauses);
  lock.unlock();
  if (!current) return std::nullopt;
  current->bring_up_to_date(std::move(leases));
  current->traffic = {read(traffic_.manifests), read(traffic_.blobs), Bytes{traffic_.served_bytes}};
  return current;
}

Benefit Monitor::benefit(const Overview& overview) {
  const std::lock_guard lock{benefit_mutex_};
  if (since_benefit_.elapsed() < benefit_took_ * 20) return benefit_;
  since_benefit_ = {};
  benefit_ = overview.find_benefit();
  benefit_took_ = since_benefit_.elapsed();
  return benefit_;
}

std::optional<std::string> Monitor::trouble() {
  const std::lock_guard lock{mutex_};
  if (!overview_) return "the first scan has not ended yet";
  if (since_look_.elapsed() > kLongestSilence)
    return fmt::format("the disks were last looked at {} ago", to_string(since_look_.elapsed()));
  if (since_scan_.elapsed() > kLongestTimeUnscanned)
    return fmt::format("the last scan ended {} ago", to_string(since_scan_.elapsed()));
  if (overview_->ledger_problem) return "the ledger cannot be read, so nothing is pruned; run headroom doctor";
  return std::nullopt;
}

}  // namespace headroom
