#include "core/planner/sizes/precedents.h"

#include <algorithm>
#include <numeric>

#include "core/planner/steps/step_text.h"

namespace headroom {
namespace {

constexpr double kLeastSimilarity = 0.5;

/// Above 1 for the same step, 0 for one that has nothing to do with it.
double score(const Step& step, const Precedent& precedent) {
  if (precedent.fingerprint == step.fingerprint) return 3;
  if (precedent.text == step.text) return 2;
  if (keyword_of(precedent.text) != keyword_of(step.text)) return 0;
  const double common = similarity(step.text, precedent.text);
  return common >= kLeastSimilarity ? common : 0;
}

/// Each way from a bottom layer to a top one.
std::vector<std::vector<ImageLayer>> stacks_of(const std::vector<CachedLayer>& layers) {
  std::vector<bool> has_child(layers.size());
  for (const CachedLayer& layer : layers) {
    if (layer.parent) has_child[*layer.parent] = true;
  }
  std::vector<std::vector<ImageLayer>> stacks;
  for (std::size_t top = 0; top < layers.size(); ++top) {
    if (has_child[top]) continue;
    std::vector<ImageLayer>& stack = stacks.emplace_back();
    for (std::optional at{top}; at && stack.size() < layers.size(); at = layers[*at].parent)
      stack.push_back(layers[*at].layer);
    std::ranges::reverse(stack);
  }
  return stacks;
}

}  // namespace

bool needs_precedent(const Step& step) {
  return step.kind == Step::Kind::run || step.downloads || !step.inputs.empty();
}

Matcher::Matcher(const BuildGraph& graph, std::vector<const Lookup*> bases)
    : graph_{graph}, bases_{std::move(bases)}, matches_(graph.steps.size()) {}

bool Matcher::wants_more() const {
  return std::ranges::any_of(all_steps(),
                             [&](std::size_t i) { return !matches_[i] && needs_precedent(graph_.steps[i]); });
}

std::vector<std::size_t> Matcher::all_steps() const {
  std::vector<std::size_t> steps(graph_.steps.size());
  std::iota(steps.begin(), steps.end(), 0);
  return steps;
}

const std::vector<ImageLayer>& Matcher::base_layers(const RootFs& root) const {
  static const std::vector<ImageLayer> none;
  return root.image ? bases_[*root.image]->layers : none;
}

void Matcher::assign(std::size_t step, Match match, const Offer& offer) {
  if (matches_[step]) return;
  match.origin = offer.origin;
  if (offer.other_platform) match.likeness = Match::Likeness::other_platform;
  matches_[step] = std::move(match);
}

void Matcher::offer(const std::vector<std::size_t>& steps, const Offer& offer) {
  struct Pair {
    double score;
    std::size_t step;
    std::size_t precedent;
  };
  std::vector<Pair> pairs;
  for (const std::size_t step : steps) {
    for (std::size_t i = 0; i < offer.precedents.size(); ++i) {
      if (const double found = score(graph_.steps[step], offer.precedents[i]); found > 0)
        pairs.push_back({found, step, i});
    }
  }
  std::ranges::stable_sort(pairs, std::greater{}, &Pair::score);
  std::vector<std::size_t> open = steps;
  std::vector<bool> used(offer.precedents.size());
  for (const Pair& pair : pairs) {
    if (used[pair.precedent] || std::erase(open, pair.step) == 0) continue;
    used[pair.precedent] = true;
    const Precedent& precedent = offer.precedents[pair.precedent];
    const bool same = pair.score == 3 || (pair.score == 2 && precedent.fingerprint.empty());
    assign(pair.step, {{precedent}, 1, same ? Match::Likeness::same : Match::Likeness::changed}, offer);
  }
  std::vector<Precedent> left;
  for (std::size_t i = 0; i < used.size(); ++i) {
    if (!used[i]) left.push_back(offer.precedents[i]);
  }
  if (offer.in_order) match_by_position(std::move(open), std::move(left), offer);
}

void Matcher::match_by_position(std::vector<std::size_t> steps, std::vector<Precedent> left, const Offer& offer) {
  const auto agrees = [&](std::size_t step, const Precedent& precedent) {
    return precedent.text.empty() || keyword_of(precedent.text) == keyword_of(graph_.steps[step].text);
  };
  // A WORKDIR leaves a layer only if its folder is new.
  if (steps.size() != left.size()) {
    std::erase_if(steps, [&](std::size_t step) { return graph_.steps[step].kind == Step::Kind::folder; });
    std::erase_if(left, [](const Precedent& precedent) { return keyword_of(precedent.text) == "WORKDIR"; });
  }
  if (std::ranges::equal(steps, left, agrees)) {
    for (std::size_t i = 0; i < steps.size(); ++i) assign(steps[i], {{left[i]}, 1, Match::Likeness::changed}, offer);
    return;
  }
  // The steps are no longer what they were: together they are taken to add what theirs did.
  std::erase_if(steps, [&](std::size_t step) { return graph_.steps[step].kind != Step::Kind::run; });
  std::erase_if(
      left, [](const Precedent& precedent) { return !precedent.text.empty() && keyword_of(precedent.text) != "RUN"; });
  if (left.empty()) return;
  for (const std::size_t step : steps)
    assign(step, {left, 1 / static_cast<double>(steps.size()), Match::Likeness::changed}, offer);
}

void Matcher::offer_history(const std::vector<BuildRecord>& records, const Platform& platform, bool other_platforms) {
  Offer all{.origin = other_platforms ? "another platform's history" : "this build's history",
            .other_platform = other_platforms};
  for (const BuildRecord& record : records) {
    if ((record.platform != platform) != other_platforms) continue;
    for (const BuildRecord::Step& step : record.steps) {
      all.precedents.push_back({step.text, step.fingerprint, {}, step.size, step.compressed, record.at_least});
    }
  }
  offer(all_steps(), all);
}

void Matcher::offer_records(const std::vector<CacheRecord>& records, bool other_bases) {
  for (const std::size_t i : all_steps()) {
    const Step& step = graph_.steps[i];
    const std::vector<ImageLayer>& base = base_layers(step.on);
    // Follows the records as far up from the base as the step lies, or one further, where a step has gone since.
    std::set<std::string> below{base.empty() ? "" : base.back().chain};
    Offer near{.origin = other_bases ? "the builder's cache, on another base" : "the builder's cache",
               .other_platform = other_bases};
    for (std::size_t height = 0, most = graph_.steps_of(step.on).size() + 1; height <= most && !other_bases; ++height) {
      std::set<std::string> next = below;
      for (const CacheRecord& record : records) {
        const auto is_below = [&](const std::string& parent) { return below.contains(parent); };
        if (record.parents.empty() ? is_below("") : std::ranges::any_of(record.parents, is_below))
          next.insert(record.id);
      }
      below = std::move(next);
    }
    for (const CacheRecord& record : records) {
      // A builder serves many projects, and the same COPY brings other files in each.
      const bool alike =
          other_bases ? record.text == step.text && step.kind == Step::Kind::run : below.contains(record.id);
      if (alike) near.precedents.push_back({.text = record.text, .size = record.size, .compressed = record.compressed});
    }
    offer({i}, near);
  }
}

void Matcher::offer_image(const Lookup& image, const std::string& name, bool other_platform) {
  const std::vector<std::size_t> steps = graph_.steps_of(graph_.result);
  const std::vector<ImageLayer>& base = base_layers(graph_.result);
  std::vector<std::string> texts;
  for (const ImageConfig::Step& step : image.config.history) {
    if (step.has_layer) texts.push_back(step_text(step.created_by));
  }
  if (texts.size() != image.layers.size()) texts.assign(image.layers.size(), {});
  // The base may have moved on since, and is then taken to have had as many layers as it has now.
  const std::size_t common =
      std::ranges::mismatch(base, image.layers, {}, &ImageLayer::chain, &ImageLayer::chain).in1 - base.begin();
  const bool base_known = !graph_.result.image || bases_[*graph_.result.image]->status == Lookup::Status::found;
  const std::size_t below_steps = excess(image.layers.size(), steps.size());
  Offer layers{.origin = other_platform ? "another platform of " + name : name,
               .in_order = true,
               .other_platform = other_platform};
  for (std::size_t i = base_known ? std::max(common, std::min(base.size(), excess(image.layers.size(), 1)))
                                  : below_steps;
       i < image.layers.size(); ++i) {
    layers.precedents.push_back({.text = texts[i], .layer = image.layers[i]});
  }
  offer(steps, layers);
}

void Matcher::offer_cache(const std::vector<CachedLayer>& layers, const std::string& name) {
  std::vector<std::vector<ImageLayer>> stacks = stacks_of(layers);
  std::vector<RootFs> tops{graph_.result};
  for (const Step& step : graph_.steps) tops.insert(tops.end(), step.inputs.begin(), step.inputs.end());
  std::set<std::size_t> done;
  for (const RootFs& top : tops) {
    const std::vector<ImageLayer>& base = base_layers(top);
    const std::vector<std::size_t> steps = graph_.steps_of(top);
    if (steps.empty() || stacks.empty() || !done.insert(steps.back()).second) continue;
    // A cache manifest has no commands: the stack on this base, with about as many layers as steps, must be the one.
    const auto distance = [&](const std::vector<ImageLayer>& stack) {
      const bool on_base =
          base.empty() || (stack.size() > base.size() && stack[base.size() - 1].blob.digest == base.back().blob.digest);
      return std::pair{!on_base, std::abs(std::ssize(stack) - std::ssize(base) - std::ssize(steps))};
    };
    const auto best = std::ranges::min_element(stacks, {}, distance);
    Offer own{.origin = name, .in_order = true, .other_platform = distance(*best).first};
    for (std::size_t i = base.size(); i < best->size(); ++i) own.precedents.push_back({.layer = (*best)[i]});
    offer(steps, own);
    stacks.erase(best);
  }
}

}  // namespace headroom
