#include <fmt/core.h>

#include <algorithm>
#include <random>
#include <set>
#include <unordered_set>

#include "base/log.h"
#include "core/inventory/measure.h"
#include "core/inventory/scan_steps.h"
#include "core/inventory/shares.h"
#include "os/btrfs.h"

namespace headroom {
namespace {

/// Bounds the file lists in memory, and the work that an interrupted first scan loses.
constexpr std::size_t kLayersAtOnce = 128;

using Positions = std::vector<std::size_t>;

bool last_size_will_do(const Layer& changing, Purpose purpose) {
  if (purpose == Purpose::account || changing.owner == "containers") return false;  // Jobs are measured by theirs.
  return changing.held || purpose == Purpose::catch_up;
}

/// A pod can make any number of files, and a prune waits for the scan. So a scan walks one of its folders with a chance
/// that falls as the folder grows, and which comes to this many files for each scan.
constexpr std::uint64_t kPodFilesPerScan = 100'000;

bool is_due(const Measurement& of_pod, Purpose purpose) {
  if (purpose == Purpose::account || of_pod.size.inodes <= kPodFilesPerScan) return true;
  return std::random_device{}() % of_pod.size.inodes < kPodFilesPerScan;
}

class Sizer {
 public:
  Sizer(Inventory& inventory, Index& index)
      : inventory_{inventory}, index_{index}, known_(inventory.layers.size()), changed_(inventory.layers.size()) {}

  void run(Purpose purpose) {
    for (const Item& item : inventory_.items) {
      if (item.kind != ItemKind::pod) continue;
      for (const std::size_t layer : item.layers) of_pods_.insert(&inventory_.layers[layer]);
    }
    for (const Inventory::FilesystemFacts& filesystem : inventory_.filesystems) mark(filesystem);
    measure_and_save(load(purpose));
    Sharing sharing = find_shares(inventory_.layers, known_);
    if (const Positions partners = find_partners(sharing); !partners.empty()) {
      measure_and_save(partners);
      sharing = find_shares(inventory_.layers, known_);
    }
    inventory_.shares = std::move(sharing.shares);
    for (std::size_t i = 0; i < known_.size(); ++i) inventory_.layers[i].size = known_[i].size;
    if (!failures_.empty()) {
      inventory_.warnings.push_back(
          fmt::format("{} of the layers could not be measured whole, so their owners look "
                      "smaller than they are ({})",
                      failures_.size(), failures_.front()));
    }
  }

 private:
  const Filesystem& filesystem_of(std::size_t layer) const {
    return inventory_.filesystems[inventory_.layers[layer].filesystem];
  }

  /// A layer that `expand` has moved has the same path and stamp, but another size.
  void mark(const Inventory::FilesystemFacts& filesystem) {
    const std::optional<Btrfs> btrfs = Btrfs::of(filesystem);
    marks_.push_back(btrfs ? " on " + btrfs->uuid() : "");
    if (btrfs || !filesystem.watched || !compresses(filesystem)) return;
    inventory_.warnings.push_back(fmt::format(
        "sizes on {} are those before compression, so removals free less than is planned; btrfs tells the real ones "
        "only to root with CAP_SYS_ADMIN",
        filesystem.mount.native()));
  }

  std::string stamp_of(const Inventory::LayerFacts& layer) const {
    return layer.stamp.empty() ? "" : layer.stamp + marks_[layer.filesystem];
  }

  /// Takes what the index knows, and returns the layers to measure.
  Positions load(Purpose purpose) {
    auto stored = index_.measurements();
    std::vector<bool> recorded(known_.size());
    for (std::size_t i = 0; i < known_.size(); ++i) {
      const auto found = stored.extract(inventory_.layers[i].key());
      recorded[i] = !found.empty();
      if (found) known_[i] = std::move(found.mapped());
    }
    // What could not be listed this time has not gone.
    std::erase_if(stored, [&](const auto& entry) {
      return !inventory_.unread_roots.empty() &&
             at_or_above(inventory_.unread_roots, mounts_.resolve(entry.first)) != nullptr;
    });
    const std::set<std::uint64_t> unlinked = forget(stored);
    const auto lost_a_link = [&](const SharedRange& range) {
      return range.kind == SharedRange::Kind::inode && unlinked.contains(range.start);
    };

    Positions wanted;
    for (std::size_t i = 0; i < known_.size(); ++i) {
      const Inventory::LayerFacts& layer = inventory_.layers[i];
      const bool current = of_pods_.contains(&layer) ? !is_due(known_[i], purpose)
                           : layer.stamp.empty()     ? last_size_will_do(layer, purpose)
                                                     : stamp_of(layer) == known_[i].stamp;
      if (layer.estimate) {
        known_[i] = {.size = {*layer.estimate}};
      } else if (!recorded[i] || !current || std::ranges::any_of(known_[i].shared, lost_a_link)) {
        wanted.push_back(i);
      }
    }
    return wanted;
  }

