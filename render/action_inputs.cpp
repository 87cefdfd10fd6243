#include "render/action_inputs.h"

#include <algorithm>

#include "base/text.h"
#include "core/planner/pipelines/pipeline.h"

namespace headroom {
namespace {

using Lines = std::vector<std::string>;

template <typename Values>
Lines strings_of(const Values& values) {
  Lines lines;
  for (const auto& value : values) lines.push_back(value.string());
  return lines;
}

/// For an input that is also split at commas. The action splits even a quoted value, unless its line has more fields.
std::string comma_list(Lines values) {
  for (std::string& value : values) {
    if (csv_field(value) != value) value = csv_field(value) + ",";
  }
  return join(values, "\n");
}

std::string last_of(const Lines& values) { return values.empty() ? "" : values.back(); }

/// The action takes `ID=VARIABLE` and `ID=FILE` in two inputs.
struct Secrets {
  Lines variables;
  Lines files;
};

Secrets secrets_of(const BuildSpec& spec) {
  Secrets secrets;
  for (const std::string& text : spec.values_of("--secret")) {
    const Attributes secret = Attributes::parse_cache("type=file," + text);
    const std::string id = secret.get("id");
    const std::string source = secret.get(secret.get("src").empty() ? "source" : "src");
    std::error_code ignored;
    if (!secret.get("env").empty()) {
      secrets.variables.push_back(id + "=" + secret.get("env"));
    } else {
      // With only an id, BuildKit takes the variable or the file of that name, whichever is there.
      const bool is_file = secret.type() != "env" && (!source.empty() || is_regular_file(Path{id}, ignored));
      (is_file ? secrets.files : secrets.variables).push_back(id + "=" + (source.empty() ? id : source));
    }
  }
  return secrets;
}

}  // namespace

std::string action_list(Lines values) {
  for (std::string& value : values) {
    if (value.find_first_of("\r\n\"") != std::string::npos) value = csv_field(value);
  }
  return join(values, "\n");
}

Json::Members action_inputs(const BuildSpec& spec) {
  const Secrets secrets = secrets_of(spec);
  Json::Members inputs{{"context", spec.context},
                       {"file", spec.dockerfile_text || !spec.pulls.empty() ? "" : spec.dockerfile_path().native()},
                       {"target", spec.target},
                       {"platforms", to_string(spec.platforms, ",")},
                       {"build-args", action_list(build_arguments(spec))},
                       {"build-contexts", action_list(build_contexts(spec))},
                       {"tags", action_list(strings_of(spec.tags))},
                       // This input alone reaches buildx with its quotes.
                       {"outputs", join(strings_of(spec.outputs), "\n")},
                       {"cache-from", action_list(strings_of(spec.cache_from))},
                       {"cache-to", action_list(strings_of(spec.cache_to))},
                       {"no-cache", spec.no_cache},
                       {"pull", spec.has_flag("--pull")}};
  // A matrix has little room, and a key that it lacks reads as empty.
  const std::vector<std::pair<std::string, std::string>> rare{
      {"labels", action_list(spec.values_of("--label"))},
      {"annotations", action_list(spec.values_of("--annotation"))},
      {"attests", action_list(spec.values_of("--attest"))},
      {"provenance", last_of(spec.values_of("--provenance"))},
      {"sbom", last_of(spec.values_of("--sbom"))},
      {"secret-envs", comma_list(secrets.variables)},
      {"secret-files", action_list(secrets.files)},
      {"ssh", comma_list(spec.values_of("--ssh"))},
      {"no-cache-filters", comma_list(spec.values_of("--no-cache-filter"))},
      {"network", last_of(spec.values_of("--network"))},
      {"add-hosts", comma_list(spec.values_of("--add-host"))},
      {"allow", comma_list(spec.values_of("--allow"))}};
  for (const auto& [name, value] : rare) {
    if (!value.empty()) inputs.emplace_back(name, value);
  }
  return inputs;
}

bool fits_action_inputs(const BuildSpec& spec) {
  const auto has_break = [](const std::string& text) { return text.find_first_of("\r\n") != std::string::npos; };
  const auto is_trimmed = [](const std::string& text) { return trim(text) == text; };
  return spec.pulls.empty() && std::ranges::none_of(strings_of(spec.outputs), has_break) &&
         std::ranges::all_of(build_arguments(spec), is_trimmed) && std::ranges::all_of(spec.other_flags, is_trimmed);
}

}  // namespace headroom
