#include "core/planner/sizes/demand.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/folder.h"
#include "base/text.h"
#include "core/planner/sizes/assumptions.h"
#include "core/planner/sizes/write_tracker.h"

namespace headroom {
namespace {

/// The folders and records that an engine keeps with each layer.
constexpr Space kPerLayer{kib(24), 8};

Estimate blob_of(Bytes size) { return Estimate::exactly({size + kib(4), 1}, Evidence::probed); }

/// The tar's length is often exact, but how its files round up to blocks is always sampled.
Estimate on_disk(const LayerSize& size) {
  const double growth = size.tar.count > 0 ? size.on_disk.bytes.real() / size.tar.real() : 1;
  const Space expected = size.on_disk + kPerLayer;
  // Small files come in clumps, which samples can miss.
  const bool many_files = size.on_disk.inodes > 20;
  const double high_growth = 1 + 1.6 * std::max(growth - 1, 0.0) + (many_files ? 0.08 : 0.03);
  const std::uint64_t high_inodes = 2 * size.on_disk.inodes + size.tar.count / (many_files ? kib(64) : mib(1)).count;
  const Space high = Space{size.tar_high.scaled(high_growth), high_inodes} + kPerLayer;
  if (size.basis == LayerSize::Basis::exact) return {expected, high, {high.bytes, expected.inodes}, Evidence::probed};
  const bool sampled = size.basis == LayerSize::Basis::sampled;
  return {expected, high, {size.tar_low}, sampled ? Evidence::sampled : Evidence::assumed};
}

class Sizer {
 public:
  Sizer(const DemandFacts& facts, ImageLookups& lookups, Contexts& contexts)
      : facts_{facts},
        graph_{facts.graph},
        lookups_{lookups},
        contexts_{contexts},
        tracker_{graph_, facts.python, contexts} {}

  Demand run() {
    const BuildSpec& spec = facts_.target.spec;
    demand_ = {.platform = facts_.platform,
               .is_pull = !spec.pulls.empty(),
               .exports = Exports::of(spec, facts_.engine),
               .fixed_architectures = graph_.fixed_architectures};
    add_frontend();
    for (std::size_t i = 0; i < graph_.images.size(); ++i) add_image(i);
    const std::size_t before_steps = demand_.payloads.size();
    for (std::size_t i = 0; i < graph_.steps.size(); ++i) steps_.push_back(size_step(i));
    for (const std::size_t i : graph_.steps_of(graph_.result)) steps_[i].in_result = true;
    demand_.payloads.insert(demand_.payloads.end(), steps_.begin(), steps_.end());
    add_contexts(before_steps);
    return std::move(demand_);
  }

 private:
  void add_frontend() {
    const Dockerfile& file = facts_.target.file;
    if (file.syntax.empty()) return;
    if (file.has_custom_syntax()) {
      demand_.warnings.push_back(
          fmt::format("{} is read by {}, whose rules may differ from Docker's", file.name, file.syntax));
    }
    demand_.payloads.push_back({.key = file.syntax,
                                .blob = file.syntax,
                                .image = file.syntax,
                                .unpacked = assumed(mib(40), 1.25),
                                .compressed = assumed(mib(14), 1.25),
                                .place = file.place(1),
                                .text = "# syntax=" + file.syntax,
                                .origin = "about the size of Docker's frontend"});
  }

