#include <fmt/core.h>

#include <algorithm>

#include "base/scope_exit.h"
#include "base/text.h"
#include "core/eviction/brake/brake.h"
#include "core/host/job_context.h"
#include "core/host/outlook.h"
#include "core/jobs/allowance.h"
#include "core/jobs/leases.h"
#include "core/jobs/needs.h"
#include "os/process_tree.h"
#include "os/resources.h"
#include "store/state/ballast.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLookInterval = 100ms;
/// While nothing else changes, items grow old enough to go and jobs write what they had reserved.
constexpr Duration kScanInterval = 3s;
/// Nothing tells of a job that fails in its checkout. Its lease then ends by this, or with the runner's next job.
constexpr Duration kLongestCheckout = 10min;
constexpr std::ptrdiff_t kMostLeasesPerUser = 256;
constexpr std::size_t kPrunedListed = 20;

class WaitingJob {
 public:
  WaitingJob(const JobContext& context, const JobStart& start, const Caller& caller, const std::stop_token& stop)
      : context_{context}, start_{start}, caller_{caller}, stop_{stop}, ledger_{Ledger::in(context.state_folder)} {}

  Admission run() {
    Lease wanted = draft();
    if (take_over(wanted) || !limit_need(wanted)) return std::move(result_);
    guessed_ = wanted.guessed;
    enqueue(std::move(wanted));
    const ScopeExit leave_queue{[&] { withdraw(); }};
    std::set<std::int64_t> running_at_last_scan;
    std::optional<Stopwatch> since_scan;
    for (const Stopwatch waited; !result_.lease; sleep_for(kLookInterval, stop_)) {
      throw_if_stopped();
      const bool changed = running_ != running_at_last_scan || (since_scan && since_scan->elapsed() >= kScanInterval);
      if (try_to_begin(context_.dry_run)) break;
      if (!since_scan || (first_in_line_ && changed)) {
        running_at_last_scan = running_;
        make_room(false);
        since_scan.emplace();
        if (try_to_begin(false)) break;
      }
      if (!outlook_.hopeful || waited.elapsed() >= start_.wait) return give_up(waited.elapsed());
    }
    return std::move(result_);
  }

 private:
  static bool lacks_memory(const Lease& own, const std::vector<Lease>& leases) {
    return own.memory_need > Bytes{} && reserved_memory(as_if_admitted(leases, own.id)) > read_resources().memory;
  }

  /// A guess only keeps a job from starting beside others, and only if those matter.
  static bool is_worth_waiting(const Lease& guess, const std::vector<Lease>& leases) {
    return std::ranges::any_of(guess.disks, [&](const JobDisk& disk) {
      Bytes of_others = expected_on(leases, disk.mount).bytes;
      for (const Lease& other : leases) {
        const auto same = std::ranges::find(other.disks, disk.mount, &JobDisk::mount);
        if (other.running() && same != other.disks.end()) of_others += same->peak.bytes;
      }
      return disk.need.bytes > Bytes{} && of_others * 10 > disk.need.bytes;
    });
  }

  /// A job must not be refused for room that no one has tried to make.
  void throw_if_stopped() const {
    if (stop_.stop_requested()) throw Error{ErrorKind::unreachable, "the wait for room was cut short"};
  }

