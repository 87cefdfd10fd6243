#include "commands/serial_parts.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "base/word_list.h"
#include "commands/command_plan.h"
#include "core/builds/builders.h"
#include "core/planner/pipelines/bake_command.h"

namespace headroom {
namespace {

using Flag = EngineCommand::Flag;

[[noreturn]] void refuse(const std::string& cause) {
  throw Error{ErrorKind::usage, "a serial build " + cause,
              Hint{"it takes a docker buildx build, a bake or a docker compose build that pushes"}};
}

void drop_flags(EngineCommand& command, std::string_view names) {
  std::erase_if(command.flags, [&](const Flag& flag) { return is_among(flag.name, names); });
}

/// The engine's own builder cannot push by digest.
bool uses_engines_builder(const EngineCommand& command) {
  std::vector<std::string> inspect{command.head.begin(), command.head.end() - 1};
  if (std::ranges::none_of(inspect, [](const std::string& word) { return word.ends_with("buildx"); })) {
    if (command.values("--builder").empty() && !environment("BUILDX_BUILDER")) return true;
    inspect = command.client_with({"buildx"});
  }
  inspect.emplace_back("inspect");
  for (const std::string& builder : command.values("--builder")) inspect.push_back("--builder=" + builder);
  const std::string answer = answer_of(inspect);
  return std::ranges::any_of(split(answer, '\n'), [](std::string_view line) {
    return line.starts_with("Driver:") && trim(line.substr(7)) == "docker";
  });
}

/// Compose builds by handing bake a file, and can print that file instead.
EngineCommand as_bake(EngineCommand compose, const Path& file) {
  EngineCommand bake{compose.client_with({"buildx", "bake"}), "docker", "bake", {{"--file", file}}};
  for (const char* flag : {"--builder", "--provenance", "--sbom"}) {
    for (const std::string& value : compose.values(flag)) bake.flags.push_back({flag, value});
  }
  if (compose.has("--quiet") || compose.has("-q")) bake.flags.push_back({"--progress", "quiet"});
  drop_flags(compose, "--quiet -q");
  compose.flags.push_back({"--print"});
  const std::string printed = answer_of(compose.words());
  write_file(file, printed);
  const Json definition = Json::parse(printed, "the output of docker compose build");
  // Compose grants a build whatever its file asks for.
  for (const char* right : {"fs=*", "ssh", "network.host"}) bake.flags.push_back({"--allow", right});
  for (const auto& [name, target] : definition["target"].members()) {
    for (const std::string& right : target["entitlements"].strings()) bake.flags.push_back({"--allow", right});
    for (const std::string& secret : target["secret"].strings()) {
      const std::string variable = Attributes::parse_cache(secret).get("env");
      if (!variable.empty() && !environment(variable.c_str())) refuse("cannot pass on a secret that only Compose has");
    }
  }
  return bake;
}

void check_joinable(const BuildSpec& spec) {
  const std::string subject = spec.name == "default" ? "this one" : spec.name;
  if (!spec.pushes() || spec.tags.empty())
    refuse(fmt::format("joins its parts in a registry, and {} pushes nothing", subject));
  if (spec.outputs.size() > 1) refuse("cannot join any output but the pushed image");
}

std::string slug_of(const Platform& platform) {
  std::string slug = to_string(platform);
  std::ranges::replace(slug, '/', '-');
  return slug;
}

/// It also reads the caches that the whole build would, as it may be the first to have caches of its own.
void keep_to(const Platform& platform, BuildSpec& spec) {
  if (spec.platforms.size() < 2 || std::ranges::count(spec.platforms, platform) == 0) return;
  spec.platforms = {platform};
  for (const Attributes& cache : std::vector{spec.cache_from})
    spec.cache_from.push_back(cache_of_job(cache, slug_of(platform)));
  for (Attributes& cache : spec.cache_to) cache = cache_of_job(cache, slug_of(platform));
}

BuildSpec part_of(BuildSpec spec, const Platform& platform, bool by_digest) {
  keep_to(platform, spec);
  const Reference repository = std::exchange(spec.tags, {}).front();
  Attributes& output = spec.outputs.front();
  output.set("type", "image");
  output.set("push", "true");
  output.set("unpack", "false");
  output.set("name", by_digest ? repository.name() : repository.at("headroom-" + slug_of(platform)).string());
  if (by_digest) output.set("push-by-digest", "true");
  return spec;
}

/// Of `index,manifest[linux/arm64]:KEY=VALUE`, without the levels of other platforms, which a builder would refuse.
std::optional<std::string> annotation_for(const Platform& platform, const std::string& annotation) {
  const std::size_t end = annotation.find(':');
  if (end >= annotation.find('=')) return annotation;
  std::vector<std::string> levels;
  for (const std::string_view level : split(std::string_view{annotation}.substr(0, end), ',')) {
    const std::size_t open = level.find('[');
    if (open == std::string_view::npos || Platform::parse(level.substr(open + 1, level.size() - open - 2)) == platform)
      levels.emplace_back(level);
  }
  return levels.empty() ? std::nullopt : std::optional{join(levels, ",") + annotation.substr(end)};
}

/// One platform alone has no index to annotate, unless it is told to make one.
constexpr const char* kMakeIndex = "BUILDKIT_MULTI_PLATFORM=1";

std::vector<std::string> build_words(EngineCommand command, const BuildSpec& part) {
  const std::vector<std::string> annotations = command.values("--annotation");
  drop_flags(command, "--annotation");
  for (const std::string& annotation : annotations) {
    if (const auto own = annotation_for(part.platforms.front(), annotation))
      command.flags.push_back({"--annotation", own});
  }
  drop_flags(command, "--platform --tag --push --output --cache-from --cache-to --iidfile");
  command.flags.insert(command.flags.end(),
                       {{"--platform", to_string(part.platforms)}, {"--output", part.outputs.front().string()}});
  for (const Attributes& cache : part.cache_from) command.flags.push_back({"--cache-from", cache.string()});
  for (const Attributes& cache : part.cache_to) command.flags.push_back({"--cache-to", cache.string()});
  if (join(command.values("--annotation"), " ").find("index") != std::string::npos ||
      part.outputs.front().string().find("annotation-index") != std::string::npos)
    command.flags.push_back({"--build-arg", kMakeIndex});
  return command.words();
}

/// Whether a stage may take a linked target for another platform than the one that is built.
bool may_cross_compile(const BuildSpec& spec) {
  const std::optional<std::string> text =
      spec.dockerfile_text ? spec.dockerfile_text : read_file(spec.dockerfile_path());
  return !text || text->find("--platform") != std::string::npos;
}

std::vector<std::string> bake_words(EngineCommand command, const BuildSpec& whole, const BuildSpec& part,
                                    std::vector<BuildSpec> linked) {
  BakeRequest bake{command.values("--file"), {}, command.values("--set")};
  if (whole.platforms.size() > 1) bake.overrides.push_back(fmt::format("{}.args.{}", part.name, kMakeIndex));
  drop_flags(command, "--file --set --push");
  command.operands.clear();
  const bool crosses = may_cross_compile(part) || std::ranges::any_of(linked, may_cross_compile);
  for (BuildSpec& spec : linked) {
    const bool keeps_native = crosses && std::ranges::count(spec.platforms, Platform::native()) > 0;
    keep_to(part.platforms.front(), spec);
    if (keeps_native && std::ranges::count(spec.platforms, Platform::native()) == 0)
      spec.platforms.push_back(Platform::native());
  }
  std::vector<std::string> words = command.words();
  words.pop_back();  // The "--" that ends the flags.
  std::ranges::move(bake_arguments(bake, part, linked), std::back_inserter(words));
  return words;
}

}  // namespace

std::size_t SerialBuild::parts() const {
  std::size_t count = 0;
  for (const SerialTarget& target : targets) count += target.parts.size();
  return count;
}

SerialBuild divide_build(const EngineCommand& command, const Path& folder) {
  if (!command.builds() || command.program != "docker") refuse("divides a Docker build, and this command is none");
  if (command.is_dry_run()) return {};
  if (command.reads_input()) refuse("cannot give its standard input to more than one part");
  EngineCommand whole = command.compose ? as_bake(command, folder / "compose.json") : command;
  drop_flags(whole, "--metadata-file");
  const std::vector<BuildSpec> specs = work_of(whole).request.specs;
  const auto is_chosen = [](const BuildSpec& spec) { return !spec.only_as_context; };
  const auto has_several = [&](const BuildSpec& spec) { return is_chosen(spec) && spec.platforms.size() > 1; };
  if (std::ranges::count_if(specs, is_chosen) < 2 && std::ranges::none_of(specs, has_several)) return {};
  for (const BuildSpec& spec : specs) {
    if (is_chosen(spec)) check_joinable(spec);
  }

  SerialBuild build{.uses_engines_builder = uses_engines_builder(whole)};
  for (BuildSpec spec : specs) {
    if (!is_chosen(spec)) continue;
    if (spec.platforms.empty()) spec.platforms = {Platform::native()};
    SerialTarget& target = build.targets.emplace_back(SerialTarget{spec});
    for (const Platform& platform : spec.platforms) {
      const BuildSpec part = part_of(spec, platform, !build.uses_engines_builder);
      const Path metadata = folder / fmt::format("{}.json", build.parts());
      EngineCommand own = whole;
      own.flags.push_back({"--metadata-file", metadata});
      target.parts.push_back(
          {platform,
           whole.verb == "bake" ? bake_words(own, spec, part, linked_targets(spec, specs)) : build_words(own, part),
           metadata});
    }
  }
  return build;
}

}  // namespace headroom
