#include "render/plan.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "commands/commands.h"
#include "commands/planning.h"
#include "core/host/configuration.h"
#include "core/planner/placement/fleet.h"
#include "render/ci.h"

namespace headroom {
namespace {

void check_combinations(const Arguments& arguments) {
  refuse_beside(arguments, "--bake", {"CONTEXT", "--file", "--tag", "--image"});
  refuse_beside(arguments, "--image", {"CONTEXT", "--file", "--tag", "--target", "--build-arg", "--push", "--load"});
  for (const auto& [option, needed] : {std::pair{"--set", "--bake"}, {"--free-inodes", "--free"}}) {
    if (!arguments.has(option) || arguments.has(needed)) continue;
    throw Error{ErrorKind::usage, fmt::format("{} needs {}", option, needed), Hint{"add it, or leave this out"}};
  }
}

std::string parse_format(const std::string& text) {
  for (const char* known : {"text", "json", "markdown", "github", "gitlab", "buildkite"}) {
    if (to_lower(text) == known) return known;
  }
  throw Error{ErrorKind::usage, fmt::format("\"{}\" is no format", text),
              Hint{"use text, json, markdown, github, gitlab or buildkite"}};
}

std::pair<std::size_t, std::size_t> parse_shard(const std::string& text) {
  const std::vector<std::string_view> parts = split(text, '/');
  const std::uint64_t part = parts.size() == 2 ? parse_whole(parts[0]) : 0;
  if (part > 0 && part <= parse_whole(parts[1])) return {part - 1, parse_whole(parts[1])};
  throw Error{ErrorKind::usage, fmt::format("\"{}\" is not a part of a whole", text), Hint{"write it like 1/3"}};
}

std::vector<BuildSpec> read_specs(const Arguments& arguments, const BakeRequest& bake) {
  if (arguments.has("--image")) {
    return {{.name = "pull",
             .pulls = parse_each(arguments, "--image", Reference::parse),
             .platforms = read_docker_platforms(arguments)}};
  }
  std::vector<BuildSpec> specs = bake.files.empty() ? std::vector{read_build(arguments)} : load_bake(bake);
  for (BuildSpec& spec : specs) {
    if (!bake.files.empty()) apply_build_flags(arguments, spec);
    spec.previous = arguments.parsed("--previous", Reference::parse);
  }
  return specs;
}

/// Runners that start empty need a cache to be fast. Registries take one from jobs that push anyway.
void add_default_cache(BuildSpec& spec, const std::string& format) {
  if (!spec.pulls.empty() || !spec.cache_from.empty() || !spec.cache_to.empty() || spec.no_cache) return;
  if (format != "github" && spec.tags.empty()) return;
  const Attributes cache = format == "github"
                               ? Attributes{{"type", "gha"}}
                               : Attributes{{"type", "registry"}, {"ref", spec.tags.front().at("buildcache").string()}};
  spec.cache_from = {cache};
  if (format != "github" && !spec.pushes()) return;
  spec.cache_to = {cache};
  spec.cache_to.front().set("ignore-error", "true");
}

std::vector<Runner> read_pool(const Arguments& arguments, std::vector<std::string>& warnings) {
  if (!is_url(arguments.value("--runners").value_or("")))
    return arguments.parsed("--runners", load_pool).value_or(std::vector<Runner>{});
  if (arguments.has("--offline")) {
    throw Error{ErrorKind::usage, "--offline does not go with a URL in --runners", Hint{"name a pool file"}};
  }
  return pool_of(*arguments.parsed("--runners", read_fleet), warnings);
}

PlanRequest read_request(const Arguments& arguments, const BakeRequest& bake, const std::string& format) {
  const auto parse_gpus = [](const std::string& text) { return text == "all" ? 1 : parse_whole(text); };
  const auto parse_emulated = [](const std::string& text) { return parse_platforms(text == "none" ? "" : text); };
  PlanRequest request{.specs = read_specs(arguments, bake),
                      .needs = {arguments.parsed("--memory", parse_bytes), arguments.parsed("--cpus", parse_cpus),
                                arguments.parsed("--gpus", parse_gpus).value_or(0),
                                arguments.parsed("--kind-nodes", parse_whole).value_or(0),
                                arguments.parsed("--deadline", parse_duration)},
                      .free = arguments.parsed("--free", parse_size),
                      .free_inodes = arguments.parsed("--free-inodes", parse_inodes),
                      .engine = arguments.parsed("--engine", parse_engine),
                      .builder = arguments.has("--engine") ? "" : chosen_builder(arguments),
                      .emulates = arguments.parsed("--emulates", parse_emulated),
                      .buildx_version = buildx_version_of(),
                      .for_ci = format == "github" || format == "gitlab" || format == "buildkite",
                      .skip_unsupported = arguments.has("--skip-unsupported")};
  if (!request.for_ci && arguments.has("--shard")) {
    throw Error{ErrorKind::usage, "--shard divides a pipeline", Hint{"add --format github, gitlab or buildkite"}};
  }
  if (!request.for_ci) return request;
  if (arguments.value("--file") == "-" || arguments.value("CONTEXT") == "-" ||
      std::ranges::count(bake.files, "-") > 0) {
    throw Error{ErrorKind::usage, "CI jobs cannot read this command's standard input",
                Hint{"name a file in the repository"}};
  }
  for (BuildSpec& spec : request.specs) add_default_cache(spec, format);
  return request;
}

std::string pipeline_text(const Plan& plan, const Arguments& arguments, const BakeRequest& bake,
                          const std::string& format) {
  PipelineOptions options{bake, arguments.value("--builder").value_or(format == "github" ? "" : "headroom")};
  std::tie(options.shard, options.shards) = arguments.parsed("--shard", parse_shard).value_or(std::pair{0, 1});
  for (const std::string& text : arguments.all("--build-arg")) options.bake.overrides.push_back("*.args." + text);
  for (const std::string& text : arguments.all("--build-context"))
    options.bake.overrides.push_back("*.contexts." + text);
  const Pipeline pipeline = make_pipeline(plan, options);
  if (format == "github") return github_outputs(plan, pipeline, arguments.has("--json"));
  if (plan.verdict == Verdict::impossible) return {};  // An empty pipeline would pass.
  if (format == "buildkite") return buildkite_pipeline(pipeline, options.builder);
  const std::optional<std::string> own_tags = environment("CI_RUNNER_TAGS");
  return gitlab_pipeline(pipeline, options.builder, own_tags && own_tags->find(kGitlabHostedTag) == std::string::npos);
}

/// BuildKit reports no use of a base, so a build that is planned on this host counts as a use of what it would read.
void count_as_use(const Plan& plan, const Arguments& arguments, Reply& reply) try {
  if (plan.relies_on.empty()) return;
  std::vector<std::string> images;
  for (const Plan::Build& build : plan.builds) {
    for (const Base& base : build.demand.bases) images.push_back(base.ref);
  }
  const std::vector<std::string> contents{plan.relies_on.begin(), plan.relies_on.end()};
  perform(arguments, "use", Json::object({{"images", images}, {"contents", contents}}));
} catch (const Error& error) {
  reply.warnings.push_back("its bases were not counted as used: " + error.describe());
}

/// Nothing unless the builds run on this host, and it serves a registry.
std::optional<CacheAdvice> cache_advice(const Arguments& arguments, const PlanRequest& request, const Plan& plan) {
  const std::optional<HttpConfig> http = load_config(arguments.value("--config")).http;
  const std::vector<CacheSlot> slots = cache_slots(plan.specs, arguments.has("--bake"));
  if (!http || slots.empty() || !request.pool.empty()) return std::nullopt;
  if (http->builds) return CacheAdvice{.notes = {"headroom run adds the cache's flags to this build."}};
  return advise_cache(*http, {plan.runner.builder.kind, request.builder, is_isolated(request.builder)}, slots);
}

}  // namespace

Reply run_plan(const Arguments& arguments) {
  check_combinations(arguments);
  const std::string format =
      arguments.parsed("--format", parse_format).value_or(arguments.has("--json") ? "json" : "text");
  const BakeRequest bake{arguments.all("--bake"), arguments.all("--target"), arguments.all("--set")};
  PlanRequest request = read_request(arguments, bake, format);
  std::vector<std::string> left_out;
  request.pool = read_pool(arguments, left_out);
  Plan plan = CallersPlanner{arguments}.plan(request);
  plan.warnings.insert(plan.warnings.begin(), left_out.begin(), left_out.end());

  Reply reply{.warnings = plan.warnings,
              .exit_code = plan.verdict == Verdict::impossible ? ExitCode::no_room : ExitCode::done};
  if (!request.for_ci) {
    count_as_use(plan, arguments, reply);
    const std::optional<CacheAdvice> cache = cache_advice(arguments, request, plan);
    reply.output = format == "json"       ? plan_json(plan, cache)
                   : format == "markdown" ? plan_markdown(plan)
                                          : plan_text(plan, cache);
    return reply;
  }
  reply.output = pipeline_text(plan, arguments, bake, format);
  if (plan.verdict == Verdict::impossible || plan.verdict == Verdict::unknown || plan.hangs_on_assumption) {
    for (const std::string& reason : plan.reasons)
      reply.warnings.push_back(fmt::format("{}: {}", to_string(plan.verdict), reason));
  }
  return reply;
}

}  // namespace headroom
