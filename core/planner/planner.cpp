#include "core/planner/planner.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/log.h"
#include "base/text.h"
#include "core/planner/placement/placement.h"
#include "core/planner/sizes/doubt.h"
#include "core/planner/sizes/footprint.h"
#include "os/resources.h"

namespace headroom {
namespace {

void add_once(std::vector<std::string>& list, const std::vector<std::string>& more) {
  for (const std::string& text : more) {
    if (std::ranges::count(list, text) == 0) list.push_back(text);
  }
}

/// A bake target that no chosen one names as a context may well have no Dockerfile here.
std::vector<Target> load_targets(const std::vector<BuildSpec>& specs) {
  std::vector<Target> targets;
  for (const BuildSpec& spec : specs) {
    const bool linked = std::ranges::any_of(specs, [&](const BuildSpec& other) {
      return std::ranges::any_of(other.contexts,
                                 [&](const auto& context) { return context.second == "target:" + spec.name; });
    });
    targets.push_back(spec.only_as_context && !linked ? Target{spec} : Target::load(spec));
  }
  return targets;
}

Runner what_if(const PlanRequest& request) {
  const Bytes size = request.free->percent ? filesystem_at(".").size.bytes : Bytes{};
  const Bytes free = request.free->of(size);
  Runner runner =
      Runner::empty(fmt::format("a {} runner", to_string(Platform::native())),
                    request.engine.value_or(EngineKind::containerd), {free, request.free_inodes.value_or(kUnlimited)});
  if (!request.for_ci) runner.emulates = read_resources().emulated;
  runner.gpus = kUnlimited;
  return runner;
}

class Planner {
 public:
  Planner(const PlanRequest& request, const PlanSources& sources)
      : request_{request},
        sources_{sources},
        lookups_{sources.registries, sources.store},
        targets_{load_targets(request.specs)} {}

  Plan run() {
    plan_.specs = request_.specs;
    choose_runners();
    list_builds();
    find_unlisted_emulators();
    const bool pulls = std::ranges::all_of(
        request_.specs, [](const BuildSpec& spec) { return !spec.pulls.empty() || spec.only_as_context; });
    PackageLookups packages{sources_.registries == nullptr, sources_.store};
    size_builds(builds_, targets_, pulls ? plan_.runner.image_store : plan_.runner.builder, lookups_, packages,
                sources_.history);
    set_unsupported_aside();
    describe_builds();
    find_pull_rate();
    offer_prune();
    decide();
    name_runners_that_cannot_pull();
    if (!spare_.empty()) plan_.reasons.push_back(spare_);
    return std::move(plan_);
  }

 private:
  void choose_runners() {
    choices_.pool = request_.pool;
    if (request_.for_ci && !request_.free && choices_.pool.empty()) {
      throw Error{ErrorKind::usage,
                  "a planning job is rarely the build host, so CI formats must be told the runners' size",
                  Hint{"pass --runners FILE, or --free SIZE"}};
    }
    if (request_.free && (!request_.for_ci || choices_.pool.empty())) choices_.here = what_if(request_);
    if (!request_.free && !request_.for_ci) look_at_host();
    if (choices_.here && request_.emulates) choices_.here->emulates = *request_.emulates;
    if (request_.for_ci) {
      for (Runner& runner : choices_.pool) runner.use_empty_builder(EngineKind::buildkit);
      if (choices_.here) choices_.here->use_empty_builder(EngineKind::buildkit);
    }
    plan_.runner = choices_.here ? *choices_.here : choices_.pool.front();
  }

  void look_at_host() {
    ThisHost host = ask_facts(sources_.ask_host, request_.builder, request_.engine);
    if (!host.has_engine && !choices_.pool.empty()) return;
    add_once(host.has_engine ? plan_.warnings : unknown_, host.problems);
    if (!host.has_engine && host.problems.empty()) {
      plan_.warnings.push_back(fmt::format("no engine was found, so the plan is for an empty {} one under /var/lib",
                                           engine_name(host.runner.builder.kind)));
    }
    can_prune_ = host.has_engine;
    spare_ = host.spare;
    disks_known_ = host.has_engine || host.problems.empty();
    choices_.here = std::move(host.runner);
    EngineState& builder = choices_.here->builder;
    if (host.has_engine && builder.kind == EngineKind::containerd && request_.buildx_version &&
        std::ranges::any_of(request_.specs, &BuildSpec::pushes)) {
      builder.push_unpacks = push_unpacks(request_.buildx_version());
    }
  }

  void list_builds() {
    for (std::size_t i = 0; i < targets_.size(); ++i) {
      const BuildSpec& spec = targets_[i].spec;
      if (spec.only_as_context) continue;
      for (const Platform& platform : spec.platforms.empty() ? std::vector{default_platform(spec)} : spec.platforms) {
        PlatformBuild& build = builds_.emplace_back(PlatformBuild{i, platform});
        build.on[plan_.runner.platform];
        for (const Runner& runner : choices_.pool) build.on[runner.platform];
        if (choices_.here) build.on[stand_in_platform(platform, request_.for_ci)];
      }
    }
  }

