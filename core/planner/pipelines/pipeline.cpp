#include "core/planner/pipelines/pipeline.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/planner/pipelines/bake_command.h"
#include "core/planner/sizes/request.h"

namespace headroom {
namespace {

void use_own_caches(BuildSpec& spec, const std::string& id) {
  for (std::vector<Attributes>* caches : {&spec.cache_from, &spec.cache_to}) {
    for (Attributes& cache : *caches) {
      for (const char* key : {"token", "ghtoken", "access_key_id", "secret_access_key", "session_token"}) {
        if (cache.get(key).empty()) continue;
        throw Error{ErrorKind::usage,
                    fmt::format("the {} of a cache of {} would be written into the pipeline", key, spec.name),
                    Hint{"leave it out, and give it to the build jobs in their environment"}};
      }
      cache = cache_of_job(cache, id);
    }
  }
}

BuildSpec part_of(BuildSpec spec, const PlannedJob& job, const std::string& id) {
  spec.platforms = job.platforms;
  use_own_caches(spec, id);
  if (spec.outputs.empty()) spec.outputs.push_back({{"type", "cacheonly"}});
  if (!spec.pushes()) return spec;
  if (spec.tags.empty()) {
    throw Error{ErrorKind::usage, fmt::format("{} is pushed, but has no tag", spec.name), Hint{"name one with --tag"}};
  }
  for (Attributes& output : spec.outputs) {
    if (output.type() != "registry" && output.get("push") != "true") continue;
    output.set("type", "image");
    output.set("name", spec.tags.front().name());
    for (const char* key : {"push", "push-by-digest", "name-canonical"}) output.set(key, "true");
  }
  spec.tags.clear();  // buildx pushes by digest only what has no tag.
  return spec;
}

/// The bake targets that a job builds as contexts. Bake would build each for all of its platforms, on a runner that
/// may have room and an emulator for none but the job's. The runner's own stays, for stages that cross-compile.
std::vector<BuildSpec> linked_parts(const Plan& plan, const PlannedJob& job) {
  std::vector<BuildSpec> linked = linked_targets(plan.specs[job.spec], plan.specs);
  for (BuildSpec& spec : linked) {
    const auto has = [&](const Platform& platform) { return std::ranges::count(spec.platforms, platform) > 0; };
    if (std::ranges::all_of(job.platforms, has)) {
      std::erase_if(spec.platforms, [&](const Platform& platform) {
        return platform != job.runner_platform && std::ranges::count(job.platforms, platform) == 0;
      });
    }
    use_own_caches(spec, job_id(spec, job.platforms));
  }
  return linked;
}

void add_build_arguments(const BuildSpec& spec, CommandLine& command) {
  command.insert(command.end(), spec.other_flags.begin(), spec.other_flags.end());
  command.push_back("--platform=" + to_string(spec.platforms, ","));
  command.push_back("--file=" + spec.dockerfile_path().native());
  if (!spec.target.empty()) command.push_back("--target=" + spec.target);
  for (const std::string& argument : build_arguments(spec)) command.push_back("--build-arg=" + argument);
  for (const std::string& context : build_contexts(spec)) command.push_back("--build-context=" + context);
  for (const Reference& tag : spec.tags) command.push_back("--tag=" + tag.string());
  for (const auto& [flag, list] :
       {std::pair{"--output=", &spec.outputs}, {"--cache-from=", &spec.cache_from}, {"--cache-to=", &spec.cache_to}}) {
    for (const Attributes& attributes : *list) command.push_back(flag + attributes.string());
  }
  command.insert(command.end(), {"--", spec.context});
}

std::vector<CommandLine> commands_of(const Pipeline::Build& build, const Plan& plan, const PipelineOptions& options) {
  const BuildSpec& spec = build.spec;
  std::vector<CommandLine> commands;
  for (const Reference& image : spec.pulls) {
    for (const Platform& platform : spec.platforms)
      commands.push_back({"docker", "pull", "--platform=" + to_string(platform), image.string()});
  }
  if (!commands.empty()) return commands;
  const bool bakes = !options.bake.files.empty();
  CommandLine command{"docker", "buildx", bakes ? "bake" : "build"};
  if (!options.builder.empty()) command.push_back("--builder=" + options.builder);
  if (!build.metadata_file.empty()) {
    commands.push_back({"mkdir", "-p", options.metadata_folder});
    command.push_back("--metadata-file=" + build.metadata_file);
  }
  if (spec.no_cache) command.emplace_back("--no-cache");
  if (bakes) {
    std::ranges::move(bake_arguments(options.bake, spec, linked_parts(plan, build.job)), std::back_inserter(command));
  } else {
    add_build_arguments(spec, command);
  }
  commands.push_back(std::move(command));
  return commands;
}

void finish(Pipeline::Merge& merge, const std::vector<Pipeline::Build>& builds) {
  merge.command = {"headroom", "merge"};
  for (const Reference& tag : merge.tags) merge.command.push_back("--tag=" + tag.string());
  for (const std::size_t build : merge.builds)
    std::ranges::copy(builds[build].job.platforms, std::back_inserter(merge.platforms));
  merge.command.push_back("--platform=" + to_string(merge.platforms, ","));
  for (const std::size_t build : merge.builds) merge.command.push_back(builds[build].metadata_file);
}

}  // namespace

Pipeline make_pipeline(const Plan& plan, const PipelineOptions& options) {
  Pipeline pipeline{.bakes = !options.bake.files.empty()};
  std::map<std::size_t, std::size_t> ordinals;
  for (const PlannedJob& job : plan.jobs) {
    if (ordinals.try_emplace(job.spec, ordinals.size()).first->second % options.shards != options.shard) continue;
    const BuildSpec& spec = plan.specs[job.spec];
    const std::string id = job_id(spec, job.platforms);
    Pipeline::Build& build = pipeline.builds.emplace_back(Pipeline::Build{id, job, part_of(spec, job, id)});
    if (spec.pushes()) {
      build.metadata_file = fmt::format("{}/{}.json", options.metadata_folder, id);
      build.merge = job_id(spec, {});
      if (pipeline.merges.empty() || pipeline.merges.back().id != build.merge)
        pipeline.merges.push_back({build.merge, spec.name, spec.tags});
      pipeline.merges.back().builds.push_back(pipeline.builds.size() - 1);
    }
    build.commands = commands_of(build, plan, options);
  }
  for (Pipeline::Merge& merge : pipeline.merges) finish(merge, pipeline.builds);
  return pipeline;
}

std::vector<std::string> build_arguments(const BuildSpec& spec) {
  std::vector<std::string> arguments{spec.args_from_environment.begin(), spec.args_from_environment.end()};
  for (const auto& [name, value] : spec.args) {
    if (!spec.args_from_environment.contains(name)) arguments.push_back(fmt::format("{}={}", name, value));
  }
  return arguments;
}

std::vector<std::string> build_contexts(const BuildSpec& spec) {
  std::vector<std::string> contexts;
  for (const auto& [name, value] : spec.contexts) contexts.push_back(fmt::format("{}={}", name, value));
  return contexts;
}

}  // namespace headroom