  void add_image(std::size_t index) {
    const ImageUse& use = graph_.images[index];
    const Lookup& found = lookups_.lookup(use.image, use.platform);
    const std::string where = use.place.empty() ? "" : use.place + ": ";
    Base base{use.image.string(), use.platform};
    const Payload common{.image = base.ref + to_string(use.platform),
                         .in_result = demand_.is_pull || graph_.result.image == index};
    const std::size_t first = demand_.payloads.size();
    const auto local = facts_.engine.images.find(base.ref);
    if (found.status == Lookup::Status::found) {
      add_layers(found, common, base);
      if (const Platform& taken = found.config.platform;
          !taken.architecture.empty() && taken.architecture != use.platform.architecture) {
        demand_.warnings.push_back(fmt::format("{}{} has no {}, so its {} is used", where, base.ref,
                                               to_string(use.platform), to_string(taken)));
      }
    } else if (found.status == Lookup::Status::lacks_platform) {
      demand_.lacking.push_back(
          fmt::format("{}{} has no {}, only {}", where, base.ref, to_string(use.platform),
                      found.offered.empty() ? "manifests that are no images" : to_string(found.offered)));
    } else if (local != facts_.engine.images.end() && use.platform == Platform::native()) {
      add_local_layers(local->second, common, base);
    } else {
      demand_.unknown.push_back(fmt::format("{}the size of {} is unknown: {}", where, base.ref, found.problem));
    }
    Estimate total;
    for (std::size_t i = first; i < demand_.payloads.size(); ++i) {
      demand_.payloads[i].below = total;
      total += demand_.payloads[i].unpacked;
    }
    image_sizes_.push_back(total);
    image_tops_.push_back(first < demand_.payloads.size() ? demand_.payloads.back().key : base.ref);
    base.present = facts_.engine.present.contains(image_tops_.back());
    demand_.bases.push_back(std::move(base));
  }

  void add_layers(const Lookup& found, Payload payload, Base& base) {
    Bytes compressed;
    Bytes tar;
    base.evidence = Evidence::probed;
    for (const ImageLayer& layer : found.layers) {
      const LayerSize& size = lookups_.size(layer);
      payload.key = layer.chain;
      payload.blob = layer.blob.digest.string();
      payload.unpacked = on_disk(size);
      payload.compressed = blob_of(layer.blob.size);
      demand_.payloads.push_back(payload);
      compressed += layer.blob.size;
      tar += size.tar;
      base.evidence = std::max(base.evidence, payload.unpacked.evidence);
      if (!demand_.largest_layer || layer.blob.size > demand_.largest_layer->blob.size) demand_.largest_layer = layer;
    }
    base.compressed = compressed;
    if (base.evidence != Evidence::assumed) base.unpacked = tar;
  }

  /// An image that no registry would give, but that the engine has.
  void add_local_layers(const std::vector<EngineState::Snapshot>& snapshots, Payload payload, Base& base) {
    base.evidence = Evidence::measured;
    for (const EngineState::Snapshot& snapshot : snapshots) {
      payload.key = payload.blob = snapshot.chain;
      payload.unpacked = Estimate::exactly(snapshot.size);
      payload.compressed = compressed_from(payload.unpacked);
      demand_.payloads.push_back(payload);
    }
  }

  Payload size_step(std::size_t index) {
    const Step& step = graph_.steps[index];
    Payload payload{.kind = Payload::Kind::built,
                    .key = step.key,
                    .blob = step.key,
                    .place = step.place,
                    .text = step.text,
                    .fingerprint = step.fingerprint};
    const ContextSize& files = contexts_.measure(step.files);
    for (const std::string& source : files.missing) {
      demand_.warnings.push_back(
          fmt::format("{}: {} is not in the context, so its size is not known", step.place, source));
    }
    const std::optional<Match>& match = facts_.matches[index];
    if (!needs_precedent(step) && files.missing.empty()) {
      measure(step, files, payload);
    } else if (match) {
      recall(*match, payload);
    } else {
      assume(step, files, payload);
    }
    if (step.kind == Step::Kind::run) {
      demand_.executes.insert(step.platform);
      demand_.needs_gpu |= step.needs_gpu;
      if (payload.unpacked.evidence != Evidence::assumed) payload.passing = passing(step, payload);
    }
    payload.below =
        step.on.last_step ? steps_[*step.on.last_step].below + steps_[*step.on.last_step].unpacked : base_of(step);
    if (!work_out(index, payload)) tracker_.note(payload.unpacked, payload.compressed);
    find_record(step, files, payload);
    return payload;
  }

  Estimate base_of(const Step& step) const { return step.on.image ? image_sizes_[*step.on.image] : Estimate{}; }