  void find_unlisted_emulators() {
    if (!choices_.here || request_.emulates || request_.for_ci) return;
    for (const PlatformBuild& build : builds_) {
      if (!choices_.here->can_run(build.platform) && has_unlisted_emulator(build.platform))
        choices_.here->emulates.push_back(build.platform);
    }
    plan_.runner.emulates = choices_.here->emulates;
  }

  /// The runner's own; for a pull on a pool, that of the first runner for which the images exist.
  Platform default_platform(const BuildSpec& spec) {
    for (const Runner& runner : choices_.here ? std::vector<Runner>{} : choices_.pool) {
      const bool is_wanted =
          spec.pulls.empty() ? runner.platform == Platform::native() : missing_for(spec, runner.platform).empty();
      if (is_wanted) return runner.platform;
    }
    return plan_.runner.platform;
  }

  std::string missing_for(const BuildSpec& spec, const Platform& platform) {
    for (const Reference& image : spec.pulls) {
      const Lookup& found = lookups_.lookup({image}, platform);
      if (found.status == Lookup::Status::lacks_platform)
        return fmt::format("{}, which has only {}", image.string(), to_string(found.offered));
    }
    return {};
  }

  /// A base that lacks its platform on every builder rules a build out, whatever the disks are.
  void set_unsupported_aside() {
    std::erase_if(builds_, [&](const PlatformBuild& build) {
      if (std::ranges::any_of(build.on, [](const auto& variant) { return variant.second.lacking.empty(); }))
        return false;
      const Demand& demand = build.on.at(plan_.runner.platform);
      if (request_.skip_unsupported) {
        plan_.skipped.push_back({build.target, build.platform, join(demand.lacking, "; ")});
      } else {
        add_once(lacking_, demand.lacking);
      }
      return request_.skip_unsupported;
    });
  }

  std::vector<const Demand*> all_demands() const {
    std::vector<const Demand*> demands;
    for (const PlatformBuild& build : builds_) demands.push_back(&build.on.at(plan_.runner.platform));
    return demands;
  }

  void describe_builds() {
    for (const PlatformBuild& build : builds_) {
      const Demand& demand = build.on.at(plan_.runner.platform);
      Plan::Build& described = plan_.builds.emplace_back(Plan::Build{build.target, demand});
      if (demand.unknown.empty() && demand.lacking.empty()) {
        described.peak = footprint({&demand}, plan_.runner, request_.needs.kind_nodes).total();
      }
      for (const auto& [builder, variant] : build.on) add_once(unknown_, variant.unknown);
      add_once(plan_.warnings, demand.warnings);
      warn_of_fixed_architectures(demand, targets_[build.target].spec);
      for (const Payload& payload : demand.payloads) {
        for (const std::string& name : {payload.key, payload.blob, payload.record}) {
          if (plan_.runner.builder.present.contains(name) || plan_.runner.image_store.present.contains(name))
            plan_.relies_on.insert(name);
        }
      }
    }
    const Footprint together = footprint(all_demands(), plan_.runner, request_.needs.kind_nodes);
    plan_.disks = together.disks;
    if (std::ranges::all_of(plan_.builds, [](const Plan::Build& build) { return build.peak.has_value(); }))
      plan_.peak = together.total();
  }

  void warn_of_fixed_architectures(const Demand& demand, const BuildSpec& spec) {
    std::vector<Platform> affected{demand.platform};
    for (const Runner& runner : choices_.pool) {
      if (spec.platforms.size() < 2) affected.push_back(runner.platform);
    }
    for (const FixedArchitecture& fixed : demand.fixed_architectures) {
      for (const Platform& platform : affected) {
        if (platform.architecture == fixed.architecture) continue;
        add_once(plan_.warnings,
                 {fmt::format("{}: {} fixes the architecture, also for {}; use $TARGETARCH or $BUILDPLATFORM",
                              fixed.place, fixed.text, to_string(platform))});
      }
    }
  }

  void find_pull_rate() {
    const ImageLayer* largest = nullptr;
    for (const Demand* demand : all_demands()) {
      const std::optional<ImageLayer>& layer = demand->largest_layer;
      if (layer && (largest == nullptr || layer->blob.size > largest->blob.size)) largest = &*layer;
    }
    if (largest == nullptr) return;
    choices_.pull_rate = sources_.history.pull_rate(largest->image.reference.registry);
    if (choices_.pull_rate || !request_.needs.deadline) return;
    if (const std::optional<double> rate = lookups_.measure_rate(*largest))
      choices_.pull_rate = Bytes{1}.scaled(std::max(*rate, 1.0));
  }

