#include "render/plan.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "render/markup.h"
#include "render/table.h"
#include "render/terminal.h"

namespace headroom {
namespace {

using Rows = std::vector<std::vector<std::string>>;

/// A table for people; its first row is the heading.
struct Section {
  std::string title;
  Rows rows;
};

/// A step that adds less is left out of the tables for people.
constexpr Bytes kWorthShowing = mib(1);
constexpr std::size_t kMostStepsShown = 20;

std::string size_text(const std::optional<Bytes>& size) { return size ? to_string(*size) : "unknown"; }

std::optional<Bytes> part(const std::optional<Estimate>& estimate, Space Estimate::*which) {
  return estimate ? std::optional{((*estimate).*which).bytes} : std::nullopt;
}

std::vector<std::string> names_of(const std::vector<Platform>& platforms) {
  std::vector<std::string> names;
  names.reserve(platforms.size());
  for (const Platform& platform : platforms) names.push_back(to_string(platform));
  return names;
}

Rows build_rows(const Plan& plan) {
  Rows rows{{"Target", "Platform", "Expected", "High", "Evidence"}};
  const auto add = [&](const std::string& target, const std::string& platform, const std::optional<Estimate>& peak) {
    rows.push_back({target, platform, size_text(part(peak, &Estimate::expected)),
                    size_text(part(peak, &Estimate::high)), peak ? std::string{to_string(peak->evidence)} : ""});
  };
  for (const Plan::Build& build : plan.builds)
    add(plan.specs[build.spec].name, to_string(build.demand.platform), build.peak);
  if (plan.builds.size() > 1) add("together", "", plan.peak);
  return rows;
}

Rows base_rows(const Plan& plan) {
  Rows rows{{"Image", "Platform", "Compressed", "Unpacked", "Evidence"}};
  for (const Plan::Build& build : plan.builds) {
    for (const Base& base : build.demand.bases) {
      const std::string evidence{base.compressed || base.present ? to_string(base.evidence) : ""};
      std::vector<std::string> row{base.ref, to_string(base.platform), size_text(base.compressed),
                                   size_text(base.unpacked), evidence + (base.present ? ", already here" : "")};
      if (std::ranges::count(rows, row) == 0) rows.push_back(std::move(row));
    }
  }
  return rows;
}

Rows step_rows(const Plan& plan) {
  std::vector<std::pair<const Payload*, const Demand*>> steps;
  std::set<std::string> seen;
  for (const Plan::Build& build : plan.builds) {
    for (const Payload& payload : build.demand.payloads) {
      const bool shown = !payload.text.empty() && payload.unpacked.expected.bytes >= kWorthShowing;
      if (shown && seen.insert(payload.key).second) steps.emplace_back(&payload, &build.demand);
    }
  }
  std::ranges::stable_sort(steps, std::greater{}, [](const auto& step) { return step.first->unpacked.expected.bytes; });
  steps.resize(std::min(steps.size(), kMostStepsShown));
  Rows rows{{"Step", "Platform", "Expected", "High", "Evidence"}};
  for (const auto& [payload, demand] : steps) {
    rows.push_back({shortened(payload->text), to_string(demand->platform), to_string(payload->unpacked.expected.bytes),
                    to_string(payload->unpacked.high.bytes),
                    payload->record.empty()
                        ? fmt::format("{}: {}", to_string(payload->unpacked.evidence), payload->origin)
                        : "cached here"});
  }
  return rows;
}

std::vector<Section> sections_of(const Plan& plan) {
  Rows jobs{{"Target", "Platforms", "Expected", "High", "Runner"}};
  for (const PlannedJob& job : plan.jobs) {
    if (plan.verdict == Verdict::fits && plan.jobs.size() == 1 && job.labels.empty()) break;
    jobs.push_back({plan.specs[job.spec].name, to_string(job.platforms), size_text(part(job.peak, &Estimate::expected)),
                    size_text(part(job.peak, &Estimate::high)),
                    job.runner + (job.emulated.empty() ? "" : ", emulated")});
  }
  Rows removals{{"Item", "Kind", "Frees"}};
  for (const RemovalRecord& removal : plan.removals)
    removals.push_back({shortened(removal.name), to_string(removal.kind), to_string(removal.planned.bytes)});
  std::vector<Section> sections{
      {fmt::format("Peak disk use, on a {} engine", engine_name(plan.runner.builder.kind)), build_rows(plan)},
      {"Bases", base_rows(plan)},
      {"Largest steps, unpacked", step_rows(plan)},
      {"Jobs", jobs},
      {"To prune first", removals}};
  std::erase_if(sections, [](const Section& section) { return section.rows.size() < 2; });
  return sections;
}

Json estimate_json(const std::optional<Estimate>& estimate) {
  return Json::object({{"expected", part(estimate, &Estimate::expected)},
                       {"high", part(estimate, &Estimate::high)},
                       {"inodes_expected", estimate ? Json{estimate->expected.inodes} : Json{}},
                       {"inodes_high", estimate ? Json{estimate->high.inodes} : Json{}},
                       {"evidence", estimate ? Json{to_string(estimate->evidence)} : Json{}}});
}

Json build_json(const Plan& plan, const Plan::Build& build) {
  const auto base_json = [](const Base& base) {
    return Json::object({{"ref", base.ref},
                         {"platform", to_string(base.platform)},
                         {"compressed", base.compressed},
                         {"unpacked", base.unpacked},
                         {"evidence", base.compressed || base.present ? Json{to_string(base.evidence)} : Json{}},
                         {"present", base.present}});
  };
  std::vector<Json> steps;
  for (const Payload& payload : build.demand.payloads) {
    if (payload.text.empty()) continue;
    steps.push_back(Json::object({{"step", payload.text},
                                  {"place", payload.place},
                                  {"size", estimate_json(payload.unpacked)},
                                  {"source", payload.origin},
                                  {"cached", !payload.record.empty()}}));
  }
  return Json::object({{"target", plan.specs[build.spec].name},
                       {"platform", to_string(build.demand.platform)},
                       {"peak", estimate_json(build.peak)},
                       {"bases", Json::array(build.demand.bases, base_json)},
                       {"steps", Json::array(steps)}});
}

Json disks_json(const Plan& plan) {
  std::vector<Json> disks;
  for (std::size_t i = 0; i < plan.disks.size(); ++i) {
    const Disk& disk = plan.runner.disks[i];
    disks.push_back(Json::object({{"mount", disk.mount.empty() ? Json{} : Json{disk.mount}},
                                  {"available", disk.available.bytes},
                                  {"peak", estimate_json(plan.peak ? std::optional{plan.disks[i]} : std::nullopt)}}));
  }
  return Json::array(disks);
}

}  // namespace

std::string plan_text(const Plan& plan, const std::optional<CacheAdvice>& cache) {
  const Colour colour = plan.verdict == Verdict::fits         ? Colour::green
                        : plan.verdict == Verdict::impossible ? Colour::red
                                                              : Colour::yellow;
  std::string text = fmt::format("Verdict: {}\n", paint(colour, to_string(plan.verdict)));
  for (const std::string& reason : plan.reasons) text += printable("  - " + reason) + "\n";
  for (const Section& section : sections_of(plan)) {
    std::vector<Table::Column> columns;
    for (const std::string& title : section.rows.front()) {
      columns.push_back({title, columns.size() == 2 || columns.size() == 3 ? Table::Align::right : Table::Align::left});
    }
    Table table{columns, "  "};
    std::for_each(section.rows.begin() + 1, section.rows.end(), [&](const auto& row) { table.add(row); });
    text += fmt::format("\n{}:\n{}", section.title, table.text());
  }
  if (!cache) return text;
  text += "\nTo keep the build cache in headroom:\n";
  for (const std::string& line : cache->lines()) text += printable("  " + line) + "\n";
  return text;
}

std::string plan_markdown(const Plan& plan) {
  std::string text = fmt::format("## Disk plan: {}\n\n", to_string(plan.verdict));
  for (const std::string& reason : plan.reasons) text += "- " + markdown_text(reason) + "\n";
  for (const std::string& warning : plan.warnings) text += "- **Warning:** " + markdown_text(warning) + "\n";
  for (const Section& section : sections_of(plan))
    text += fmt::format("\n### {}\n\n{}", section.title, markdown_table(section.rows));
  return text;
}

std::string plan_json(const Plan& plan, const std::optional<CacheAdvice>& cache) {
  const auto job_json = [&](const PlannedJob& job) {
    return Json::object({{"target", plan.specs[job.spec].name},
                         {"platforms", names_of(job.platforms)},
                         {"runner", job.runner},
                         {"labels", job.labels},
                         {"emulated", names_of(job.emulated)},
                         {"peak", estimate_json(job.peak)},
                         {"seconds", job.time ? Json{to_seconds(*job.time)} : Json{}}});
  };
  const auto skipped_json = [&](const Plan::Skipped& skipped) {
    return Json::object({{"target", plan.specs[skipped.spec].name},
                         {"platform", to_string(skipped.platform)},
                         {"reason", skipped.reason}});
  };
  const auto removal_json = [](const RemovalRecord& removal) {
    return Json::object({{"kind", to_string(removal.kind)},
                         {"name", removal.name},
                         {"bytes", removal.planned.bytes},
                         {"reason", removal.reason}});
  };
  return json_output(
      {{"verdict", to_string(plan.verdict)},
       {"reasons", plan.reasons},
       {"warnings", plan.warnings},
       {"hangs_on_assumption", plan.hangs_on_assumption},
       {"engine", engine_name(plan.runner.builder.kind)},
       {"peak", estimate_json(plan.peak)},
       {"filesystems", disks_json(plan)},
       {"builds", Json::array(plan.builds, [&](const Plan::Build& build) { return build_json(plan, build); })},
       {"jobs", Json::array(plan.jobs, job_json)},
       {"skipped", Json::array(plan.skipped, skipped_json)},
       {"cache", cache ? Json::object({{"flags", cache->flags}, {"notes", cache->notes}}) : Json{}},
       {"prune", Json::array(plan.removals, removal_json)}});
}

std::string runner_toml(const Runner& runner) {
  const Space snapshots = runner.disks[runner.image_store.snapshots].available;
  const Space scratch = runner.disks[runner.image_store.scratch].available;
  const auto mebibytes = [](Bytes bytes) { return fmt::format("\"{}MiB\"", bytes.count >> 20); };
  // A JSON string or list of strings is also a TOML one.
  std::string text =
      fmt::format("[[runner]]\nname = {}\nlabels = {}\nplatform = \"{}\"\nengine = \"{}\"\nfree = {}\n",
                  Json{runner.name}.dump(), Json{runner.labels}.dump(), to_string(runner.platform),
                  engine_name(runner.image_store.kind), mebibytes(std::min(snapshots.bytes, scratch.bytes)));
  if (const std::uint64_t inodes = std::min(snapshots.inodes, scratch.inodes); inodes < kUnlimited)
    text += fmt::format("free_inodes = {}\n", inodes);
  if (runner.memory) text += fmt::format("memory = {}\n", mebibytes(*runner.memory));
  if (runner.cpus) text += fmt::format("cpus = {:g}\n", *runner.cpus);
  return text + fmt::format("gpus = {}\nemulates = {}\ncount = {}\n", runner.gpus,
                            Json{names_of(runner.emulates)}.dump(), runner.count);
}

std::string merge_text(const MergeRequest& request, const Merged& merged) {
  Table table{{{}, {}}, "  "};
  for (const Descriptor& manifest : merged.manifests) {
    table.add({manifest.is_attestation() ? "attestation" : to_string(*manifest.platform), manifest.digest.string()});
  }
  std::string text = fmt::format("{} {}:\n{}", request.dry_run ? "Would publish" : "Published",
                                 merged.index.digest.string(), table.text());
  for (const Reference& tag : request.tags) text += fmt::format("as {}\n", tag.string());
  return text;
}

std::string merge_json(const MergeRequest& request, const Merged& merged) {
  const auto manifest_json = [](const Descriptor& manifest) {
    return Json::object({{"digest", manifest.digest.string()},
                         {"platform", manifest.is_attestation() ? Json{} : Json{to_string(*manifest.platform)}}});
  };
  return json_output({{"dry_run", request.dry_run},
                      {"digest", merged.index.digest.string()},
                      {"tags", Json::array(request.tags, [](const Reference& tag) { return tag.string(); })},
                      {"manifests", Json::array(merged.manifests, manifest_json)}});
}

}  // namespace headroom
