#include "core/inventory/timing.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>

#include "base/folder.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

/// Bytes on disk per second, where nothing was measured.
constexpr double kAssumedPullRate = 50e6;
constexpr double kAssumedRebuildRate = 10e6;

/// What seems to have taken longer was there before, and came with an item that is gone.
constexpr Duration kLongestPull = 1h;
constexpr Duration kLongestStep = 6h;

std::optional<TimePoint> birth_of(const Layer& layer) try {
  const Path path{layer.path};
  const std::optional<Folder> root = Folder::open(layer.root);
  const std::optional<Folder> parent = root ? root->child(path.parent_path().native()) : std::nullopt;
  struct statx status {};
  if (!parent || ::statx(parent->fd(), path.filename().c_str(), AT_SYMLINK_NOFOLLOW, STATX_BTIME, &status) != 0 ||
      (status.stx_mask & STATX_BTIME) == 0) {
    return std::nullopt;
  }
  return TimePoint{std::chrono::seconds{status.stx_btime.tv_sec} + Duration{status.stx_btime.tv_nsec}};
} catch (const Error&) {
  return std::nullopt;  // Sizing has warned of what cannot be read.
}

/// For each layer, the holder that comes first by `key`.
template <typename Key>
std::vector<const Item*> first_holders(const Inventory& inventory, Key key) {
  std::vector<const Item*> first(inventory.layers.size());
  for (const Item& item : inventory.items) {
    for (const std::size_t layer : item.layers) {
      if (first[layer] == nullptr || key(item) < key(*first[layer])) first[layer] = &item;
    }
  }
  return first;
}

void spread_time(const Item& item, const std::vector<std::size_t>& brought, Inventory& inventory) {
  // Of an image that was built here, the files show how long its export took, but not its steps.
  if (item.arrived == TimePoint{} || (item.kind == ItemKind::image && item.restore != Restore::pull)) return;
  const Duration longest = item.restore == Restore::pull ? kLongestPull : kLongestStep;
  std::vector<Inventory::LayerFacts*> timed;
  Duration took{};
  Bytes size;
  for (const std::size_t position : brought) {
    Inventory::LayerFacts& layer = inventory.layers[position];
    const std::optional<TimePoint> birth = birth_of(layer);
    if (!birth || *birth >= item.arrived || item.arrived - *birth > longest) continue;
    timed.push_back(&layer);
    took = std::max(took, item.arrived - *birth);
    size += layer.size.bytes;
  }
  for (Inventory::LayerFacts* layer : timed) {
    layer->took = std::chrono::duration_cast<Duration>(took * (layer->size.bytes.real() / size.real()));
  }
}

/// Empty for Docker Hub, and where it is not known.
std::string_view registry_of(const Item& item) {
  constexpr std::string_view kPulled = "pulled from ";
  std::string_view name = item.names.empty() ? item.description : item.names.front();
  if (name.starts_with(kPulled)) name.remove_prefix(kPulled.size());
  const std::string_view host = name.substr(0, name.find('/'));
  return host != name && host != "docker.io" && host.find_first_of(".:") != std::string_view::npos ? host : "";
}

/// The median rate of the bytes that were pulled.
class PullRate {
 public:
  void add(Bytes size, Duration took) {
    samples_.emplace_back(size.real() / to_seconds(took), size);
    total_ += size;
  }

  /// After the last `add`.
  std::optional<double> median() {
    if (median_ || samples_.empty()) return median_;
    std::ranges::sort(samples_);
    auto sample = samples_.begin();
    for (Bytes seen = sample->second; seen * 2 < total_;) seen += (++sample)->second;
    return median_ = sample->first;
  }

 private:
  std::vector<std::pair<double, Bytes>> samples_;
  Bytes total_;
  std::optional<double> median_;
};

}  // namespace

void time_layers(Inventory& inventory, Index& index) {
  const auto stored = index.timings();
  const std::vector<const Item*> bringers = first_holders(inventory, [](const Item& item) { return item.arrived; });
  std::map<const Item*, std::vector<std::size_t>> brought;
  for (std::size_t i = 0; i < bringers.size(); ++i) {
    Inventory::LayerFacts& layer = inventory.layers[i];
    if (bringers[i] == nullptr || layer.stamp.empty() || layer.estimate || layer.size.bytes == Bytes{}) continue;
    if (const auto known = stored.find(layer.key()); known != stored.end()) {
      layer.took = known->second;
    } else {
      brought[bringers[i]].push_back(i);
    }
  }
  const Index::Batch batch{index};
  for (const auto& [item, layers] : brought) {
    spread_time(*item, layers, inventory);
    for (const std::size_t i : layers) index.save_timing(inventory.layers[i].key(), inventory.layers[i].took);
  }
}

std::vector<RestoreTime> restore_times(const Inventory& inventory) {
  // An item also holds the layers beneath its own, so a layer comes back the way that its smallest holder does.
  const std::vector<const Item*> makers = first_holders(inventory, [](const Item& item) {
    return std::pair{item.layers.size(), item.restore != Restore::rebuild};
  });
  const auto is_pulled = [&](std::size_t i) { return makers[i] != nullptr && makers[i]->restore == Restore::pull; };

  PullRate overall;
  std::map<std::string_view, PullRate> by_registry;
  for (std::size_t i = 0; i < makers.size(); ++i) {
    const Inventory::LayerFacts& layer = inventory.layers[i];
    if (!is_pulled(i) || layer.took <= Duration{} || layer.size.bytes == Bytes{}) continue;
    overall.add(layer.size.bytes, *layer.took);
    by_registry[registry_of(*makers[i])].add(layer.size.bytes, *layer.took);
  }

  std::vector<RestoreTime> times;
  times.reserve(makers.size());
  for (std::size_t i = 0; i < makers.size(); ++i) {
    const Inventory::LayerFacts& layer = inventory.layers[i];
    if (is_pulled(i)) {
      const auto own = by_registry.find(registry_of(*makers[i]));
      const std::optional<double> rate = (own != by_registry.end() ? own->second : overall).median();
      times.push_back({layer.size.bytes.real() / rate.value_or(kAssumedPullRate), true, rate.has_value()});
    } else {
      times.push_back({layer.took ? to_seconds(*layer.took) : layer.size.bytes.real() / kAssumedRebuildRate, false,
                       layer.took.has_value()});
    }
  }
  return times;
}

double assumed_seconds_for_blob(Bytes size, bool pulled) {
  return size.real() * kAssumedCompression / (pulled ? kAssumedPullRate : kAssumedRebuildRate);
}

}  // namespace headroom
