#include "core/expand/spare.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "core/expand/disks.h"
#include "core/expand/pool.h"
#include "core/expand/services.h"
#include "core/sources/kubernetes/source.h"

namespace headroom {
namespace {

std::vector<Path> system_roots(const Inventory& inventory) {
  std::vector<Path> roots;
  for (const Inventory::SourceFacts& source : inventory.sources) {
    // A node's engine cannot be stopped for a move without ending its pods.
    if (!source.is(SourceKind::Role::engine) || source.kind == &kKubernetesKind) continue;
    std::ranges::copy_if(source.roots, std::back_inserter(roots), [](const Path& root) {
      struct stat status {};
      return answers(MountTable::own().holding(root)) && ::stat(root.c_str(), &status) == 0 && status.st_uid == 0;
    });
  }
  return roots;
}

}  // namespace

std::string SpareRoom::describe() const {
  std::vector<std::string> each;
  each.reserve(disks.size());
  for (const LocalDisk& disk : disks)
    each.push_back(fmt::format("{} has {}", disk.folder.native(), to_string(disk.available)));
  return fmt::format("{} to spare: headroom expand would give the engines about {} in place of {}", join(each, " and "),
                     to_string(room), to_string(room_before));
}

std::optional<SpareRoom> find_spare_room(const Config& config, const Inventory& inventory) try {
  const std::vector<Path> roots = config.discover && systemd_runs() ? system_roots(inventory) : std::vector<Path>{};
  if (roots.empty()) return std::nullopt;
  ExpandFacts facts{.disks = find_local_disks(roots)};
  if (find_mkfs().empty()) facts.without_btrfs = "mkfs.btrfs is not installed";
  for (const Path& root : roots) facts.roots.push_back(engine_root(root, {}));
  const ExpandPlan plan = plan_expansion(facts, std::nullopt);
  SpareRoom spare{.room_before = plan.room_before, .room = plan.room};
  for (const LocalDisk& disk : facts.disks) {
    if (std::error_code unknown; exists(disk.folder / kPoolFolder, unknown)) return std::nullopt;
    if (std::ranges::count(facts.roots, disk.id, &EngineRoot::disk) == 0 &&
        std::ranges::count(plan.parts, disk.folder, &ExpandPlan::Part::disk) > 0) {
      spare.disks.push_back(disk);
    }
  }
  if (spare.disks.empty() || plan.room <= plan.room_before) return std::nullopt;
  return spare;
} catch (const Error&) {
  return std::nullopt;  // A disk went away meanwhile, and this is only advice.
}

}  // namespace headroom
