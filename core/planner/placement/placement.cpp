#include "core/planner/placement/placement.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "base/text.h"
#include "core/planner/sizes/footprint.h"

namespace headroom {
namespace {

using Builds = std::vector<const PlatformBuild*>;
using Reasons = std::vector<std::string>;

/// How much longer a build that was timed natively is taken to run under an emulator.
constexpr int kEmulationSlowdown = 5;

std::string seconds_text(Duration time) { return fmt::format("{:.0f} s", to_seconds(time)); }

/// Some builds on one runner.
class Trial {
 public:
  Trial(const Builds& builds, const Runner& runner, const Needs& needs, std::optional<Bytes> pull_rate)
      : runner_{runner}, needs_{needs}, pull_rate_{runner.pull_rate ? runner.pull_rate : pull_rate} {
    for (const PlatformBuild* build : builds) demands_.push_back(&build->on.at(runner.platform));
    footprint_ = footprint(demands_, runner, needs.kind_nodes);
  }

  const Runner& runner() const { return runner_; }
  Estimate peak() const { return footprint_.total(); }
  bool sized() const {
    return std::ranges::all_of(demands_, [](const Demand* demand) { return demand->unknown.empty(); });
  }

  std::uint64_t gpus() const {
    return std::max<std::uint64_t>(needs_.gpus, std::ranges::any_of(demands_, &Demand::needs_gpu) ? 1 : 0);
  }

  /// The platforms whose programs have to run and are not the runner's own.
  std::vector<Platform> foreign() const {
    std::set<Platform> platforms;
    for (const Demand* demand : demands_) {
      platforms.insert(demand->executes.begin(), demand->executes.end());
      // A pool's runner pulls an image in order to run it.
      if (demand->is_pull && !runner_.labels.empty()) platforms.insert(demand->platform);
    }
    std::erase_if(platforms, [&](const Platform& platform) { return runner_.runs_natively(platform); });
    return {platforms.begin(), platforms.end()};
  }

  std::optional<Duration> pull_time() const {
    if (!pull_rate_) return std::nullopt;
    return std::chrono::milliseconds{footprint_.download.scaled(1000 / pull_rate_->real()).count};
  }

  /// An earlier run's time includes its pulls.
  std::optional<Duration> time(Scenario scenario) const {
    std::optional<Duration> longest = pull_time();
    for (const Demand* demand : demands_) {
      if (!demand->duration) continue;
      const bool emulated =
          !std::ranges::all_of(demand->executes, [&](const Platform& p) { return runner_.runs_natively(p); });
      Duration time = *demand->duration;
      if (emulated && !demand->duration_emulated && scenario != Scenario::least) time *= kEmulationSlowdown;
      if (!emulated && demand->duration_emulated)
        time = scenario == Scenario::least ? Duration{} : time / kEmulationSlowdown;
      longest = std::max(longest, std::optional{time});
    }
    return longest;
  }

  /// Why they cannot run there, if they cannot.
  Reasons obstacles(Scenario scenario) const {
    Reasons found;
    for (const Demand* demand : demands_) found.insert(found.end(), demand->lacking.begin(), demand->lacking.end());
    for (const Platform& platform : foreign()) {
      if (!runner_.can_run(platform)) found.push_back(fmt::format("no emulator runs {}", to_string(platform)));
    }
    check_disks(scenario, found);
    check_resources(found);
    const std::optional<Duration> taken = time(scenario);
    if (needs_.deadline && taken > needs_.deadline) {
      found.push_back(fmt::format("{} takes {}, and the deadline is {}",
                                  taken == pull_time() ? pull_text() : "by earlier runs it", seconds_text(*taken),
                                  seconds_text(*needs_.deadline)));
    }
    return found;
  }

  std::string pull_text() const {
    return fmt::format("pulling {} at the {} rate of {}/s", to_string(footprint_.download),
                       runner_.pull_rate ? "runner's" : "measured", to_string(pull_rate_.value_or(Bytes{})));
  }

  /// "needs up to 3 GiB of the 9 GiB available on /"
  std::string room_text() const {
    Reasons parts;
    for (std::size_t i = 0; i < runner_.disks.size(); ++i) {
      if (footprint_.disks[i].high.empty()) continue;
      parts.push_back(fmt::format("{} of the {} available{}", to_string(footprint_.disks[i].high.bytes),
                                  to_string(runner_.disks[i].available.bytes), on(runner_.disks[i])));
    }
    return "up to " + join(parts, ", and ");
  }

 private:
  static std::string on(const Disk& disk) { return disk.mount.empty() ? "" : " on " + disk.mount; }

  void check_disks(Scenario scenario, Reasons& found) const {
    for (std::size_t i = 0; i < runner_.disks.size(); ++i) {
      const Disk& disk = runner_.disks[i];
      const Space need = needed(footprint_.disks[i], scenario);
      const Space missing = need - disk.available;
      if (missing.bytes.count > 0) {
        found.push_back(fmt::format("up to {} is needed{} and {} is available: {} short", to_string(need.bytes),
                                    on(disk), to_string(disk.available.bytes), to_string(missing.bytes)));
      }
      if (missing.inodes > 0) {
        found.push_back(fmt::format("up to {} inodes are needed{} and {} are available", need.inodes, on(disk),
                                    disk.available.inodes));
      }
    }
  }

