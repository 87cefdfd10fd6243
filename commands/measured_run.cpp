#include "commands/measured_run.h"

#include <fmt/core.h>

#include <algorithm>
#include <future>
#include <thread>

#include "base/log.h"
#include "base/process.h"
#include "base/text.h"
#include "commands/cached_build.h"
#include "commands/job_client.h"
#include "commands/learning.h"
#include "core/jobs/leases.h"
#include "oci/reference.h"
#include "render/jobs.h"
#include "render/pauses.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

/// An engine cleans up within moments of ENOSPC, so the disks are looked at far more often than the agent does.
constexpr Duration kSampleInterval = 20ms;
constexpr Duration kLongestPreparation = 5s;
constexpr Duration kLongestCleanup = 15s;
constexpr Bytes kRoomToStart = mib(4);
constexpr double kSiblingMargin = 1.15;
constexpr double kMarginAfterDeath = 1.5;

/// The fullest that each disk of a job got.
class Gauges {
 public:
  explicit Gauges(const std::optional<Lease>& lease) {
    for (const JobDisk& disk : lease ? lease->disks : std::vector<JobDisk>{}) {
      const Filesystem filesystem = filesystem_of(disk);
      gauges_.push_back({filesystem, filesystem.used, filesystem.available});
    }
  }

  void look() {
    for (Gauge& gauge : gauges_) {
      const Bytes before = gauge.filesystem.used.bytes;
      try {
        gauge.filesystem.refresh();
      } catch (const Error&) {  // A disk that this user cannot reach must not end the command.
      }
      gauge.most_used = larger_of(gauge.most_used, gauge.filesystem.used);
      gauge.least_available = smaller_of(gauge.least_available, gauge.filesystem.available);
      gauge.largest_step = std::max(gauge.largest_step, gauge.filesystem.used.bytes - before);
    }
  }

  void tell(JobEnd& end) const {
    for (const Gauge& gauge : gauges_) {
      end.highest_use[gauge.filesystem.mount] = gauge.most_used;
      // The last write can fall between two looks, and one that does not fit may take nothing.
      const Bytes brink = std::clamp(gauge.largest_step, mib(4), mib(64));
      const bool full = gauge.least_available.bytes < brink ||
                        (gauge.filesystem.size.inodes > 0 && gauge.least_available.inodes < 256);
      if (full && end.exit_code != 0) end.filled.push_back(gauge.filesystem.mount);
    }
  }

 private:
  struct Gauge {
    Filesystem filesystem;
    Space most_used;
    Space least_available;
    Bytes largest_step;
  };
  std::vector<Gauge> gauges_;
};

/// Runs a step that the command can do without.
void despite_trouble(const char* consequence, const std::function<void()>& step) {
  try {
    step();
  } catch (const std::exception& error) {
    log::warning("{}: {}", consequence, Error::of(error).describe());
  }
}

/// Arguments often hold secrets or change with each commit, so only the leading plain words name a command.
std::string name_of(const std::vector<std::string>& command, const std::string& within) {
  std::vector<std::string> words{Path{command.front()}.filename()};
  for (std::size_t i = 1; i < std::min<std::size_t>(command.size(), 3); ++i) {
    const std::string& word = command[i];
    if (word.starts_with('-') || word.size() > 20 ||
        word.find_first_not_of("abcdefghijklmnopqrstuvwxyz-_./:") != std::string::npos)
      break;
    words.push_back(word);
  }
  return fmt::format("{}: {}", within, join(words, " "));
}

void take_plan(const Plan& plan, JobStart& start) {
  for (std::size_t i = 0; i < plan.disks.size() && plan.peak; ++i) {
    // Making room for the top of a guess would empty the cache.
    const Estimate& peak = plan.disks[i];
    start.planned[plan.runner.disks.at(i).mount] = peak.evidence == Evidence::assumed ? peak.expected : peak.high;
  }
  start.claims.images.insert(plan.relies_on.begin(), plan.relies_on.end());
  for (const Plan::Build& build : plan.builds) {
    for (const Base& base : build.demand.bases) start.claims.images.insert(familiar_name(base.ref));
  }
  for (const BuildSpec& spec : plan.specs) {
    if (spec.only_as_context) continue;
    for (const Reference& tag : spec.tags) {
      const std::string name = familiar_name(tag.string());
      start.claims.images.insert(name);
      start.claims.built.insert(name);
      if (spec.pushes()) start.claims.pushed.insert(name);
    }
  }
}