  Lease draft() {
    lineage_ = lineage_of(caller_.pid);
    const auto followed = std::ranges::find(lineage_, start_.process, [](const auto& each) { return each.id.pid; });
    if (lineage_.empty())
      throw Error{ErrorKind::failed, "the job's process cannot be seen from here",
                  Hint{"run the hook on the agent's own host"}};
    // A caller in another PID namespace names processes by other numbers.
    job_process_ = followed != lineage_.end()
                       ? followed->id
                       : lineage_[std::min<std::size_t>(start_.is_command ? 0 : 2, lineage_.size() - 1)].id;

    if (!known_engine_roots(ledger_))
      context_.with_host(stop_, [](Host& host) { observe_jobs(host, host.scan(Purpose::catch_up)); });
    const std::vector<Path> engine_roots = known_engine_roots(ledger_).value_or(std::vector<Path>{});
    std::vector<Path> places = engine_roots;
    if (start_.workspace.is_absolute()) places.push_back(start_.workspace);
    const std::vector<Lease> runs = earlier_runs(ledger_, start_.job, caller_.user);
    Lease lease{.job = start_.job,
                .run = start_.run,
                .runner = start_.runner,
                .user = caller_.user,
                .process = lineage_.front().id,  // While it waits, it lasts only as long as the caller does.
                .workspace = start_.workspace,
                .asked = wall_time(),
                .expires = wall_time() + context_.config.jobs.max_time,
                .disks = expected_disks(runs, context_.config, places),
                .memory_need = start_.need_memory.value_or(Bytes{}),
                .claims = start_.claims,
                .is_command = start_.is_command,
                .is_build = start_.builds,
                .project = start_.project};
    result_.basis = start_.need || start_.need_inodes ? "asked"
                    : !start_.planned.empty()         ? "planned"
                    : runs.empty()                    ? "default"
                                                      : "history";
    if (result_.basis == "default" && !context_.config.jobs.need) guess_need(ledger_, lease);
    for (JobDisk& disk : lease.disks) {
      const Space size = filesystem_of(disk).size;
      disk.apart = start_.builds && !engine_roots.empty() && std::ranges::count(engine_roots, disk.mount) == 0;
      if (result_.basis == "asked") {
        disk.need = {parse_size(start_.need.value_or("0")).of(size.bytes),
                     parse_count(start_.need_inodes.value_or("0")).of(size.inodes)};
      } else if (result_.basis == "planned") {
        disk.need = larger_of(start_.planned.contains(disk.mount) ? start_.planned.at(disk.mount) : Space{},
                              start_.plan_is_partial ? disk.need : Space{});
      }
      if (size.inodes == 0) disk.need.inodes = 0;
    }
    return lease;
  }

  void follow_job(Lease& lease) const {
    const Duration granted = context_.config.jobs.max_time;
    lease.process = start_.before_checkout ? std::nullopt : std::optional{job_process_};
    lease.expires = lease.process ? *lease.admitted + granted : wall_time() + std::min(granted, kLongestCheckout);
  }

  /// A job that was admitted before its checkout goes on under that lease, so it waits once and has one record.
  bool take_over(const Lease& wanted) {
    const auto is_own = [&](const Lease& lease) {
      return lease.running() && !lease.process && lease.user == wanted.user && lease.runner == wanted.runner &&
             lease.run == wanted.run;
    };
    if (wanted.is_command || wanted.runner.empty() || std::ranges::none_of(ledger_.open_leases(), is_own)) return false;
    ledger_.update_leases([&](std::vector<Lease>& leases) {
      const auto own = std::ranges::find_if(leases, is_own);
      if (own == leases.end()) return;
      follow_job(*own);
      result_.lease = *own;
    });
    result_.taken_over = result_.lease.has_value();
    return result_.taken_over;
  }

  /// False if another user asks for more than the configuration lets all of its jobs have.
  bool limit_need(Lease& lease) {
    for (JobDisk& disk : lease.disks) {
      const Space limit = allowance_of(lease.user, disk, context_.config.jobs).value_or(disk.need);
      if (result_.basis == "asked" && !limit.covers(disk.need)) {
        result_.shortages.push_back(
            fmt::format("{} and {} were asked of {}, where a job may reserve {} and {} (jobs.max_need)",
                        to_string(disk.need.bytes), counted(disk.need.inodes, "inode"), disk.mount.native(),
                        to_string(limit.bytes), counted(limit.inodes, "inode")));
      }
      disk.need = smaller_of(disk.need, limit);
    }
    return result_.shortages.empty();
  }

