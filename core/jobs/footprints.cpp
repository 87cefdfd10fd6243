#include "core/jobs/footprints.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/folder.h"
#include "base/log.h"
#include "core/inventory/usage.h"
#include "core/jobs/ownership.h"

namespace headroom {
namespace {

constexpr std::size_t kPartsKept = 10;

void keep_largest(std::vector<Part>& parts) {
  std::ranges::stable_sort(parts, std::greater{}, &Part::bytes);
  parts.resize(std::min(parts.size(), kPartsKept));
  std::erase_if(parts, [](const Part& part) { return part.bytes == Bytes{}; });
}

class Divider {
 public:
  Divider(const Inventory& inventory, const std::vector<Lease>& leases) : inventory_{inventory}, leases_{leases} {
    for (const Inventory::ItemFacts& item : inventory.items) makers_.push_back(makers_of(inventory, item, leases));
  }

  std::map<std::int64_t, JobFootprint> run() {
    const Usage usage{inventory_};
    for (const Usage::Chunk& chunk : usage.chunks()) {
      // Whoever brought its first holder brought the bytes.
      const std::size_t first = *std::ranges::min_element(
          chunk.holders, {}, [&](std::size_t item) { return inventory_.items[item].arrived; });
      const Item& item = inventory_.items[first];
      if (item.kind == ItemKind::pod) continue;
      charge(makers_[first], chunk.filesystem, chunk.size, {to_string(item.kind), item.name()});
    }
    add_containers();
    add_pods();
    add_layers();
    for (auto& [id, footprint] : footprints_) {
      for (const auto& [what, bytes] : parts_[id]) footprint.parts.push_back({what.first, what.second, bytes});
      keep_largest(footprint.parts);
      keep_largest(footprint.layers);
    }
    return std::move(footprints_);
  }

 private:
  using Label = std::pair<std::string, std::string>;

  void charge(const Owners& owners, std::size_t filesystem, Space size, const Label& what) {
    std::set<std::int64_t> families;
    for (const Lease* lease : owners.leases) families.insert(lease->family());
    for (const Lease* lease : owners.leases) {
      const Space share{{size.bytes.count / families.size()}, size.inodes / families.size()};
      footprints_[lease->id].by_mount[inventory_.filesystems[filesystem].mount] += share;
      if (what.first == to_string(ItemKind::build_cache) && (families.size() > 1 || !owners.known))
        footprints_[lease->id].divided_cache[inventory_.filesystems[filesystem].mount] += share;
      parts_[lease->id][what] += share.bytes;
    }
  }

  void add_containers() {
    std::map<std::string, const ContainerFacts*> containers;
    for (const Inventory::SourceFacts& source : inventory_.sources) {
      for (const ContainerFacts& container : source.containers) containers[container.id] = &container;
    }
    for (const Inventory::LayerFacts& layer : inventory_.layers) {
      const auto found = containers.find(layer.part_of);
      if (found == containers.end()) continue;
      charge(owners_of(*found->second, leases_), layer.filesystem, layer.size, {"container", found->second->name});
    }
  }

  /// By their layers, as the kubelet and the scheduler count a pod's files whatever they share.
  void add_pods() {
    for (std::size_t item = 0; item < inventory_.items.size(); ++item) {
      const Item& pod = inventory_.items[item];
      for (const std::size_t position : pod.kind == ItemKind::pod ? pod.layers : std::vector<std::size_t>{}) {
        const Inventory::LayerFacts& layer = inventory_.layers[position];
        charge(makers_[item], layer.filesystem, layer.size, {to_string(pod.kind), pod.name()});
      }
    }
  }

  void add_layers() {
    std::map<std::size_t, std::size_t> first_holders;
    for (std::size_t item = 0; item < inventory_.items.size(); ++item) {
      if (inventory_.items[item].kind == ItemKind::pod) continue;
      for (const std::size_t layer : inventory_.items[item].layers) {
        std::size_t& first = first_holders.try_emplace(layer, item).first->second;
        if (inventory_.items[item].arrived < inventory_.items[first].arrived) first = item;
      }
    }
    for (const auto& [position, item] : first_holders) {
      const Inventory::LayerFacts& layer = inventory_.layers[position];
      if (layer.form != LayerForm::snapshot) continue;
      const std::string name =
          inventory_.items[item].name() + (layer.content.empty() ? "" : ", " + layer.content.substr(0, 19));
      for (const Lease* lease : makers_[item].leases)
        footprints_[lease->id].layers.push_back({"layer", name, layer.size.bytes});
    }
  }

  const Inventory& inventory_;
  const std::vector<Lease>& leases_;
  std::vector<Owners> makers_;
  std::map<std::int64_t, JobFootprint> footprints_;
  std::map<std::int64_t, std::map<Label, Bytes>> parts_;
};

/// Going by the times of change needs no walk when the job starts, which has to be quick.
Space changed_since(const Folder& folder, TimePoint since) {
  Space sum;
  folder.walk({[&](const Folder::Entry& entry) {
    const nlink_t links = S_ISDIR(entry.status.st_mode) ? 1 : std::max<nlink_t>(entry.status.st_nlink, 1);
    if (changed_at(entry.status) >= since) sum += {{allocated(entry.status).count / links}, 1};
    entry.enter();
  }});
  return sum;
}

}  // namespace

std::map<std::int64_t, JobFootprint> find_footprints(const Inventory& inventory, const std::vector<Lease>& leases) {
  return Divider{inventory, leases}.run();
}

void add_workspace(const Lease& lease, JobFootprint& footprint) {
  try {
    if (lease.workspace.empty()) return;
    const Filesystem filesystem = filesystem_at(lease.workspace);  // First, as it gives up on a dead mount.
    const std::optional<Folder> folder = Folder::open(lease.workspace);
    const std::optional<struct stat> status = folder ? folder->stat(".") : std::nullopt;
    // The path is the job's word, so root looks only into a folder of that job's user, and never into a whole disk.
    if (!status || !lease.admitted || (lease.user != 0 && status->st_uid != lease.user)) return;
    if (filesystem.place == filesystem.mount) return;
    // File times come from a clock that lags by up to a tick.
    const Space written = changed_since(*folder, *lease.admitted - std::chrono::milliseconds{10});
    footprint.by_mount[filesystem.mount] += written;
    footprint.parts.push_back({"workspace", lease.workspace, written.bytes});
    keep_largest(footprint.parts);
  } catch (const Error& error) {
    log::debug("the workspace of {} is not measured: {}", lease.job, error.what());
  }
}

}  // namespace headroom
