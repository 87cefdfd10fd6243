#include "agent/background_work.h"

#include <algorithm>

#include "base/log.h"
#include "base/scope_exit.h"
#include "base/text.h"
#include "core/dedupe/dedupe.h"
#include "render/prune.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;
using Rank = SharedHost::Rank;

/// After activity the index catches up once the sources are quiet, and at the latest after the longest lag.
constexpr Duration kQuietTime = 2s;
constexpr Duration kLongestLag = 30s;
/// Layouts and builders send no events, and new engines appear.
constexpr Duration kScanInterval = 5min;
constexpr Duration kScanIntervalDuringJobs = 10s;
constexpr Duration kLongestPrunePause = 16s;

}  // namespace

BackgroundWork::BackgroundWork(SharedHost& host, DiskWatcher& disks, Brake& brake, JobWatcher& jobs, NodeService& node,
                               Monitor& monitor, bool dry_run)
    : host_{host},
      disks_{disks},
      brake_{brake},
      jobs_{jobs},
      node_{node},
      monitor_{monitor},
      dry_run_{dry_run},
      scanner_{[this](const std::stop_token& stop) {
        host_.use(Rank::request, stop, [&](Host& taken, const std::stop_token&) { scan(taken); });
      }},
      pruner_{[this](const std::stop_token& stop) {
        host_.use(Rank::room, stop, std::bind_front(&BackgroundWork::prune, this));
      }},
      collector_leader_{[this](const std::stop_token& stop) {
        host_.use(Rank::request, stop, std::bind_front(&BackgroundWork::lead_collectors, this));
      }},
      deduper_{[this](const std::stop_token& stop) {
        use_idle_io_priority();
        host_.use(Rank::chore, stop, std::bind_front(&BackgroundWork::dedupe, this));
      }} {
  scanner_.wake();
  brake_.on_shortage([this] {
    if (!pruner_.busy()) pruner_.wake();
  });
}

BackgroundWork::~BackgroundWork() {
  brake_.on_shortage({});
  for (Worker* worker : {&scanner_, &pruner_, &collector_leader_, &deduper_}) worker->request_stop();
}

void BackgroundWork::tick() {
  const Duration now = clock_.elapsed();
  const DiskWatcher::Pressure before = std::exchange(pressure_, disks_.look(pruner_.busy()));
  if (pressure_ > before) prune_pause_ = Duration{};
  if (pressure_ != DiskWatcher::Pressure::none && !pruner_.busy()) {
    // A job that ends lets go of its images, so news from an engine cuts a pause short.
    const bool news = last_activity_.load() > last_prune_.load();
    const Duration pause = news ? std::min<Duration>(prune_pause_, 1s) : prune_pause_.load();
    if (now >= last_prune_.load() + pause) pruner_.wake();
  }
  if (scanner_.busy() || pruner_.busy()) return;
  if (pressure_ == DiskWatcher::Pressure::none && now - ballast_tried_ >= kQuietTime && disks_.lacks_ballast()) {
    ballast_tried_ = now;
    disks_.restore_ballast();
  }
  if (now >= next_lead_.load() && !collector_leader_.busy() && !disks_.caches_near_collection().empty())
    collector_leader_.wake();

  const Duration since_scan = now - last_scan_.load();
  const bool behind = last_change_.load() > last_scan_.load();
  const bool quiet = now - last_change_.load() >= kQuietTime;
  if (since_scan >= (disks_.has_jobs() ? kScanIntervalDuringJobs : kScanInterval) ||
      (behind && (quiet || since_scan >= kLongestLag))) {
    scanner_.wake();
  } else if (!deduper_.busy() && dedupe_due_.exchange(false)) {
    deduper_.wake();
  }
}

void BackgroundWork::scan(Host& host) {
  last_scan_ = clock_.elapsed();
  host.brake = brake_.link();
  const Inventory inventory = host.scan(Purpose::catch_up);

  warn_once(scan_warnings_, inventory.warnings);
  disks_.adopt(inventory);
  disks_.restore_ballast();
  follow(host);
  jobs_.observe(host, inventory);
  node_.observe(host, inventory);
  monitor_.observe(host, inventory);
  log::debug("scanned {}", counted(inventory.items.size(), "item"));

  std::size_t fingerprint = 0;
  for (const Layer& layer : inventory.layers) {
    if (!layer.stamp.empty()) fingerprint += std::hash<std::string>{}(layer.key() + layer.stamp);
  }
  const bool changed = std::exchange(layers_fingerprint_, fingerprint) != fingerprint;
  if (changed && host.config().dedupe && !dry_run_) dedupe_due_ = true;
}

