#include "core/inventory/scan.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "base/parallel.h"
#include "core/inventory/clock_steps.h"
#include "core/inventory/history_blobs.h"
#include "core/inventory/scan_steps.h"
#include "core/inventory/timing.h"
#include "core/inventory/uses.h"
#include "core/sources/cache/source.h"
#include "model/pool_names.h"
#include "os/processes.h"
#include "store/state/ballast.h"

namespace headroom {
namespace {

struct Answer {
  Survey survey;
  bool failed = false;
};

Answer ask(Source& source, Purpose purpose) {
  try {
    return {source.survey(purpose)};
  } catch (const std::exception& error) {
    return {{.problem = Error::of(error).describe()}, true};
  }
}

/// Builds one inventory from several listings.
class Assembler {
 public:
  explicit Assembler(const std::vector<Answer>& answers) {
    std::size_t layers = 1;  // The state folder's.
    std::size_t items = 0;
    for (const Answer& answer : answers) {
      layers += answer.survey.listing.layers.size();
      items += answer.survey.listing.items.size();
    }
    inventory_.layers.reserve(layers);
    layer_by_key_.reserve(layers);
    inventory_.items.reserve(items);
  }

  void add(const Source& source, Survey survey) {
    const std::size_t position = inventory_.sources.size();
    inventory_.sources.push_back({&source.kind(), source.name(), survey.engine, survey.problem, survey.containers,
                                  survey.listing.roots, source.discovered, source.owner});
    if (survey.problem) survey.warnings.push_back(*survey.problem);
    for (const std::string& warning : survey.warnings) {
      inventory_.warnings.push_back(fmt::format("{} {}: {}", source.kind().name, source.name(), warning));
    }
    for (const Path& root : survey.listing.roots) {
      Inventory::FilesystemFacts& filesystem = inventory_.filesystems[filesystem_of(root)];
      filesystem.watched = true;
      if (survey.engine) filesystem.engine_roots.push_back(root);
    }

    std::vector<std::size_t> layers;
    for (Layer& layer : survey.listing.layers) layers.push_back(add_layer(std::move(layer), position));
    const std::size_t first_item = inventory_.items.size();
    for (Item& item : survey.listing.items) {
      for (std::size_t& layer : item.layers) layer = layers.at(layer);
      for (std::size_t& parent : item.parents) parent += first_item;
      inventory_.items.push_back({std::move(item), position});
    }
  }

  Inventory finish(const ScanRequest& request) {
    for (const Inventory::LayerFacts& layer : inventory_.layers)
      inventory_.filesystems[layer.filesystem].watched = true;
    Layer state{
        .root = request.state_folder, .except = {std::string{Ballast::kFolder}}, .owner = "state", .held = true};
    for (const auto& source : inventory_.sources) {
      if (source.kind == &kCacheKind)
        state.except.push_back(Path{source.name}.lexically_relative(request.state_folder));
    }
    add_layer(std::move(state), std::nullopt);
    for (Layer& layer : inventory_.layers) layer.held = layer.held || layer.foreign;
    separate_nested_sources(inventory_, request.state_folder);
    for (const Path& folder : request.also) {
      try {
        filesystem_of(folder, kMountPatience);
      } catch (const Error& error) {
        inventory_.warnings.push_back(error.describe());
      }
    }
    add_pool_parts();
    const std::size_t state_filesystem = filesystem_of(request.state_folder);
    for (std::size_t i = 0; i < inventory_.filesystems.size(); ++i) {
      Inventory::FilesystemFacts& filesystem = inventory_.filesystems[i];
      if (!filesystem.watched) continue;
      std::vector<Path> places = filesystem.engine_roots;
      if (i == state_filesystem) places.insert(places.begin(), request.state_folder);
      places.push_back(MountTable::own().holding(filesystem.place).point);
      filesystem.ballast_parent = Ballast::choose_parent(places);
      filesystem.ballast = Ballast{filesystem.ballast_parent}.size();
    }
    layer_by_key_ = decltype(layer_by_key_){};
    return std::move(inventory_);
  }

 private:
  /// What a disk has lent to `expand`.
  void add_pool_parts() {
    for (const Filesystem& filesystem : std::vector{filesystems_.all()}) {
      const Path folder = filesystem.mount / kPoolFolder;
      if (can_hang(filesystem.type) || ::access((folder / kPartFile).c_str(), F_OK) != 0) continue;
      add_layer({.root = folder, .path = kPartFile, .owner = "expand", .held = true}, std::nullopt);
    }
  }