  void check_resources(Reasons& found) const {
    Bytes memory;
    for (const Demand* demand : demands_) memory += demand->memory.value_or(Bytes{});
    memory = std::max(memory, needs_.memory.value_or(Bytes{}));
    if (runner_.memory && memory > *runner_.memory) {
      found.push_back(
          fmt::format("{} of memory is needed and there is {}", to_string(memory), to_string(*runner_.memory)));
    }
    if (runner_.cpus && needs_.cpus > runner_.cpus) {
      found.push_back(fmt::format("{:g} CPUs are needed and there are {:g}", *needs_.cpus, *runner_.cpus));
    }
    if (gpus() > runner_.gpus)
      found.push_back(fmt::format("it needs {} and has {}", counted(gpus(), "GPU"), runner_.gpus));
    if (gpus() == 0 && runner_.gpus > 0 && !runner_.labels.empty())
      found.emplace_back("its GPUs are kept for jobs that need them");
  }

  const Runner& runner_;
  const Needs& needs_;
  std::optional<Bytes> pull_rate_;
  std::vector<const Demand*> demands_;
  Footprint footprint_;
};

class Placer {
 public:
  Placer(const std::vector<PlatformBuild>& builds, const RunnerChoices& choices, const PlanRequest& request,
         Scenario scenario)
      : choices_{choices}, request_{request}, scenario_{scenario}, pruned_{choices.here}, load_(choices.pool.size()) {
    for (const PlatformBuild& build : builds) builds_.push_back(&build);
    for (std::size_t i = 0; i < choices.prunable.size(); ++i) pruned_->disks[i].available += choices.prunable[i];
  }

  Placement run(bool apart) {
    if (choices_.here && !apart && together()) return std::move(result_);
    bool placed = true;
    for (const PlatformBuild* build : builds_) placed &= place_alone(*build);
    result_.verdict = !placed                               ? Verdict::impossible
                      : choices_.here || builds_.size() > 1 ? Verdict::split
                                                            : Verdict::fits;
    if (!placed) result_.jobs.clear();
    return std::move(result_);
  }

 private:
  Trial trial(const Builds& builds, const Runner& runner) const {
    return {builds, runner, request_.needs, choices_.pull_rate};
  }

  std::string name_of(const PlatformBuild& build) const {
    const bool several = builds_.front()->target != builds_.back()->target;
    return (several ? request_.specs[build.target].name + " for " : "") + to_string(build.platform);
  }

  std::map<std::size_t, Builds> by_target() const {
    std::map<std::size_t, Builds> groups;
    for (const PlatformBuild* build : builds_) groups[build->target].push_back(build);
    return groups;
  }

  Reasons engine_limits(const Runner& runner) const {
    for (const auto& [target, builds] : by_target()) {
      const Demand& demand = builds.front()->on.at(runner.platform);
      const bool classic = runner.builder.kind == EngineKind::classic ||
                           (demand.exports.load && runner.image_store.kind == EngineKind::classic);
      if (classic && builds.size() > 1 && !demand.is_pull)
        return {"Docker's classic image store takes one platform at a time"};
    }
    return {};
  }

  bool together() {
    const Trial now = trial(builds_, *choices_.here);
    const Reasons limits = engine_limits(*choices_.here);
    const Reasons obstacles = limits.empty() ? now.obstacles(scenario_) : limits;
    const std::string subject = builds_.size() > 1 ? "together " : "";
    if (!obstacles.empty() && (!limits.empty() || !trial(builds_, *pruned_).obstacles(scenario_).empty())) {
      if (builds_.size() > 1 || !choices_.pool.empty() ||
          trial(builds_, stand_in(*builds_.front())).obstacles(scenario_) != obstacles) {
        result_.reasons.push_back(fmt::format("not {}on {}: {}", subject, choices_.here->name, join(obstacles, "; ")));
      }
      return false;
    }
    result_.verdict = obstacles.empty() ? Verdict::fits : Verdict::prune;
    if (obstacles.empty()) result_.reasons.push_back(fmt::format("{}it needs {}", subject, now.room_text()));
    if (!obstacles.empty())
      result_.reasons.push_back(fmt::format("{}{}; a prune frees that", subject, join(obstacles, "; ")));
    if (!now.foreign().empty())
      result_.reasons.push_back(fmt::format("{} runs under an emulator", to_string(now.foreign())));
    note_time(now, "it");
    for (const auto& [target, builds] : by_target()) add_job(builds, trial(builds, *choices_.here));
    return true;
  }