void BackgroundWork::follow(Host& host) {
  std::erase_if(followers_, [&](const auto& follower) {
    return std::ranges::count(host.sources(), follower.first, &Source::name) == 0;
  });
  for (const std::shared_ptr<Source>& source : host.sources()) {
    followers_.try_emplace(source->name(), [this, &host, source](const std::stop_token& stop) {
      source->follow(stop, [&](const Activity& activity) {
        host.note(source->name(), activity);
        jobs_.sample_soon();  // The command that caused the event is about to end.
        last_activity_ = clock_.elapsed();
        scan_soon();
      });
    });
  }
}

void BackgroundWork::prune(Host& host, const std::stop_token& stop) {
  const Stopwatch took;
  const ScopeExit finish{[&] { last_prune_ = clock_.elapsed(); }};
  prune_pause_ = std::clamp<Duration>(prune_pause_.load() * 2, 1s, kLongestPrunePause);
  PruneReport done;
  try {
    const auto room = [&](const Filesystem& filesystem) { return disks_.take_room(filesystem); };
    done = brake_.watch_prune([&] { return headroom::prune(host, {room, dry_run_}, stop); });
  } catch (const Error& error) {
    jobs_.after_prune();
    return warn_once(prune_warnings_, {error.describe()});
  }
  report(done);
  jobs_.after_prune();
  if (done.removed.empty() || dry_run_) return;
  scan_soon();
  prune_pause_ = Duration{};
  disks_.set_reaction_time(took.elapsed() / done.removed.size());
  disks_.restore_ballast();
}

void BackgroundWork::lead_collectors(Host& host, const std::stop_token& stop) {
  lead_pause_ = std::clamp<Duration>(lead_pause_ * 2, 2s, kLongestLag);
  const ScopeExit finish{[&] { next_lead_ = clock_.elapsed() + lead_pause_; }};
  scan(host);  // Between scans, all growth of a disk is taken for cache.
  for (const CollectedCache& cache : disks_.caches_near_collection()) {
    PruneReport done = prune_ahead_of_collector(host, cache, dry_run_, stop);
    if (done.removed.empty()) continue;
    log::info("pruning ahead of the collector of {}", cache.source);
    done.filesystems.clear();  // Falling short of this is no shortage.
    report(done);
    if (!dry_run_) lead_pause_ = {};
  }
}

void BackgroundWork::report(const PruneReport& report) {
  node_.after_prune(report);
  std::vector<std::string> warnings;
  std::ranges::copy_if(report.warnings, std::back_inserter(warnings),
                       [&](const auto& text) { return !scan_warnings_.contains(text); });
  for (const RemovalRecord& left : report.left)
    warnings.push_back(fmt::format("left {} {}: {}", to_string(left.kind), left.name, left.reason));
  warn_once(prune_warnings_, warnings);

  const std::set<std::string> said = std::exchange(dry_removals_, {});
  for (const RemovalRecord& removal : report.removed) {
    if (dry_run_) dry_removals_.insert(removal.id);
    if (said.contains(removal.id)) continue;
    log::info("{} {} {} ({}): {}", dry_run_ ? "would remove" : "removed", to_string(removal.kind), removal.name,
              to_string(removal.planned.bytes), removal.reason);
  }
  const bool pruned = !dry_run_ && !report.removed.empty();
  if (pruned) log::info("planned {}, freed {}", to_string(report.planned.bytes), to_string(report.freed.bytes));
  if (std::exchange(missing_goal_, !report.reached_goal()) && !pruned) return;
  for (const PruneReport::Outcome& outcome : report.filesystems) {
    if (!outcome.missing.empty()) log::warning("{}", describe_miss(outcome));
  }
}

void BackgroundWork::dedupe(Host& host, const std::stop_token& stop) {
  const DedupeReport report = host.dedupe(false, stop, XfsEstimate::skip);
  std::vector<std::string> warnings = report.warnings;
  std::erase_if(warnings, [&](const std::string& text) { return scan_warnings_.contains(text); });
  warn_once(dedupe_warnings_, warnings);
  if (report.planned > Bytes{})
    log::info("deduped: planned {}, freed {}", to_string(report.planned), to_string(report.freed));
  if (report.interrupted) dedupe_due_ = true;
}

void BackgroundWork::warn_once(std::set<std::string>& said, const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) {
    if (!said.contains(warning)) log::write(log::Level::warning, warning);
  }
  said = {warnings.begin(), warnings.end()};
}

}  // namespace headroom