  /// Returns whether that has taken the place of the payload's figures. An earlier build's stand, unless they are
  /// surely too small for what the step is asked to do now.
  bool work_out(std::size_t index, Payload& payload) {
    const Step& step = graph_.steps[index];
    const std::optional<Match>& match = facts_.matches[index];
    if (!needs_precedent(step) || !is_worth_working_out(index, match, facts_.python)) return false;
    const std::optional<StepWrites> writes = tracker_.work_out(index, base_of(step).high.bytes);
    if (!writes) return false;
    demand_.warnings.insert(demand_.warnings.end(), writes->warnings.begin(), writes->warnings.end());
    const FilesLeft total = writes->total();
    if (match && total.unpacked.firm.bytes <= payload.unpacked.high.bytes) return false;
    payload.unpacked = total.unpacked + Estimate::exactly(kPerLayer, Evidence::estimated);
    payload.compressed = total.compressed;
    payload.passing = writes->passing;
    payload.in_cache_mounts = writes->in_cache_mounts;
    payload.below.expected = payload.below.expected - writes->rewritten.unpacked.expected;
    payload.below.high = payload.below.high - writes->rewritten.unpacked.high;
    payload.below.firm = payload.below.firm - writes->rewritten.unpacked.firm;
    payload.origin = writes->origins.empty() ? "a new virtual environment" : join(writes->origins, "; ");
    payload.derived_from = writes->derived_from;
    tracker_.note(*writes);
    return true;
  }

  static void measure(const Step& step, const ContextSize& files, Payload& payload) {
    Space size = files.on_disk + Space{step.inline_files} + kPerLayer;
    const bool unpacks = step.unpacks_archives && files.archives.count > 0;
    if (unpacks) size += files.archives_unpacked - Space{files.archives};
    payload.unpacked = Estimate::around(size, unpacks ? 1.25 : 1.01, unpacks ? Evidence::sampled : Evidence::measured);
    const Bytes high = std::min(files.compressed.scaled(1.15) + size.bytes.scaled(0.03), size.bytes.scaled(1.001));
    payload.compressed = {
        {files.compressed, 1}, {std::max(high, files.compressed), 1}, {files.compressed, 1}, Evidence::sampled};
    payload.origin = step.kind == Step::Kind::folder ? "" : "the context";
  }

  void recall(const Match& match, Payload& payload) {
    Space size;
    Space doubt;
    Bytes compressed;
    bool at_least = false;
    for (const Precedent& precedent : match.precedents) {
      const Estimate seen =
          precedent.layer ? on_disk(lookups_.size(*precedent.layer)) : Estimate::exactly(precedent.size);
      size += scaled(seen.expected, match.share);
      doubt += scaled(seen.high - seen.expected, match.share / 2);
      compressed += (precedent.layer ? precedent.layer->blob.size : precedent.compressed).scaled(match.share);
      at_least |= precedent.at_least;
    }
    const bool same = match.likeness == Match::Likeness::same;
    const double factor = at_least ? 2 : same ? 1.08 : match.likeness == Match::Likeness::changed ? 1.25 : 1.35;
    const Space slack = of_size(same ? mib(1) : mib(8));
    payload.unpacked = Estimate::around(size, factor, Evidence::history, slack + doubt);
    payload.compressed = compressed.count > 0 ? Estimate::around({compressed, 1}, factor, Evidence::history,
                                                                 {slack.bytes.scaled(kUsualShare)})
                                              : compressed_from(payload.unpacked);
    if (at_least || match.likeness == Match::Likeness::other_platform) {
      payload.unpacked.firm = scaled(size, at_least ? 1 : 0.7);
      payload.compressed.firm = scaled(payload.compressed.expected, at_least ? 1 : 0.7);
    }
    payload.origin = match.origin + (match.likeness == Match::Likeness::changed ? ", by a similar step" : "");
  }