  Runner stand_in(const PlatformBuild& build) const {
    Runner runner = *pruned_;
    runner.platform = stand_in_platform(build.platform, request_.for_ci);
    if (runner.platform != choices_.here->platform)
      runner.name = fmt::format("a {} runner", to_string(runner.platform));
    if (!runner.runs_natively(build.platform)) runner.emulates.push_back(build.platform);
    return runner;
  }

  bool fits(const PlatformBuild& build, const Runner& runner) const {
    return trial({&build}, runner).obstacles(scenario_).empty();
  }

  bool place_alone(const PlatformBuild& build) {
    std::vector<Runner> own = choices_.pool.empty() ? std::vector{stand_in(build)} : std::vector<Runner>{};
    // A native runner can take more room than this one does under an emulator, as it unpacks what it has built.
    if (!own.empty() && !fits(build, own.front()) && fits(build, *pruned_)) own = {*pruned_};
    const std::vector<Runner>& runners = own.empty() ? choices_.pool : own;
    Reasons refusals;
    std::optional<std::size_t> best;
    for (std::size_t i = 0; i < runners.size(); ++i) {
      const Reasons obstacles = trial({&build}, runners[i]).obstacles(scenario_);
      if (!obstacles.empty()) {
        refusals.push_back(
            fmt::format("{} does not fit on {}: {}", name_of(build), runners[i].name, join(obstacles, "; ")));
      } else if (!best || rank(build, i) < rank(build, *best)) {
        best = i;
      }
    }
    if (!best) {
      result_.reasons.insert(result_.reasons.end(), refusals.begin(), refusals.end());
      return false;
    }
    if (own.empty()) ++load_[*best];
    const Trial chosen = trial({&build}, runners[*best]);
    add_job({&build}, chosen);
    if (chosen.sized()) {
      result_.reasons.push_back(fmt::format("{} fits on {}{}: {}", name_of(build), chosen.runner().name,
                                            chosen.foreign().empty() ? "" : ", under an emulator", chosen.room_text()));
    }
    note_time(chosen, name_of(build));
    return true;
  }

  /// Lower is better. Among runners that will do, the one with the shortest queue and then the smallest disk is taken,
  /// which leaves large ones to large jobs; where the size is in doubt, the largest.
  std::tuple<bool, bool, bool, std::uint64_t, std::uint64_t, double> rank(const PlatformBuild& build,
                                                                          std::size_t index) const {
    const Runner& runner = choices_.pool[index];
    const Trial alone = trial({&build}, runner);
    const bool in_doubt = !alone.sized() || !alone.obstacles(Scenario::worse).empty();
    const double size = runner.disks.front().available.bytes.real();
    return {!alone.foreign().empty(),
            in_doubt,
            !runner.runs_natively(build.platform),
            runner.gpus,
            in_doubt ? 0 : load_[index] / runner.count,
            in_doubt ? -size : size};
  }

  void note_time(const Trial& trial, const std::string& subject) {
    if (!request_.needs.deadline) return;
    const std::optional<Duration> time = trial.time(Scenario::high);
    result_.reasons.push_back(
        !time ? fmt::format("nothing tells how long {} takes", subject)
              : fmt::format("{} takes {} of the {} allowed, {}", subject, seconds_text(*time),
                            seconds_text(*request_.needs.deadline),
                            time == trial.pull_time() ? "counting only " + trial.pull_text() : "by earlier runs"));
  }

  void add_job(const Builds& builds, const Trial& trial) {
    const Runner& runner = trial.runner();
    PlannedJob job{.spec = builds.front()->target,
                   .runner = runner.name,
                   .labels = runner.labels,
                   .runner_platform = runner.platform,
                   .emulated = trial.foreign(),
                   .time = trial.time(Scenario::high)};
    if (trial.sized()) job.peak = trial.peak();
    for (const PlatformBuild* build : builds) job.platforms.push_back(build->platform);
    result_.jobs.push_back(std::move(job));
  }

  const RunnerChoices& choices_;
  const PlanRequest& request_;
  Scenario scenario_;
  std::optional<Runner> pruned_;
  Builds builds_;
  std::vector<std::uint64_t> load_;
  Placement result_;
};

}  // namespace

Space needed(const Estimate& estimate, Scenario scenario) {
  if (scenario == Scenario::least) return estimate.firm;
  return scenario == Scenario::high ? estimate.high : estimate.high + (estimate.high - estimate.firm);
}

Platform stand_in_platform(const Platform& part, bool for_ci) {
  if (part.architecture.starts_with("arm")) return Platform::of(part.os, "arm64");
  // CI systems host no other kind of runner.
  return for_ci || part.architecture == "amd64" || part.architecture == "386" ? Platform::of(part.os, "amd64") : part;
}

Placement place(const std::vector<PlatformBuild>& builds, const RunnerChoices& choices, const PlanRequest& request,
                Scenario scenario, bool apart) {
  if (builds.empty()) return {Verdict::fits, {"there is nothing to build"}};
  return Placer{builds, choices, request, scenario}.run(apart);
}

}  // namespace headroom
