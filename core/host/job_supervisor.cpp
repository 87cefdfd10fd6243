#include <algorithm>
#include <condition_variable>

#include "base/log.h"
#include "core/eviction/brake/turn.h"
#include "core/eviction/room.h"
#include "core/host/job_context.h"
#include "core/host/sampler.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

constexpr Duration kInterval = 200ms;
constexpr Duration kReactionTime = 1s;
constexpr Duration kScanInterval = 15s;
constexpr Duration kLongestPause = 8s;

class JobSupervisor {
 public:
  JobSupervisor(const JobContext& context, std::int64_t id)
      : context_{context}, id_{id}, ledger_{Ledger::in(context.state_folder)} {
    brake_.on_shortage([this] {
      const std::lock_guard lock{mutex_};
      room_wanted_ = true;
      woken_.notify_one();
    });
  }

  /// The brake must know the engines and the lease before the job writes.
  void prepare(const std::stop_token& stop) {
    if (!why_writes_are_hidden()) tend(false, stop);
    sample();
  }

  /// Takes in the job's very last writes.
  void finish() {
    ledger_.update_leases([&](std::vector<Lease>& leases) {
      for (Lease& lease : leases) {
        if (lease.id == id_ && lease.running()) brake_.report_to(lease, true);
      }
    });
    sample();
  }

  /// Sleeps until the next look is due, or the brake wants room.
  bool rest(const std::stop_token& stop) {
    std::unique_lock lock{mutex_};
    woken_.wait_for(lock, stop, kInterval, [&] { return room_wanted_.load(); });
    return !stop.stop_requested();
  }

  /// False once the lease has ended.
  bool look(const std::stop_token& stop) {
    sample();
    const auto own = std::ranges::find(leases_, id_, &Lease::id);
    if (own == leases_.end() || own->ended) return false;

    Filesystems filesystems;
    for (const JobDisk& disk : own->disks) filesystems.add(disk.mount);
    rooms_.clear();
    for (const Filesystem& filesystem : filesystems.all()) {
      FillRate& rate = rates_[filesystem.id];
      rate.look(clock_.elapsed(), filesystem.used);
      const std::optional<Room> room = with_reservations(
          room_to_make(filesystem, context_.config.watermarks, rate.within(kInterval + kReactionTime), {}), filesystem,
          leases_);
      if (room) rooms_[filesystem.id] = *room;
      if (const std::optional<Room> braking = brake_.room_for(filesystem))
        rooms_[filesystem.id] = larger_of(rooms_[filesystem.id], *braking);
    }
    const bool urgent = std::ranges::any_of(rooms_, [](const auto& entry) { return !entry.second.urgent.empty(); });
    if (!std::exchange(was_urgent_, urgent) && urgent) pause_ = {};
    const bool pruning = room_wanted_.exchange(false) || (!rooms_.empty() && since_scan_.elapsed() >= pause_);
    if (pruning || since_scan_.elapsed() >= kScanInterval) tend(pruning, stop);
    return true;
  }

 private:
  void sample() try {
    brake_.stand_by(!turn_.is_mine());
    leases_ = sampler_.sample(ledger_, id_);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::disk_full) throw;  // Pruning matters most when the ledger cannot be written.
  }

  void tend(bool pruning, const std::stop_token& stop) {
    pause_ = std::clamp<Duration>(pause_ * 2, 500ms, kLongestPause);
    try {
      context_.with_host(stop, [&](Host& host) {
        if (!pruning) {
          const Inventory inventory = host.scan(Purpose::catch_up);
          brake_.adopt(inventory);
          return observe_jobs(host, inventory);
        }
        host.brake = brake_.link();
        const auto room = [&](const Filesystem& filesystem) {
          return larger_of(rooms_[filesystem.id], brake_.room_for(filesystem).value_or(Room{}));
        };
        const PruneReport report = brake_.watch_prune([&] { return prune(host, {room}, stop); });
        if (report.removed.empty()) return;
        pause_ = {};
        log::info("made room while the job runs: {} pruned", to_string(report.planned.bytes));
      });
    } catch (const Error& error) {
      if (std::exchange(trouble_, error.what()) != error.what()) log::warning("{}", error.describe());
    }
    since_scan_ = {};
  }

  const JobContext& context_;
  const std::int64_t id_;
  Ledger ledger_;
  std::mutex mutex_;
  std::condition_variable_any woken_;
  std::atomic<bool> room_wanted_{false};
  const BrakeTurn turn_{context_.state_folder};
  Brake brake_{context_.config, false};
  Sampler sampler_{brake_};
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

void attend(const JobContext& context, std::int64_t lease, const std::stop_token& stop,
            const std::function<void()>& ready) {
  JobSupervisor supervisor{context, lease};
  supervisor.prepare(stop);
  if (ready) ready();
  while (supervisor.look(stop) && supervisor.rest(stop)) continue;
  supervisor.finish();
}

}  // namespace headroom