  void assume(const Step& step, const ContextSize& files, Payload& payload) const {
    if (step.kind == Step::Kind::run) {
      const CommandKind kind = command_kind(step.text);
      payload.unpacked = assumed_size(kind);
      payload.origin = assumption_about(kind);
    } else if (step.inputs.empty()) {
      payload.unpacked = assumed(mib(100), 5) + Estimate::exactly(files.on_disk);
      payload.origin = "its source cannot be measured";
    } else {
      // What is taken from a stage is nearly always what that stage made; from an image it can be anything.
      const RootFs& from = step.inputs.front();
      Estimate made = from.last_step || !from.image ? Estimate{} : image_sizes_[*from.image];
      Bytes most_guessed;
      for (const std::size_t i : graph_.steps_of(from)) {
        const Payload& source = steps_[i];
        made += source.unpacked;
        if (source.unpacked.evidence != Evidence::assumed || source.unpacked.high.bytes <= most_guessed) continue;
        most_guessed = source.unpacked.high.bytes;
        payload.derived_from = source.derived_from.empty() ? source.place : source.derived_from;
      }
      if (most_guessed < made.high.bytes.scaled(0.5)) payload.derived_from.clear();
      payload.unpacked = {scaled(made.expected, 0.5), made.high, {}, Evidence::assumed};
      payload.origin = "up to all that its source holds";
    }
    payload.compressed = compressed_from(payload.unpacked);
    if (step.kind == Step::Kind::copy) payload.compressed.high.bytes = payload.unpacked.high.bytes;
  }

  /// A layer shows what a step left. Its downloads, about as large as that layer compressed, were there beside it.
  static Estimate passing(const Step& step, const Payload& payload) {
    if (command_kind(step.text) == CommandKind::trivial) return {};
    const Space downloads{std::min(payload.compressed.expected.bytes, payload.unpacked.expected.bytes.scaled(0.5))};
    // conda unpacks packages into its cache, and links their files from there, but copies those that name their prefix.
    const Space copies =
        uses_conda(step.text) && cleans_up(step.text) ? scaled(payload.unpacked.expected, 0.35) : Space{};
    const Space expected = copies + (cleans_up(step.text) || !step.cache_mounts.empty() ? downloads : Space{});
    // What a step deletes, no layer shows. Only for the installers of distributions is it just the downloads.
    const Space unseen = cleans_up(step.text) && !uses_system_installer(step.text)
                             ? scaled(payload.unpacked.expected, 0.6) + Space{mib(8)}
                             : Space{};
    const Space high =
        scaled(downloads, 1.25) + unseen + (!step.cache_mounts.empty() ? payload.unpacked.expected : Space{});
    return {expected, high, expected - copies, payload.unpacked.evidence};
  }

  /// The record or chain ID that holds `root`: "" for nothing at all, and no value if it must be built.
  std::optional<std::string> cached(const RootFs& root) const {
    if (!root.last_step) return root.image ? image_tops_[*root.image] : "";
    const std::string& record = steps_[*root.last_step].record;
    return record.empty() ? std::nullopt : std::optional{record};
  }

  void find_record(const Step& step, const ContextSize& files, Payload& payload) const {
    const std::optional<std::string> below = cached(step.on);
    const auto is_cached = [&](const RootFs& input) { return cached(input).has_value(); };
    if (facts_.target.spec.rebuilds(step.stage) || step.downloads || step.cross_compiles || !below ||
        !std::ranges::all_of(step.inputs, is_cached))
      return;
    const auto record = std::ranges::find_if(facts_.engine.records, [&](const CacheRecord& candidate) {
      const bool on_it = candidate.parents.empty() ? below->empty() : std::ranges::count(candidate.parents, *below) > 0;
      // The same COPY in another project has the same text, but not the same size.
      const Bytes size = payload.unpacked.expected.bytes;
      const bool same_size = needs_precedent(step) || (size - candidate.size.bytes) + (candidate.size.bytes - size) <=
                                                          size.scaled(0.02) + kib(256);
      const bool same_step =
          candidate.text == step.text || (candidate.text == kUnnamedFileStep && !needs_precedent(step));
      return on_it && same_step && same_size && candidate.last_used >= files.changed;
    });
    if (record == facts_.engine.records.end()) return;
    payload.record = record->id;
    payload.record_may_miss =
        (step.sees_variables || step.inline_files.count > 0 || record->text == kUnnamedFileStep) &&
        may_have_changed_since(record->last_used);
    std::vector<RootFs> needed = step.inputs;
    needed.push_back(step.on);
    for (const RootFs& root : needed)
      payload.record_may_miss |= root.last_step && steps_[*root.last_step].record_may_miss;
  }

