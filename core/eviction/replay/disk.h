#pragma once

#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/eviction/replay/trace.h"
#include "core/inventory/inventory.h"
#include "core/inventory/uses.h"

namespace headroom {

/// What pulls and builds took.
struct Effort {
  double seconds = 0;
  Bytes downloaded;
};

/// A disk on which the jobs of a trace run, one at a time. Items and layers have their positions in the trace.
class SimulatedDisk {
 public:
  struct ItemState {
    bool busy = false;  ///< The running job needs it.
    TimePoint last_used;
    TimePoint arrived;
    std::uint64_t uses = 0;      ///< Since it last came.
    std::uint64_t arrivals = 0;  ///< A cache record has a new id each time.
    std::size_t children = 0;
  };

  /// What a scan would find, with the trace's position of each item and layer.
  struct Scan {
    Inventory inventory;
    std::vector<std::size_t> items;
    std::vector<std::size_t> layers;
  };

  SimulatedDisk(const Trace& trace, Bytes size);

  /// Brings all that the job needs, also where that overdraws the disk.
  void start(const Trace::Job& job);
  void finish();
  /// The item must be `removable`.
  void remove(std::size_t item);

  const Trace& trace() const { return trace_; }
  TimePoint now() const { return now_; }
  Bytes size() const { return size_; }
  /// What must be freed for so much to be available. For nothing, the overdraft.
  Bytes short_of(Bytes available = {}) const { return used_ + scratch_ + available - size_; }

  const std::set<std::size_t>& items() const { return present_; }
  const ItemState& state(std::size_t item) const { return items_[item]; }
  bool removable(std::size_t item) const { return !items_[item].busy && items_[item].children == 0; }
  /// Whether an image holds the layer.
  bool in_image(std::size_t layer) const { return layers_[layer].images > 0; }
  /// The layers that only cache records hold, which is how BuildKit sizes its cache.
  Bytes build_cache_size() const { return used_ - in_images_; }
  /// Whether the latest job used the build cache.
  bool built() const { return built_; }

  Scan scan();

  /// For layers that had never been here, and for those that had.
  const Effort& first_time() const { return first_time_; }
  const Effort& again() const { return again_; }

 private:
  struct LayerState {
    std::size_t holders = 0;
    std::size_t images = 0;
    bool seen = false;
  };

  void use(std::size_t item);
  void bring(std::size_t item);
  /// As its engine would list it, without layers and parents.
  Item listed(std::size_t item) const;

  const Trace& trace_;
  Bytes size_;
  Bytes used_;
  Bytes in_images_;
  Bytes scratch_;
  TimePoint now_;
  bool built_ = false;
  std::vector<ItemState> items_;
  std::vector<LayerState> layers_;
  std::set<std::size_t> present_;
  std::vector<std::size_t> busy_;
  std::unordered_map<std::string, std::size_t> tags_;
  UseMemory memory_;
  Effort first_time_;
  Effort again_;
};

}  // namespace headroom