  /// A source on a slow network filesystem is worth a longer wait than a caller's folder.
  std::size_t filesystem_of(const std::string& root, Duration patience = std::chrono::minutes{5}) {
    auto entry = filesystem_by_root_.find(root);
    if (entry == filesystem_by_root_.end())
      entry = filesystem_by_root_.emplace(root, filesystems_.add(root, patience)).first;
    if (entry->second == inventory_.filesystems.size()) inventory_.filesystems.push_back({filesystems_.all().back()});
    return entry->second;
  }

  std::size_t add_layer(Layer layer, std::optional<std::size_t> source) {
    const auto [entry, added] = layer_by_key_.try_emplace(layer.key(), inventory_.layers.size());
    if (added) {
      const std::size_t filesystem = filesystem_of(layer.root);
      inventory_.layers.push_back({std::move(layer), source, filesystem});
    } else {
      Inventory::LayerFacts& known = inventory_.layers[entry->second];
      if (known.foreign && !layer.foreign) std::tie(known.source, known.owner) = std::pair{source, layer.owner};
      known.held = known.held || layer.held;
      known.foreign = false;
    }
    return entry->second;
  }

  Inventory inventory_;
  Filesystems filesystems_;
  std::unordered_map<std::string, std::size_t> filesystem_by_root_;
  std::unordered_map<std::string, std::size_t> layer_by_key_;
};

}  // namespace

Inventory scan(const std::vector<std::shared_ptr<Source>>& sources, Index& index, const ScanRequest& request,
               ReportedUses& reported) {
  const TimePoint started = wall_time();
  std::vector<Mount> mounts = temporary_mounts();
  std::vector<Answer> answers(sources.size());
  parallel_for(sources.size(), sources.size(), [&](std::size_t i) { answers[i] = ask(*sources[i], request.purpose); });
  std::vector<Listing*> listings(answers.size());
  std::ranges::transform(answers, listings.begin(), [](Answer& answer) { return &answer.survey.listing; });
  group_history_blobs(listings);

  const TimePoint surveyed = wall_time();
  const Stopwatch since_survey;
  ClockSteps clock{index, boot_id(), boot_time(), surveyed};
  Assembler assembler{answers};
  std::vector<Sighting> sightings;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const Index::Batch batch{index};
    const std::string name = sources[i]->name();
    Survey& survey = answers[i].survey;
    if (!survey.problem) {
      index.save_listing(name, survey.listing);
      apply_reports(std::exchange(reported[name], {}), survey.listing);
      clock.move_uses(name, survey.listing.items);
      std::ranges::move(record_uses(index, name, survey.listing.items, started), std::back_inserter(sightings));
    } else if (std::optional<Listing> last = answers[i].failed ? index.listing(name) : std::nullopt) {
      survey.listing = std::move(*last);
      survey.problem->append("; until then it is shown as it was last seen");
    }
    if (survey.problem) {
      clock.move_uses(name, survey.listing.items);
      recall_uses(index, name, survey.listing.items);
      sightings.resize(sightings.size() + survey.listing.items.size());
    }
    assembler.add(*sources[i], std::move(survey));
  }
  clock.remember();

  Inventory inventory = assembler.finish(request);
  if (sources.empty()) inventory.warnings.emplace_back("no engine was found, and the configuration names no source");
  recall_engines(inventory, index, request.usual_roots);
  size_layers(inventory, index, request.purpose);
  link_records_to_images(inventory);
  mark_superseded_steps(inventory.items);
  time_layers(inventory, index);
  for (Sighting& sighting : sightings) sighting.used = sighting.used || (sighting.used_again && request.amid_jobs);
  record_history(inventory, sightings, index);
  // Only a scan to decide knows what builds use.
  const std::vector<Mount> mounts_now = mounts.empty() ? mounts : temporary_mounts();
  std::erase_if(mounts, [&](const Mount& mount) {
    return std::ranges::count(mounts_now, mount.point, &Mount::point) == 0 ||
           (request.purpose != Purpose::decide && !request.stale_mounts.contains(mount.point));
  });
  add_stale_mounts(inventory, mounts);
  separate_debris(inventory);
  for (Filesystem& filesystem : inventory.filesystems) filesystem.refresh();
  inventory.started = started;
  inventory.time = surveyed + since_survey.elapsed();  // On the clock of the uses, even if it was set meanwhile.
  return inventory;
}

}  // namespace headroom