bool is_divided(const RunOptions& options) {
  bool divided = false;
  if (options.divide) despite_trouble("it is built as a whole", [&] { divided = options.divide(); });
  return divided;
}

bool was_cancelled(const RunResult& result) { return result.interrupted || result.exit_code > 128; }

/// A build that has taken more than its plan allowed has disproved what that said of its parts.
std::string what_would_fit(const Lease& lease, const Plan* plan) {
  Bytes available;
  for (const JobDisk& disk : lease.disks) available += disk.filled ? disk.available_before : Bytes{};
  const Bytes taken = lease.total(&JobDisk::peak).bytes;
  const bool plan_stands = plan != nullptr && plan->peak && plan->peak->expected.bytes >= taken.scaled(0.9);
  std::vector<std::string> parts;
  for (std::size_t i = 0; plan_stands && plan->builds.size() > 1 && i < plan->builds.size(); ++i) {
    const Plan::Build& build = plan->builds[i];
    if (!build.peak || build.peak->high.bytes > available) continue;
    parts.push_back(
        fmt::format("{} (about {})", to_string(build.demand.platform), to_string(build.peak->expected.bytes)));
  }
  if (!parts.empty() && parts.size() == plan->builds.size())
    return fmt::format("by the plan, these would each have fitted alone: {}; try run --serial", join(parts, ", "));
  const bool disproved = plan != nullptr && plan->peak && !plan_stands;
  return fmt::format("it needs more than {}{}; the next run makes more room first, and --need sets how much",
                     to_string(std::max(available, taken)),
                     disproved ? ", where the plan expected " + to_string(plan->peak->expected.bytes) : "");
}

/// Leaves `learner` empty for a command that is no build or pull, or that cannot be planned.
void plan_command(const Arguments& arguments, const RunOptions& options, std::optional<BuildLearner>& learner,
                  JobStart& start) {
  const std::optional<EngineCommand> command = EngineCommand::parse(options.command);
  if (!command || command->is_dry_run()) return;
  add_claims(*command, start.claims);
  start.builds = command->builds();
  start.plan_is_partial = command->verb == "up";  // Its containers write too.
  if (!can_be_planned(*command)) return;
  despite_trouble("it is not planned", [&] { take_plan(learner.emplace(arguments, work_of(*command)).plan(), start); });
}

