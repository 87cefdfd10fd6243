#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "base/folder.h"
#include "base/text.h"
#include "core/inventory/scan_steps.h"

namespace headroom {
namespace {

bool is_temporary(const Mount& mount) {
  return mount.type == "overlay" &&
         std::ranges::any_of(std::array{"*/buildkit-mount*", "*/containerd-mount*", "*/executor/*/rootfs"},
                             [&](const char* pattern) { return matches_pattern(pattern, mount.point); });
}

/// The folders of an overlay mount, from the top down. Relative ones, as very deep images have, are left out.
std::vector<Path> folders_of(const Mount& mount) {
  const std::string list = mount.option("upperdir").value_or("") + ":" + mount.option("lowerdir").value_or("");
  std::vector<Path> folders;
  for (const std::string_view folder : split(list, ':')) {
    if (folder.starts_with('/')) folders.push_back(real_path(folder));
  }
  return folders;
}

class StaleMounts {
 public:
  explicit StaleMounts(Inventory& inventory) : inventory_{inventory}, at_work_(inventory.layers.size()) {
    std::unordered_map<std::string, Path> real_roots;
    for (std::size_t i = 0; i < inventory.layers.size(); ++i) {
      const Layer& layer = inventory.layers[i];
      if (layer.form != LayerForm::snapshot) continue;
      if (!real_roots.contains(layer.root)) real_roots[layer.root] = real_path(layer.root);
      layer_at_[real_roots[layer.root] / layer.path] = i;
      at_work_[i] = layer.held;
    }
    for (const Item& item : inventory.items) {
      if (item.kind == ItemKind::image || !item.hold || item.hold->kind != Hold::Kind::in_use) continue;
      for (const std::size_t layer : item.layers) at_work_[layer] = true;
    }
  }

  void add(const Mount& mount) {
    const std::vector<Path> folders = folders_of(mount);
    const std::optional<std::size_t> source = folders.empty() ? std::nullopt : source_of(folders.front());
    if (!source) return;
    // A folder that is there and in no listing was made a moment ago.
    const auto top = layer_at_.find(folders.front().parent_path());
    std::error_code ignored;
    if (top != layer_at_.end() ? at_work_[top->second] : exists(folders.front(), ignored)) return;

    Item item{.kind = ItemKind::debris,
              .id = std::string{kStaleMount} + mount.point.native(),
              .description = "stale mount " + mount.point.native(),
              .restore = Restore::unneeded,
              .debris = Debris{"its builder was killed during a step or an export", "umount " + shell_word(mount.point),
                               true}};
    if (top == layer_at_.end()) item.debris->cause += "; it keeps deleted files, which count as unaccounted";
    for (const Path& folder : folders) {
      if (const auto layer = layer_at_.find(folder.parent_path()); layer != layer_at_.end())
        item.layers.push_back(layer->second);
    }
    if (struct stat status{}; ::stat(mount.point.c_str(), &status) == 0) item.last_used = changed_at(status);
    inventory_.items.push_back({std::move(item), *source});
  }

 private:
  std::optional<std::size_t> source_of(const Path& folder) const {
    for (std::size_t i = 0; i < inventory_.sources.size(); ++i) {
      const Inventory::SourceFacts& source = inventory_.sources[i];
      if (source.engine && !source.problem && lies_in(folder, real_path(source.engine->snapshots))) return i;
    }
    return std::nullopt;
  }

  Inventory& inventory_;
  std::unordered_map<std::string, std::size_t> layer_at_;
  std::vector<bool> at_work_;  ///< By layer: a container, a pull or a build has it.
};

}  // namespace

std::vector<Mount> temporary_mounts() {
  std::vector<Mount> found;
  std::ranges::copy_if(MountTable::own().all(), std::back_inserter(found), is_temporary);
  return found;
}

void add_stale_mounts(Inventory& inventory, const std::vector<Mount>& mounts) {
  if (mounts.empty()) return;
  StaleMounts finder{inventory};
  for (const Mount& mount : mounts) finder.add(mount);
}

void separate_debris(Inventory& inventory) {
  if (std::ranges::count(inventory.items, ItemKind::debris, &Item::kind) == 0) return;
  std::vector<bool> only_debris(inventory.layers.size());
  for (const bool debris : {true, false}) {
    for (const Item& item : inventory.items) {
      if ((item.kind == ItemKind::debris) != debris) continue;
      for (const std::size_t layer : item.layers) only_debris[layer] = debris;
    }
  }
  for (std::size_t i = 0; i < only_debris.size(); ++i) {
    if (only_debris[i] && inventory.layers[i].part_of.empty()) inventory.layers[i].owner = "debris";
  }
}

}  // namespace headroom