  /// A record names its command, but not the variables that it ran with.
  bool may_have_changed_since(TimePoint time) const {
    const BuildSpec& spec = facts_.target.spec;
    struct stat status {};
    return !spec.args.empty() || spec.dockerfile_text || ::stat(spec.dockerfile_path().c_str(), &status) != 0 ||
           changed_at(status) > time;
  }

  /// A builder keeps its own copy of the files that steps read, and brings that up to date in later builds.
  void add_contexts(std::size_t position) {
    std::map<Path, std::vector<LocalFiles>> by_folder;
    for (const Step& step : graph_.steps) {
      for (const LocalFiles& files : step.files)
        by_folder[files.folder].push_back({files.folder, files.ignore_file, files.patterns, {}, true});
    }
    for (const auto& [folder, sets] : by_folder) {
      Payload payload{
          .kind = Payload::Kind::context, .key = folder, .text = "context " + folder.native(), .origin = "the context"};
      for (const LocalFiles& files : sets) payload.key += fmt::format("\n{}", Json{files.patterns}.dump());
      payload.unpacked = Estimate::around(contexts_.measure(sets).on_disk + kPerLayer, 1.01, Evidence::measured);
      const Bytes size = payload.unpacked.expected.bytes;
      Bytes kept;
      for (const Bytes other : facts_.engine.contexts) {
        if (other <= size.scaled(1.25) && other >= size.scaled(0.5)) kept = std::max(kept, other);
      }
      payload.kept = kept;
      demand_.payloads.insert(demand_.payloads.begin() + static_cast<std::ptrdiff_t>(position), std::move(payload));
    }
  }

  const DemandFacts& facts_;
  const BuildGraph& graph_;
  ImageLookups& lookups_;
  Contexts& contexts_;
  WriteTracker tracker_;
  Demand demand_;
  std::vector<Estimate> image_sizes_;
  std::vector<std::string> image_tops_;
  std::vector<Payload> steps_;
};

}  // namespace

Exports Exports::of(const BuildSpec& spec, const EngineState& engine) {
  Exports exports{.unpack = spec.outputs.empty(), .by_default = spec.outputs.empty()};
  for (const Attributes& output : spec.outputs) {
    const std::string type = output.type();
    exports.files |= type == "local" || type == "tar";
    exports.load |= type == "docker" && output.get("dest").empty();
    exports.archive |= (type == "docker" || type == "oci") && !output.get("dest").empty();
    exports.image |= type == "docker" || type == "oci" || type == "image" || type == "registry";
    const bool only_pushed = !engine.push_unpacks && (type == "registry" || spec.push_flag);
    const bool unpack = output.get("unpack").empty() ? !only_pushed : output.get("unpack") != "false";
    exports.unpack |= exports.load || ((type == "image" || type == "registry") && (unpack || engine.always_unpacks));
  }
  for (const Attributes& cache : spec.cache_to) {
    if (cache.type() == "inline") continue;
    exports.cache = std::max(exports.cache, cache.get("mode") == "max" ? Cache::all_stages : Cache::result);
    exports.local_cache |= cache.type() == "local";
  }
  return exports;
}

bool is_worth_working_out(std::size_t step, const std::optional<Match>& match, const PythonSteps& python) {
  return !match || match->likeness != Match::Likeness::same || python.destinations_of(step).empty() ||
         python.reads_files(step);
}

Demand make_demand(const DemandFacts& facts, ImageLookups& lookups, Contexts& contexts) {
  return Sizer{facts, lookups, contexts}.run();
}

}  // namespace headroom