/// One try, from the plan to the record.
RunResult run_once(const Arguments& arguments, const RunOptions& options) {
  const JobIdentity identity = identify_job();
  JobStart start =
      read_job_start(arguments, {identity.system, {}, identity.run, identity.runner, {}, identity.project});
  start.process = ::getpid();
  start.is_command = true;
  std::optional<BuildLearner> learner;
  plan_command(arguments, options, learner, start);
  if (const Plan* plan = learner ? &learner->plan() : nullptr;
      plan != nullptr && plan->verdict != Verdict::fits && plan->verdict != Verdict::prune && !plan->reasons.empty()) {
    log::warning("the plan says {}: {}", to_string(plan->verdict), plan->reasons.front());
    if (plan->verdict == Verdict::split && is_divided(options)) return {.divided = true};
  }
  if (start.job.empty()) {
    start.job = learner ? learner->name()
                        : name_of(options.command, identity.job.empty() ? start.workspace.native() : identity.job);
  }
  for (const JobDisk& disk : options.sibling) {
    Space& planned = start.planned[disk.mount];
    planned = larger_of(planned, scaled(disk.peak, options.again ? kMarginAfterDeath : kSiblingMargin));
    if (options.again) planned = larger_of(planned, disk.need);
  }
  if (options.again) start.need = start.need_inodes = std::nullopt;

  JobClient client{arguments};
  RunResult result;
  try {
    const Admission admission = client.start(start);
    log_admission(admission);
    if (!admission.lease) return {static_cast<int>(ExitCode::no_room)};
    log::write(log::Level::info, describe_admission(*admission.lease, admission.basis));
    result.lease = admission.lease;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::usage) throw;
    warn_and_check_space(error.describe(), start);
  }

  const CachedBuild cached{arguments, options.command};
  Gauges gauges{result.lease};
  {
    Foreground foreground;
    std::jthread supervisor;
    if (result.lease && !client.has_agent()) {
      // The promise ends with the thread, so its trouble does not hold the command up either.
      std::promise<void> ready;
      const std::future<void> prepared = ready.get_future();
      supervisor = std::jthread{[&, ready = std::move(ready)](const std::stop_token& stop) mutable {
        despite_trouble("the job is no longer sampled",
                        [&] { attend(client.own_context(), result.lease->id, stop, [&] { ready.set_value(); }); });
      }};
      prepared.wait_for(kLongestPreparation);
    }
    result.exit_code = foreground.run(cached.words(), kSampleInterval, [&] { gauges.look(); });
    if (result.exit_code != 0 && !foreground.was_interrupted() && cached.lost_registry()) {
      log::warning("the agent stopped or failed a request during the build, which starts once more without its cache");
      result.exit_code = foreground.run(options.command, kSampleInterval, [&] { gauges.look(); });
    }
    result.interrupted = foreground.was_interrupted();
  }
  if (result.exit_code == 0 && !result.interrupted) cached.finish();
  if (!result.lease) return result;

  despite_trouble("the run is not recorded", [&] {
    JobEnd end{.lease = result.lease->id, .exit_code = result.exit_code, .release = options.release};
    gauges.tell(end);
    // The parts will need the room that it has taken.
    result.divided = !end.filled.empty() && !was_cancelled(result) && is_divided(options);
    end.release |= result.divided;
    result.lease = client.end(end);
    if (!result.lease) return;
    for (const std::string& line : describe_pauses(result.lease->pauses)) log::write(log::Level::warning, line);
    log::write(log::Level::info, describe_result(*result.lease));
    if (result.exit_code != 0 && result.lease->filled()) {
      for (const std::string& line : describe_full_disk(*result.lease)) log::write(log::Level::error, line);
      result.divided = !was_cancelled(result) && (result.divided || is_divided(options));
      if (result.divided) log::warning("the build starts again, one platform at a time");
      if (!result.divided)
        log::write(log::Level::error, what_would_fit(*result.lease, learner ? &learner->plan() : nullptr));
    }
    if (learner && start.builds) learner->learn_from(*result.lease);
  });
  return result;
}

/// An engine drops what its failed steps wrote only when its collector next runs. Until then it cannot start a build.
void await_cleanup(const Lease& lease) {
  const auto is_still_full = [](const JobDisk& disk) {
    return disk.filled && filesystem_of(disk).available.bytes < kRoomToStart;
  };
  const Stopwatch clock;
  while (clock.elapsed() < kLongestCleanup && std::ranges::any_of(lease.disks, is_still_full)) sleep_for(100ms);
}

/// Whether it was a build that died for room which others had, and that can simply be run again.
bool lost_to_others(const RunOptions& options, const RunResult& result) {
  const std::optional<EngineCommand> command = EngineCommand::parse(options.command);
  if (!command || !command->builds() || command->reads_input() || !result.lease) return false;
  return result.exit_code != 0 && !result.divided && !was_cancelled(result) && result.lease->filled() &&
         (!result.lease->alone || std::ranges::any_of(result.lease->pauses, &Pause::collided));
}

}  // namespace

RunResult run_measured(const Arguments& arguments, const RunOptions& options) {
  RunResult result = run_once(arguments, options);
  const bool again = lost_to_others(options, result);
  if (result.lease && (again || result.divided)) await_cleanup(*result.lease);
  if (!again) return result;
  log::warning("the build ran out of room beside others, and starts once more when there is room");
  return run_once(arguments, {options.command, options.release, result.lease->disks, true});
}

}  // namespace headroom
