#include <fmt/core.h>

#include <algorithm>

#include "base/json.h"
#include "core/inventory/scan_steps.h"
#include "core/inventory/timing.h"

namespace headroom {
namespace {

/// Short, as a history repeats these names many times.
std::string digest_of(const std::string& text) { return fmt::format("{:016x}", std::hash<std::string>{}(text)); }

class Recorder {
 public:
  Recorder(const Inventory& inventory, const std::vector<Sighting>& sightings)
      : inventory_{inventory}, sightings_{sightings}, times_{restore_times(inventory)} {}

  void add(std::size_t used) {
    history_.uses.push_back({inventory_.items[used].last_used, key_of(used)});
    for (std::vector<std::size_t> pending{used}; !pending.empty();) {
      const std::size_t item = pending.back();
      pending.pop_back();
      const auto [entry, added] = history_.descriptions.try_emplace(key_of(item));
      if (!added) continue;
      entry->second = describe(item);
      pending.insert(pending.end(), inventory_.items[item].parents.begin(), inventory_.items[item].parents.end());
    }
  }

  const UseHistory& history() const { return history_; }

 private:
  std::string key_of(std::size_t position) const {
    const Inventory::ItemFacts& item = inventory_.items[position];
    return digest_of(inventory_.sources[item.source].name + "\n" + item.id);
  }

  /// A layer that is pulled again lies in another folder, but has the same content.
  std::string name_of(const Inventory::LayerFacts& layer) const {
    if (layer.content.empty()) return digest_of(layer.key());
    return digest_of(fmt::format("{}\n{}\n{}", layer.root, static_cast<int>(layer.form), layer.content));
  }

  std::string describe(std::size_t position) const {
    const Inventory::ItemFacts& item = inventory_.items[position];
    const auto is_blob = [&](std::size_t layer) { return inventory_.layers[layer].form == LayerForm::blob; };
    const bool keeps_blobs = std::ranges::any_of(item.layers, is_blob);
    const auto layer_json = [&](std::size_t i) {
      const Inventory::LayerFacts& layer = inventory_.layers[i];
      const double compressed = keeps_blobs ? (is_blob(i) ? 1 : 0) : 1 / kAssumedCompression;
      return Json::object({{"layer", name_of(layer)},
                           {"bytes", layer.size.bytes},
                           {"seconds", static_cast<double>(static_cast<std::int64_t>(times_[i].seconds * 1e3)) / 1e3},
                           {"download", layer.size.bytes.scaled(times_[i].pulled ? compressed : 0)}});
    };
    return Json::object({{"kind", to_string(item.kind)},
                         {"name", sightings_[position].name},
                         {"restore", item.restore == Restore::pull ? "pull" : "rebuild"},
                         {"layers", Json::array(item.layers, layer_json)},
                         {"parents", Json::array(item.parents, [&](std::size_t parent) { return key_of(parent); })}})
        .dump();
  }

  const Inventory& inventory_;
  const std::vector<Sighting>& sightings_;
  std::vector<RestoreTime> times_;
  UseHistory history_;
};

}  // namespace

void record_history(const Inventory& inventory, const std::vector<Sighting>& sightings, Index& index) {
  if (std::ranges::none_of(sightings, &Sighting::used)) return;
  Recorder recorder{inventory, sightings};
  for (std::size_t item = 0; item < sightings.size(); ++item) {
    const Item& seen = inventory.items[item];
    if (sightings[item].used && seen.restore != Restore::unneeded && !seen.debris && seen.kind != ItemKind::pod)
      recorder.add(item);
  }
  index.add_history(recorder.history());
}

}  // namespace headroom
