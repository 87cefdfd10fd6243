#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "render/action_inputs.h"
#include "render/ci.h"
#include "render/ci_jobs.h"
#include "render/table.h"

namespace headroom {
namespace {

constexpr std::size_t kMostJobs = 256;
/// A job's outputs may have 1 MB, counted in UTF-16.
constexpr std::size_t kMostBytes = 500'000;

Json runner_of(const PlannedJob& job) { return labels_of(job, {"ubuntu-24.04"}, {"ubuntu-24.04-arm"}); }

Json build_entry(const Pipeline::Build& build, const Pipeline& pipeline) {
  Json::Members entry{
      {"id", build.id},
      {"name", build.spec.name},
      {"runner", runner_of(build.job)},
      {"emulate", to_string(build.job.emulated, ",")},
      {"need", build.job.peak ? fmt::format("{}MB", build.job.peak->high.bytes.count / 1'000'000 + 1) : ""}};
  std::ranges::move(action_inputs(build.spec), std::back_inserter(entry));
  entry.insert(entry.end(), {{"digest-name", build.merge.empty() ? "" : "digest-" + build.id},
                             {"digest-file", build.metadata_file},
                             {"use-command", pipeline.bakes || !fits_action_inputs(build.spec)},
                             {"command", join(script_of(build), " && ")}});
  return Json::object(entry);
}

Json merge_entry(const Pipeline::Merge& merge, const Pipeline& pipeline) {
  std::vector<std::string> tags;
  for (const Reference& tag : merge.tags) tags.push_back(tag.string());
  return Json::object({{"id", merge.id},
                       {"name", merge.target},
                       {"runner", runner_of(job_of(merge, pipeline))},
                       {"platforms", to_string(merge.platforms, ",")},
                       {"tags", action_list(tags)},
                       {"digest-pattern", fmt::format("digest-{}--*", merge.id)},
                       {"command", shell_line(merge.command)}});
}

/// The hosts and the parts of the paths of all images that the plan names, in lower case.
std::set<std::string> parts_of_names(const Plan& plan) {
  std::set<std::string> parts;
  const auto add = [&](const std::optional<Reference>& image) {
    if (!image) return;
    parts.insert(to_lower(image->registry));
    for (const std::string_view part : split(image->repository, '/')) parts.emplace(part);
  };
  for (const BuildSpec& spec : plan.specs) {
    std::ranges::for_each(spec.tags, add);
    std::ranges::for_each(spec.pulls, add);
    for (const std::vector<Attributes>* caches : {&spec.cache_from, &spec.cache_to}) {
      for (const Attributes& cache : *caches) add(Reference::try_parse(cache.get("ref")));
    }
  }
  for (const Plan::Build& build : plan.builds) {
    for (const Base& base : build.demand.bases) add(Reference::try_parse(base.ref));
  }
  return parts;
}

/// `json` in lower case, with a space for each character that is not plain text within a string.
std::string text_within_strings(std::string_view json) {
  const std::string lower = to_lower(json);
  std::string text(json.size(), ' ');
  bool within = false;
  for (std::size_t i = 0; i < json.size(); ++i) {
    if (json[i] == '\\') {
      i += json[i + 1] == 'u' ? 5 : 1;
    } else if (json[i] == '"') {
      within = !within;
    } else if (within) {
      text[i] = lower[i];
    }
  }
  return text;
}

/// GitHub drops a job's output that contains the value of a secret, and a registry's host, account or user is often
/// kept as one although every image's name shows it. So in these words, every third character is written as a JSON
/// escape, which reads as the same text. All else stays as it is, for GitHub to stop a true secret.
std::string with_names_escaped(std::string_view json, const std::set<std::string>& words) {
  const std::string text = text_within_strings(json);
  const auto is_in_word = [&](std::size_t at) { return std::isalnum(static_cast<unsigned char>(text[at])) != 0; };
  std::vector<bool> escape(json.size());
  for (const std::string& word : words) {
    for (std::size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) {
      if (is_in_word(at - 1) || is_in_word(at + word.size())) continue;
      for (std::size_t i = 0; i < word.size(); i += 3) escape[at + i] = true;
    }
  }
  std::string result;
  for (std::size_t i = 0; i < json.size(); ++i)
    result += escape[i] ? fmt::format("\\u{:04x}", static_cast<int>(json[i])) : std::string(1, json[i]);
  return result;
}

std::string lines_of(const Json::Members& outputs, const std::set<std::string>& names) {
  std::string text;
  for (const auto& [name, value] : outputs)
    text += fmt::format("{}={}\n", name, value.is_string() ? value.string() : with_names_escaped(value.dump(), names));
  return text;
}

}  // namespace

std::string github_outputs(const Plan& plan, const Pipeline& pipeline, bool json) {
  check_ci_limit("GitHub", pipeline.builds.size(), kMostJobs, "jobs");
  const Json builds = Json::array(pipeline.builds, [&](const auto& build) { return build_entry(build, pipeline); });
  const Json merges = Json::array(pipeline.merges, [&](const auto& merge) { return merge_entry(merge, pipeline); });
  const Json::Members members{{"verdict", to_string(plan.verdict)},
                              {"has-builds", !pipeline.builds.empty()},
                              {"has-merges", !pipeline.merges.empty()},
                              {"matrix", Json::object({{"include", builds}})},
                              {"merges", Json::object({{"include", merges}})}};
  std::string text = lines_of(members, parts_of_names(plan));
  if (text.size() > kMostBytes) text = lines_of(members, {});  // Plain names do no harm unless one is a secret.
  check_ci_limit("GitHub", text.size(), kMostBytes, "bytes");
  return without_log_commands(json ? json_output(members) : text);
}

}  // namespace headroom
