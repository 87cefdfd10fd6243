#include "core/planner/sizes/workload.h"

#include <algorithm>

#include "base/log.h"
#include "base/parallel.h"
#include "core/planner/sizes/earlier_tags.h"
#include "core/planner/sizes/request.h"

namespace headroom {
namespace {

/// These wait on the network, not on processors.
constexpr std::size_t kLookupThreads = 32;
constexpr std::size_t kProbeThreads = 24;

struct Variant {
  const Target& target;
  const Platform& platform;
  const Platform& builder;
  Demand& demand;
  std::vector<BuildRecord> records;
  BuildGraph graph;
  std::optional<Matcher> matcher;
  std::optional<PythonSteps> python;
};

/// The images that may be this build's last result, best first.
std::vector<ImageName> previous_images(const BuildSpec& spec) {
  if (spec.previous) return {{*spec.previous}};
  if (spec.tags.empty()) return {};
  return {{spec.tags.front()}, {spec.tags.front().at("latest")}};
}

std::vector<ImageName> cache_manifests(const BuildSpec& spec, const Platform& platform) {
  std::vector<ImageName> names;
  if (spec.previous) names.push_back({*spec.previous});
  for (const Attributes& shared : spec.cache_from) {
    for (const Attributes& cache : {cache_of_job(shared, job_id(spec, {platform})), shared}) {
      const std::optional<Reference> reference = Reference::try_parse(cache.get("ref"));
      if (cache.type() == "registry" && reference) names.push_back({*reference});
      if (cache.type() == "local" && !cache.get("src").empty())
        names.push_back({{.tag = cache.get("tag")}, cache.get("src")});
    }
  }
  return names;
}

/// An earlier result only improves the estimate, so its being broken stops nothing.
const Lookup* earlier_result(ImageLookups& lookups, const ImageName& name, const Platform& platform) {
  try {
    return &lookups.lookup(name, platform);
  } catch (const Error& error) {
    log::debug("no sizes from {}: {}", name.string(), error.what());
    return nullptr;
  }
}

/// Starts on every image that is known to be wanted before any has been read.
void fetch_ahead(const std::vector<Variant>& variants, const std::vector<Target>& targets, ImageLookups& lookups) {
  std::map<std::string, std::function<void()>> by_key;
  for (const Variant& variant : variants) {
    const BuildGraph outline = make_build_graph(variant.target, targets, variant.platform, variant.builder,
                                                [](const ImageUse&) { return nullptr; });
    for (const ImageUse& use : outline.images) {
      by_key[use.image.string() + to_string(use.platform)] = [&lookups, use] {
        lookups.lookup(use.image, use.platform);
      };
    }
    const std::vector<ImageName> previous = previous_images(variant.target.spec);
    if (!variant.records.empty() || previous.empty() || std::ranges::none_of(outline.steps, needs_precedent)) continue;
    by_key.try_emplace(
        previous.front().string() + to_string(variant.platform),
        [&lookups, &variant, name = previous.front()] { earlier_result(lookups, name, variant.platform); });
  }
  const std::vector<std::pair<std::string, std::function<void()>>> tasks{by_key.begin(), by_key.end()};
  parallel_for(tasks.size(), kLookupThreads, [&](std::size_t i) { tasks[i].second(); });
}

/// Where each build has a tag of its own.
std::optional<ImageName> image_under_another_tag(const Variant& variant, ImageLookups& lookups) {
  const BuildSpec& spec = variant.target.spec;
  // A name without a registry and an owner is one for this host alone, or else one of Docker's own images.
  if (spec.previous || spec.tags.empty() || spec.tags.front().name().starts_with("docker.io/library/")) return {};
  const Reference& own = spec.tags.front();
  const std::vector<std::string>& tags = lookups.tags(own);
  if (tags.empty()) return {};
  std::optional<std::pair<std::string, ImageName>> newest;
  for (const std::string& tag : likely_predecessors(own.version(), tags, earlier_commits(spec.context))) {
    const Lookup* image = earlier_result(lookups, {own.at(tag)}, variant.platform);
    if (image == nullptr || image->status == Lookup::Status::unavailable) continue;
    if (!newest || image->config.created > newest->first) newest = {image->config.created, {own.at(tag)}};
  }
  return newest ? std::optional{newest->second} : std::nullopt;
}

/// Returns whether there was such an image.
bool offer_image(Variant& variant, const ImageName& name, ImageLookups& lookups, bool other_platform) {
  const Lookup* image = earlier_result(lookups, name, variant.platform);
  if (image != nullptr && other_platform) {
    const bool lacks_it = image->status == Lookup::Status::lacks_platform && !image->offered.empty();
    image = lacks_it ? earlier_result(lookups, name, image->offered.front()) : nullptr;
  }
  if (image == nullptr || image->status != Lookup::Status::found) return false;
  variant.matcher->offer_image(*image, name.reference.familiar(), other_platform);
  return true;
}

void offer_previous(Variant& variant, ImageLookups& lookups, bool other_platform) {
  if (!variant.matcher->wants_more()) return;
  const auto offer = [&](const ImageName& name) { return offer_image(variant, name, lookups, other_platform); };
  if (std::ranges::any_of(previous_images(variant.target.spec), offer)) return;
  if (const std::optional<ImageName> other = image_under_another_tag(variant, lookups)) offer(*other);
}

std::vector<const Lookup*> bases_of(const BuildGraph& graph, ImageLookups& lookups) {
  std::vector<const Lookup*> bases;
  bases.reserve(graph.images.size());
  for (const ImageUse& use : graph.images) bases.push_back(&lookups.lookup(use.image, use.platform));
  return bases;
}

void resolve_installs(Variant& variant, ImageLookups& lookups, PackageLookups& packages) {
  PythonSteps& python = variant.python.emplace(variant.graph, bases_of(variant.graph, lookups), packages);
  for (std::size_t step = 0; step < variant.graph.steps.size(); ++step) {
    if (is_worth_working_out(step, variant.matcher->matches()[step], python)) python.installs_of(step);
  }
}

void find_precedents(Variant& variant, const EngineState& engine, ImageLookups& lookups) {
  Matcher& matcher = variant.matcher.emplace(variant.graph, bases_of(variant.graph, lookups));
  matcher.offer_history(variant.records, variant.platform, false);
  offer_previous(variant, lookups, false);
  matcher.offer_records(engine.records, false);
  for (const ImageName& cache : cache_manifests(variant.target.spec, variant.platform)) {
    if (matcher.wants_more()) matcher.offer_cache(lookups.cache_layers(cache), "the cache " + cache.string());
  }
  matcher.offer_history(variant.records, variant.platform, true);
  offer_previous(variant, lookups, true);
  matcher.offer_records(engine.records, true);
}

void probe_ahead(const std::vector<Variant>& variants, ImageLookups& lookups) {
  std::set<Digest> seen;
  std::vector<const ImageLayer*> layers;
  const auto want = [&](const ImageLayer& layer) {
    if (seen.insert(layer.blob.digest).second) layers.push_back(&layer);
  };
  for (const Variant& variant : variants) {
    for (const ImageUse& use : variant.graph.images)
      std::ranges::for_each(lookups.lookup(use.image, use.platform).layers, want);
    for (std::size_t step = 0; step < variant.graph.steps.size(); ++step) {
      const std::optional<Match>& match = variant.matcher->matches()[step];
      if (!match || !needs_precedent(variant.graph.steps[step])) continue;
      for (const Precedent& precedent : match->precedents) {
        if (precedent.layer) want(*precedent.layer);
      }
    }
  }
  parallel_for(layers.size(), kProbeThreads, [&](std::size_t i) { lookups.size(*layers[i]); });
}

/// Memory by the largest of the recent runs; time by the latest that ran to its end.
void recall_resources(const Variant& variant) {
  for (const BuildRecord& record : variant.records) {
    if (record.platform != variant.platform) continue;
    variant.demand.memory = std::max(variant.demand.memory, record.memory);
    if (variant.demand.duration || record.at_least) continue;
    variant.demand.duration = record.duration;
    variant.demand.duration_emulated = record.emulated;
  }
}

}  // namespace

void size_builds(std::vector<PlatformBuild>& builds, const std::vector<Target>& targets, const EngineState& engine,
                 ImageLookups& lookups, PackageLookups& packages, BuildHistory& history) {
  std::vector<Variant> variants;
  for (PlatformBuild& build : builds) {
    const Target& target = targets[build.target];
    const std::vector<BuildRecord> records =
        target.spec.pulls.empty() ? history.find(BuildKey::of(target.spec)) : std::vector<BuildRecord>{};
    for (auto& [builder, demand] : build.on) variants.push_back({target, build.platform, builder, demand, records});
  }
  fetch_ahead(variants, targets, lookups);
  parallel_for(variants.size(), kLookupThreads, [&](std::size_t i) {
    Variant& variant = variants[i];
    variant.graph =
        make_build_graph(variant.target, targets, variant.platform, variant.builder, [&](const ImageUse& use) {
          const Lookup& found = lookups.lookup(use.image, use.platform);
          return found.status == Lookup::Status::found ? &found.config : nullptr;
        });
    find_precedents(variant, engine, lookups);
  });
  parallel_for(variants.size(), kLookupThreads,
               [&](std::size_t i) { resolve_installs(variants[i], lookups, packages); });
  probe_ahead(variants, lookups);
  Contexts contexts;
  for (Variant& variant : variants) {
    variant.demand = make_demand(
        {variant.target, variant.platform, variant.graph, variant.matcher->matches(), engine, *variant.python}, lookups,
        contexts);
    recall_resources(variant);
  }
}

}  // namespace headroom