  /// Drops the layers that are gone, and returns the inodes to which they had hard links.
  std::set<std::uint64_t> forget(const std::unordered_map<std::string, Measurement>& gone) {
    const Index::Batch batch{index_};
    std::set<std::uint64_t> inodes;
    for (const auto& [key, measurement] : gone) {
      index_.forget_layer(key);
      for (const SharedRange& range : measurement.shared) {
        if (range.kind == SharedRange::Kind::inode) inodes.insert(range.start);
      }
    }
    return inodes;
  }

  void measure_and_save(const Positions& wanted) {
    log::debug("measuring {} of {} layers", wanted.size(), known_.size());
    for (std::size_t first = 0; first < wanted.size(); first += kLayersAtOnce) {
      const auto some = std::span{wanted}.subspan(first, std::min(kLayersAtOnce, wanted.size() - first));
      std::vector<std::pair<const Layer*, const Filesystem*>> targets;
      for (const std::size_t layer : some) targets.emplace_back(&inventory_.layers[layer], &filesystem_of(layer));
      std::vector<MeasuredLayer> results = measure(targets, of_pods_);
      const Index::Batch batch{index_};
      for (std::size_t i = 0; i < some.size(); ++i) save(some[i], results[i]);
    }
  }

  void save(std::size_t position, MeasuredLayer& measured) {
    const Inventory::LayerFacts& layer = inventory_.layers[position];
    if (measured.failure) failures_.push_back(*measured.failure);
    // Without its stamp, a layer that was missing or unreadable is tried again.
    const bool whole = !measured.failure && !measured.size.empty();
    const Measurement now{whole ? stamp_of(layer) : "", measured.size, all_shared(measured.files)};
    if (now == known_[position]) return;
    if (!now.stamp.empty() && now.stamp == known_[position].stamp) keep_hashes(layer, measured.files);
    changed_[position] = now.shared != known_[position].shared;
    known_[position] = now;
    index_.save_layer(layer.key(), now.stamp, now.size, measured.files);
  }

  void keep_hashes(const Layer& layer, std::vector<FileRecord>& files) {
    std::unordered_map<std::string, std::string> hashes;
    for (FileRecord& old : index_.files(layer.key())) hashes[old.path] = std::move(old.hash);
    for (FileRecord& file : files) file.hash = hashes[file.path];
  }

  /// A new layer may have cloned or linked files of an older one, whose record then no longer says all that it
  /// shares. Finds such layers by asking their files that have the size or the path of a newly shared one.
  Positions find_partners(const Sharing& sharing) {
    std::set<std::size_t> filesystems;
    std::set<Bytes> sizes;
    std::unordered_set<std::string> paths;
    for (std::size_t i = 0; i < known_.size(); ++i) {
      if (!changed_[i] || !sharing.unmatched[i]) continue;
      filesystems.insert(inventory_.layers[i].filesystem);
      for (FileRecord& file : index_.files(inventory_.layers[i].key())) {
        if (file.shared.empty()) continue;
        sizes.insert(file.size);
        if (!file.path.empty()) paths.insert(std::move(file.path));
      }
    }

    Positions partners;
    for (std::size_t i = 0; i < known_.size(); ++i) {
      const Inventory::LayerFacts& layer = inventory_.layers[i];
      if (changed_[i] || known_[i].stamp.empty() || !filesystems.contains(layer.filesystem)) continue;
      const auto shares_more = [&](const FileRecord& file) {
        if (!file.shared.empty() || !(sizes.contains(file.size) || paths.contains(file.path))) return false;
        const std::optional<Fd> opened = open_recorded(layer, file);
        return opened && !shared_ranges(*opened, filesystem_of(i)).empty();
      };
      if (std::ranges::any_of(index_.files(layer.key()), shares_more)) partners.push_back(i);
    }
    return partners;
  }

  Inventory& inventory_;
  Index& index_;
  const MountTable mounts_ = MountTable::own();
  std::set<const Layer*> of_pods_;
  std::vector<Measurement> known_;
  std::vector<bool> changed_;       ///< What the layer shares was found to differ in this scan.
  std::vector<std::string> marks_;  ///< By filesystem.
  std::vector<std::string> failures_;
};

}  // namespace

void size_layers(Inventory& inventory, Index& index, Purpose purpose) { Sizer{inventory, index}.run(purpose); }

}  // namespace headroom