  void enqueue(Lease wanted) {
    const auto append = [&](std::vector<Lease>& leases) {
      const TimePoint now = wall_time();
      end_lapsed(leases, now);
      for (Lease& other : leases) {
        if (other.ended || other.user != wanted.user) continue;
        const bool same_runner = wanted.runner.empty() ? other.process == job_process_ : other.runner == wanted.runner;
        const bool above = other.process && std::ranges::count(lineage_, *other.process, &ProcessFacts::id) > 0;
        if (!wanted.is_command && !other.is_command && same_runner) end_lease(other, now);
        if (!wanted.is_command || !above || !other.running()) continue;
        wanted.parent = other.family();
        if (wanted.project.empty()) wanted.project = other.project;
      }
      if (std::ranges::count(leases, wanted.user, &Lease::user) >= kMostLeasesPerUser) {
        throw Error{ErrorKind::failed, fmt::format("this user has {} leases, which is the limit", kMostLeasesPerUser)};
      }
      leases.push_back(wanted);
    };
    id_ = ledger_.update_leases(append).back().id;
  }

  /// The check and the admission are one step, so two jobs cannot both take the last of the room.
  bool try_to_begin(bool regardless) {
    ledger_.update_leases([&](std::vector<Lease>& leases) {
      end_lapsed(leases, wall_time());
      const auto own = std::ranges::find(leases, id_, &Lease::id);
      if (own == leases.end() || own->ended) throw Error{ErrorKind::failed, "the job ended while it waited for room"};
      running_.clear();
      for (const Lease& lease : leases) {
        if (lease.running()) running_.insert(lease.id);
      }
      const bool is_idle_guess = own->guessed && (own->parent != 0 || !is_worth_waiting(*own, leases));
      const bool needs_nothing = (own->total(&JobDisk::need).empty() || is_idle_guess) && own->memory_need == Bytes{};
      // A command does not queue behind jobs that may be waiting for its own job to end.
      // Nor does anyone queue behind a job that waits only for its user's other jobs, or a known need behind a guess.
      const auto is_in_line = [&](const Lease& lease) {
        return !lease.admitted && !lease.ended && (own->guessed || !lease.guessed) &&
               !exceeds_allowance(lease, leases, context_.config.jobs);
      };
      first_in_line_ = is_in_line(*own) && (own->parent != 0 || std::none_of(leases.begin(), own, is_in_line));
      if (!regardless && !needs_nothing && !(first_in_line_ && has_room(*own, leases))) return;
      trim_to_allowance(*own, leases, context_.config.jobs);
      begin_lease(*own, leases, context_.config);
      follow_job(*own);
      if (context_.brake != nullptr) context_.brake->report_to(*own, true);
      own->pruned = pruned_;
      own->pruned_bytes = pruned_bytes_;
      result_.lease = *own;
    });
    return result_.lease.has_value();
  }

  /// Nothing is pruned for a guess: it is enough that it could be.
  bool has_room(const Lease& own, const std::vector<Lease>& leases) {
    const std::vector<Lease> with_own = as_if_admitted(leases, own.id);
    if (lacks_memory(own, leases)) return false;
    return std::ranges::all_of(own.disks, [&](const JobDisk& disk) {
      const Space wanted = own.guessed ? expected_on(with_own, disk.mount) - outlook_.prunable[disk.mount]
                                       : reserved_on(with_own, disk.mount);
      return disk.need.empty() || shortfall(filesystem_of(disk), wanted).empty();
    });
  }

