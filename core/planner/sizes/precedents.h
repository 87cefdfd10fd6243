#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/planner/sizes/history.h"
#include "core/planner/sizes/runner.h"
#include "core/planner/steps/build_graph.h"

namespace headroom {

/// A layer that an earlier build made.
struct Precedent {
  std::string text;  ///< Empty where it is not recorded.
  std::string fingerprint;
  std::optional<ImageLayer> layer;  ///< To be sized; without it, the figures below stand.
  Space size;
  Bytes compressed;  ///< Zero if unknown.
  bool at_least = false;
};

/// What a step is expected to resemble.
struct Match {
  enum class Likeness { same, changed, other_platform };

  std::vector<Precedent> precedents;
  double share = 1;  ///< Of their sum, where they cannot be told apart.
  Likeness likeness = Likeness::same;
  std::string origin;  ///< For people: "this build's history".
};

/// Finds precedents for a graph's steps. A step keeps the first that it gets, so offer the best sources first.
class Matcher {
 public:
  /// `bases` is by the graph's images.
  Matcher(const BuildGraph& graph, std::vector<const Lookup*> bases);

  /// Those of `platform`, or else those of every other.
  void offer_history(const std::vector<BuildRecord>& records, const Platform& platform, bool other_platforms);
  /// Those that lie on a step's own base, or else any with the same text.
  void offer_records(const std::vector<CacheRecord>& records, bool other_bases);
  void offer_image(const Lookup& image, const std::string& name, bool other_platform);
  void offer_cache(const std::vector<CachedLayer>& layers, const std::string& name);

  /// Whether a step has no match although its size cannot be measured.
  bool wants_more() const;
  /// By step.
  const std::vector<std::optional<Match>>& matches() const { return matches_; }

 private:
  struct Offer {
    std::vector<Precedent> precedents;
    std::string origin;
    bool in_order = false;  ///< They are the layers of these very steps, so position counts where text does not.
    bool other_platform = false;
  };

  void offer(const std::vector<std::size_t>& steps, const Offer& offer);
  void match_by_position(std::vector<std::size_t> steps, std::vector<Precedent> left, const Offer& offer);
  void assign(std::size_t step, Match match, const Offer& offer);
  std::vector<std::size_t> all_steps() const;
  const std::vector<ImageLayer>& base_layers(const RootFs& root) const;

  const BuildGraph& graph_;
  std::vector<const Lookup*> bases_;
  std::vector<std::optional<Match>> matches_;
};

/// Whether only an earlier build can tell the step's size.
bool needs_precedent(const Step& step);

}  // namespace headroom
