#include "core/planner/steps/bake.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/json.h"
#include "base/process.h"
#include "base/text.h"

namespace headroom {
namespace {

std::string scalar(const Json& value) { return value.is_string() ? value.string() : value.dump(); }

/// buildx prints these as objects, and printed them as text before 0.20.
std::vector<Attributes> attribute_list(const Json& list, Attributes (*parse)(std::string_view)) {
  std::vector<Attributes> all;
  for (const Json& entry : list.elements()) {
    if (entry.is_string()) {
      if (!entry.string().empty()) all.push_back(parse(entry.string()));
      continue;
    }
    all.emplace_back();
    for (const auto& [key, value] : entry.members()) all.back().set(key, scalar(value));
  }
  return all;
}

BuildSpec spec_of(const std::string& name, const Json& target) {
  BuildSpec spec{.name = name,
                 .target = target["target"].string(),
                 .platforms = parse_platforms(join(target["platforms"].strings(), ",")),
                 .cache_from = attribute_list(target["cache-from"], Attributes::parse_cache),
                 .cache_to = attribute_list(target["cache-to"], Attributes::parse_cache),
                 .no_cache = target["no-cache"].boolean()};
  if (const std::string context = target["context"].string(); !context.empty()) spec.context = context;
  if (const std::string file = target["dockerfile"].string(); !file.empty()) {
    spec.dockerfile = (Path{spec.context} / file).lexically_normal();
  }
  if (!target["dockerfile-inline"].is_null()) spec.dockerfile_text = target["dockerfile-inline"].string();
  for (const auto& [key, value] : target["args"].members()) {
    if (value.is_null()) continue;
    spec.args[key] = scalar(value);
    // Bake has filled in variables from the environment, secrets among them.
    if (environment(key.c_str()) == spec.args[key]) spec.args_from_environment.insert(key);
  }
  for (const auto& [key, value] : target["contexts"].members()) spec.contexts[key] = value.string();
  for (const std::string& tag : target["tags"].strings()) {
    if (!tag.empty()) spec.tags.push_back(Reference::parse(tag));
  }
  for (const Attributes& output : attribute_list(target["output"], Attributes::parse_output)) spec.add_output(output);
  spec.uncached_stages = target["no-cache-filter"].strings();
  return spec;
}

std::vector<std::string> chosen_targets(const Json& bake, std::vector<std::string> names) {
  if (names.empty() && !bake["group"]["default"].is_null()) names.emplace_back("default");
  if (names.empty()) {
    for (const auto& [name, target] : bake["target"].members()) names.push_back(name);
  }
  std::vector<std::string> chosen;
  std::set<std::string> opened;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const std::string name = names[i];
    const bool group = !bake["group"][name].is_null();
    if (group && opened.insert(name).second) {
      for (std::string& member : bake["group"][name]["targets"].strings()) names.push_back(std::move(member));
    } else if (!bake["target"][name].is_null()) {
      if (std::ranges::count(chosen, name) == 0) chosen.push_back(name);
    } else if (!group) {
      throw Error{ErrorKind::usage, fmt::format("there is no target or group \"{}\"", name),
                  Hint{"check its spelling"}};
    }
  }
  return chosen;
}

std::vector<BuildSpec> specs_of(const Json& bake, const std::vector<std::string>& names) {
  const std::vector<std::string> chosen = chosen_targets(bake, names);
  std::vector<BuildSpec> specs;
  for (const auto& [name, target] : bake["target"].members()) {
    try {
      specs.push_back(spec_of(name, target));
    } catch (const Error& error) {
      throw error.within("target " + name);
    }
    specs.back().only_as_context = std::ranges::count(chosen, name) == 0;
  }
  return specs;
}

/// Nothing for HCL, Compose, and the JSON form of HCL, whose variables and inheritance only buildx can resolve.
std::optional<Json> as_printed(const std::string& text, const std::string& file) {
  if (trim(text).empty()) throw Error{ErrorKind::usage, "it is empty"};
  if (!trim(text).starts_with('{') && !to_lower(file).ends_with(".json")) return std::nullopt;
  const Json bake = Json::parse(text, "it");
  if (!bake["variable"].is_null() || !bake["function"].is_null() || !bake["services"].is_null()) return std::nullopt;
  if (bake["target"].is_null() && bake["group"].is_null()) {
    throw Error{ErrorKind::usage, "it has no targets", Hint{"write it with docker buildx bake --print >" + file}};
  }
  for (const auto& [name, target] : bake["target"].members()) {
    if (!target["inherits"].is_null() || !target["matrix"].is_null()) return std::nullopt;
  }
  return bake;
}

Json print_with_buildx(const BakeRequest& request) {
  const Hint hint{"install Docker's buildx, or pass the output of docker buildx bake --print"};
  Invocation invocation{.arguments = {"docker", "buildx", "bake", "--print"}};
  for (const std::string& file : request.files) invocation.arguments.push_back("--file=" + file);
  for (const std::string& change : request.overrides) invocation.arguments.push_back("--set=" + change);
  invocation.arguments.emplace_back("--");
  invocation.arguments.insert(invocation.arguments.end(), request.targets.begin(), request.targets.end());
  ProcessResult result;
  try {
    result = run_process(invocation);
  } catch (const Error& error) {
    throw Error{ErrorKind::usage, error.what(), hint};
  }
  if (result.exit_code == 0) return Json::parse(result.out, "the output of docker buildx bake");
  const std::size_t reported = result.err.rfind("ERROR");
  const std::string_view cause = std::string_view{result.err}.substr(reported == std::string::npos ? 0 : reported);
  throw Error{ErrorKind::usage,
              fmt::format("docker buildx bake --print failed: {}", trim(cause.substr(0, cause.find('\n')))),
              reported == std::string::npos ? hint : Hint{"correct the file"}};
}

std::string text_of(const std::string& file) {
  const std::optional<std::string> text = read_file(file == "-" ? "/dev/stdin" : file);
  if (!text) throw Error{ErrorKind::usage, "there is no such file", Hint{"name a bake file, or - for standard input"}};
  return normalize_text(*text);
}

}  // namespace

std::vector<BuildSpec> load_bake(const BakeRequest& request) {
  try {
    if (request.files.size() == 1 && request.overrides.empty()) {
      const std::string& file = request.files.front();
      if (const std::optional<Json> bake = as_printed(text_of(file), file)) return specs_of(*bake, request.targets);
    }
    return specs_of(print_with_buildx(request), {});
  } catch (const Error& error) {
    const Hint hint{error.hint().empty() ? "write it again with docker buildx bake --print" : error.hint()};
    throw Error{ErrorKind::usage, error.what(), hint}.within(request.files.empty() ? "bake"
                                                                                   : join(request.files, ", "));
  }
}

}  // namespace headroom
