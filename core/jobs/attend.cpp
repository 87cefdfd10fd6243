#include <algorithm>

#include "base/log.h"
#include "core/jobs/desk.h"
#include "core/jobs/sampler.h"
#include "core/prune/pressure.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

constexpr Duration kInterval = 200ms;
constexpr Duration kReactionTime = 1s;
constexpr Duration kScanInterval = 15s;
constexpr Duration kLongestPause = 8s;

class Attendant {
 public:
  Attendant(const Desk& desk, std::int64_t id) : desk_{desk}, id_{id}, book_{desk.ledger_file()} {}

  /// False once the lease has ended.
  bool look(const std::stop_token& stop) {
    try {
      leases_ = sampler_.sample(book_, id_);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::disk_full) throw;  // Pruning matters most when the ledger cannot be written.
    }
    const auto own = std::ranges::find(leases_, id_, &Lease::id);
    if (own == leases_.end() || own->ended) return false;

    Filesystems filesystems;
    for (const JobDisk& disk : own->disks) filesystems.add(disk.mount);
    rooms_.clear();
    for (const Filesystem& filesystem : filesystems.all()) {
      FillRate& rate = rates_[filesystem.id];
      rate.look(clock_.elapsed(), filesystem.used);
      const std::optional<Room> room = with_reservations(
          room_to_make(filesystem, desk_.config.watermarks, rate.within(kInterval + kReactionTime), {}), filesystem,
          leases_);
      if (room) rooms_[filesystem.id] = *room;
    }
    const bool urgent = std::ranges::any_of(rooms_, [](const auto& entry) { return !entry.second.urgent.empty(); });
    if (!std::exchange(was_urgent_, urgent) && urgent) pause_ = {};
    const bool pruning = !rooms_.empty() && since_scan_.elapsed() >= pause_;
    if (pruning || since_scan_.elapsed() >= kScanInterval) tend(pruning, stop);
    return true;
  }

 private:
  void tend(bool pruning, const std::stop_token& stop) {
    pause_ = std::clamp<Duration>(pause_ * 2, 500ms, kLongestPause);
    try {
      desk_.with_host(stop, [&](Host& host) {
        if (!pruning) return observe_jobs(host, host.scan(Purpose::catch_up));
        const PruneReport report =
            prune(host, {[&](const Filesystem& filesystem) { return rooms_[filesystem.id]; }}, stop);
        if (report.removed.empty()) return;
        pause_ = {};
        log::info("made room while the job runs: {} pruned", to_string(report.planned.bytes));
      });
    } catch (const Error& error) {
      if (std::exchange(trouble_, error.what()) != error.what()) log::warning("{}", error.describe());
    }
    since_scan_ = {};
  }

  const Desk& desk_;
  const std::int64_t id_;
  JobBook book_;
  Sampler sampler_;
  std::vector<Lease> leases_;
  std::map<std::string, FillRate> rates_;
  std::map<std::string, Room> rooms_;
  const Stopwatch clock_;
  Stopwatch since_scan_;
  Duration pause_{};
  bool was_urgent_ = false;
  std::string trouble_;
};

}  // namespace

void attend(const Desk& desk, std::int64_t lease, const std::stop_token& stop) {
  for (Attendant attendant{desk, lease}; attendant.look(stop) && sleep_for(kInterval, stop);) continue;
}

}  // namespace headroom