  void offer_prune() {
    std::vector<Space> wanted;
    bool tight = false;
    for (std::size_t i = 0; i < plan_.disks.size(); ++i) {
      const Space available = plan_.runner.disks[i].available;
      wanted.push_back(plan_.disks[i].high - available);
      tight |= !available.covers(needed(plan_.disks[i], Scenario::worse));
    }
    if (!can_prune_ || !lacking_.empty() || !tight) return;
    try {
      offer_ = ask_prune(sources_.ask_host, plan_.runner, plan_.relies_on, wanted);
      choices_.prunable = offer_.most;
    } catch (const Error& error) {
      plan_.warnings.push_back("no prune is counted on: " + error.describe());
    }
  }

  void decide() {
    for (const Plan::Skipped& skipped : plan_.skipped) {
      plan_.warnings.push_back(fmt::format("skipping {} for {}: {}", request_.specs[skipped.spec].name,
                                           to_string(skipped.platform), skipped.reason));
    }
    if (!lacking_.empty()) {
      lacking_.emplace_back("use a base that has the platform, leave the platform out, or pass --skip-unsupported");
      return adopt({Verdict::impossible, lacking_});
    }
    const auto under = [&](Scenario scenario, bool apart = false) {
      return place(builds_, choices_, request_, scenario, apart);
    };
    const Placement least = under(Scenario::least);
    const Placement high = under(Scenario::high);
    if (least.verdict == Verdict::impossible && disks_known_) {
      adopt(high);
      plan_.reasons.emplace_back("it takes a runner that has what is missing, or a smaller build");
      return;
    }
    const bool sized = unknown_.empty();
    plan_.hangs_on_assumption =
        sized && (least.verdict != high.verdict || (assumes() && under(Scenario::worse).verdict != high.verdict));
    adopt(high);
    if (!sized || high.verdict == Verdict::impossible) plan_.verdict = Verdict::unknown;
    if (!sized) plan_.reasons = unknown_;
    if (plan_.hangs_on_assumption) plan_.reasons.push_back(assumption_text());
    if (plan_.verdict == Verdict::unknown || (plan_.hangs_on_assumption && request_.for_ci)) {
      // Some builds can be placed only together, and a pipeline without jobs would pass.
      Placement apart = under(high.verdict == Verdict::impossible ? Scenario::least : Scenario::high, true);
      if (!apart.jobs.empty()) plan_.jobs = std::move(apart.jobs);
      if (plan_.jobs.empty()) plan_.jobs = least.jobs;
    }
    if (plan_.verdict == Verdict::prune) plan_.removals = offer_.removals;
  }

  void adopt(Placement placement) {
    plan_.verdict = placement.verdict;
    plan_.reasons = std::move(placement.reasons);
    plan_.jobs = std::move(placement.jobs);
  }

  const Payload* largest_guess() const { return most_at_stake(all_demands(), plan_.runner); }

  bool assumes() const { return largest_guess() != nullptr; }

  std::string assumption_text() const {
    const Payload* guess = largest_guess();
    if (guess == nullptr) return "the verdict hangs on an assumption about the builder's cache or the build's speed";
    const std::string size = to_string(guess->unpacked.high.bytes);
    if (guess->place.empty())
      return fmt::format("the verdict hangs on an assumption: that a base's layer unpacks to at most {}", size);
    return fmt::format(
        "the verdict hangs on an assumption: that {} adds at most {}; --previous or --history would settle it",
        guess->place, size);
  }

  void name_runners_that_cannot_pull() {
    for (const BuildSpec& spec : request_.specs) {
      for (const Runner& runner : choices_.pool) {
        const std::string missing = missing_for(spec, runner.platform);
        const auto has_it = [&](const Platform& emulated) { return missing_for(spec, emulated).empty(); };
        if (missing.empty()) continue;
        plan_.reasons.push_back(fmt::format(
            "{} ({}) {} {}", runner.name, to_string(runner.platform),
            std::ranges::any_of(runner.emulates, has_it) ? "needs its emulator to run" : "cannot run", missing));
      }
    }
  }

  const PlanRequest& request_;
  const PlanSources& sources_;
  ImageLookups lookups_;
  std::vector<Target> targets_;
  RunnerChoices choices_;
  bool can_prune_ = false;
  bool disks_known_ = true;
  PruneOffer offer_;
  std::string spare_;
  std::vector<PlatformBuild> builds_;
  std::vector<std::string> lacking_;
  std::vector<std::string> unknown_;
  Plan plan_;
};

}  // namespace

bool push_unpacks(const std::string& buildx_version) {
  const std::vector<std::string_view> words = split(buildx_version, ' ');
  const std::string version{words.size() < 2 ? "" : words[1].substr(words[1].starts_with('v') ? 1 : 0)};
  return ::strverscmp(version.c_str(), "0.31") < 0;
}

std::string_view to_string(Verdict verdict) {
  constexpr std::array<std::string_view, 5> kNames{"fits", "prune", "split", "impossible", "unknown"};
  return kNames.at(static_cast<std::size_t>(verdict));
}

Plan make_plan(const PlanRequest& request, const PlanSources& sources) { return Planner{request, sources}.run(); }

}  // namespace headroom