  /// Prunes if that gets the job in. As a `last_resort`, it frees what it can of what has passed `min_age`.
  void make_room(bool last_resort) {
    context_.with_host(stop_, [&](Host& host) {
      const Inventory inventory = host.scan(Purpose::decide, {start_.workspace});
      observe_jobs(host, inventory);
      outlook_ = find_outlook(inventory, host.holds(inventory), ledger_.open_leases(), id_);
      result_.warnings = inventory.warnings;
      sources_readable_ =
          std::ranges::none_of(inventory.sources, [](const auto& source) { return source.problem.has_value(); });
      if (guessed_) return;
      if (!last_resort && !(first_in_line_ && outlook_.prune_suffices)) return;
      if (std::ranges::all_of(inventory.sources, [](const auto& source) { return source.problem.has_value(); })) return;
      const auto room = [&](const Filesystem& filesystem) {
        const Space wanted = outlook_.wanted[filesystem.mount];
        if (!last_resort) return Room{wanted, std::nullopt, wanted};
        // What a job once took is no reason to empty the cache; a plan for the build at hand is.
        const Space low = context_.config.watermarks.low_of(filesystem.size);
        return Room{wanted, result_.basis == "planned" ? wanted : smaller_of(low, wanted)};
      };
      const PruneReport report = prune(host, {room}, stop_);
      pruned_bytes_ += report.planned.bytes;
      for (const RemovalRecord& removal : report.removed) {
        if (pruned_.size() < kPrunedListed)
          pruned_.push_back({to_string(removal.kind), removal.name, removal.planned.bytes});
      }
    });
    throw_if_stopped();
  }

  Admission give_up(Duration waited) {
    // With a source unreadable, the room may be there for the taking: that is headroom's trouble, not the job's.
    const std::vector<Lease> leases = ledger_.open_leases();
    const auto own = std::ranges::find(leases, id_, &Lease::id);
    const bool overdrawn = own != leases.end() && exceeds_allowance(*own, leases, context_.config.jobs);
    const bool short_of_what_it_asked =
        own != leases.end() &&
        (result_.basis == "asked" ? overdrawn || !has_room(*own, leases) : lacks_memory(*own, leases));
    const bool refused = short_of_what_it_asked && sources_readable_;
    if (overdrawn) result_.shortages.emplace_back("this user's jobs together would reserve more than jobs.max_need");
    if (!refused) {
      change_own(
          [&](Lease& lease, const std::vector<Lease>& all) { trim_to_allowance(lease, all, context_.config.jobs); });
      make_room(true);
    }
    if (try_to_begin(false)) return std::move(result_);

    std::ranges::copy(outlook_.shortages, std::back_inserter(result_.shortages));
    if (result_.shortages.empty()) result_.shortages.emplace_back("jobs that came earlier are still waiting for room");
    result_.shortages.push_back(outlook_.hopeful ? fmt::format("it waited {}", to_string(waited))
                                                 : "no wait could help");
    if (!refused) try_to_begin(true);
    return std::move(result_);
  }

  /// Unless it has stopped waiting.
  void change_own(const std::function<void(Lease&, const std::vector<Lease>&)>& change) {
    ledger_.update_leases([&](std::vector<Lease>& leases) {
      for (Lease& lease : leases) {
        if (lease.id == id_ && !lease.admitted) change(lease, leases);
      }
    });
  }

  void withdraw() noexcept {
    try {
      change_own([](Lease& lease, const std::vector<Lease>&) { end_lease(lease, wall_time()); });
    } catch (const std::exception&) {  // It lapses with its process.
    }
  }

  const JobContext& context_;
  const JobStart& start_;
  const Caller& caller_;
  const std::stop_token& stop_;
  Ledger ledger_;
  std::vector<ProcessFacts> lineage_;
  ProcessId job_process_;
  std::int64_t id_ = 0;
  bool guessed_ = false;
  bool first_in_line_ = false;
  bool sources_readable_ = true;
  std::set<std::int64_t> running_;
  Outlook outlook_;
  std::vector<Part> pruned_;
  Bytes pruned_bytes_;
  Admission result_;
};

}  // namespace

Admission admit(const JobContext& context, const JobStart& start, const Caller& caller, const std::stop_token& stop) {
  // Taking a lease is a write, too.
  if (!context.dry_run && is_full(filesystem_of({context.state_folder}))) {
    const auto to_low_watermark = [&](const Filesystem& filesystem) {
      const Space low = context.config.watermarks.low_of(filesystem.size);
      return Room{low, low, low};
    };
    context.with_host(stop, [&](Host& host) { prune(host, {to_low_watermark}, stop); });
  }
  return WaitingJob{context, start, caller, stop}.run();
}

}  // namespace headroom
