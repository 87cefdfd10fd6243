#include <algorithm>

#include "base/log.h"
#include "core/inventory/scan_steps.h"
#include "core/sources/docker/stores.h"

namespace headroom {
namespace {

void add_mounts(const ContainerFacts& container, const MountTable& mounts, EngineRecord& engine) {
  for (const Path& path : container.mounts) {
    if (path.is_absolute())
      engine.mounted.emplace(mounts.resolve(path), container.name.empty() ? "without a name" : container.name);
  }
}

/// Containers may have been made since the last scan. Docker describes each in a file. False if one cannot be read.
bool add_mounts_from_files(const Path& root, const MountTable& mounts, EngineRecord& engine) try {
  const std::optional<Folder> containers =
      answers(mounts.holding(root)) ? Folder::open(root / "containers") : std::nullopt;
  for (const std::string& id : containers ? containers->names() : std::vector<std::string>{}) {
    if (const std::optional<ContainerFacts> container = read_container(containers->path(), id))
      add_mounts(*container, mounts, engine);
  }
  return true;
} catch (const Error& error) {
  log::debug("{}", error.what());
  return false;
}

}  // namespace

void recall_engines(Inventory& inventory, Index& index, const std::vector<Path>& usual_roots) {
  const MountTable mounts = MountTable::own();
  const EngineRecords before = index.engines();
  EngineRecords engines = before;
  std::set<std::string> answered;
  std::set<std::string> roots_read;
  const auto is_there = [&](const std::string& root) {
    std::error_code unknown;
    return !answers(mounts.holding(root)) || std::filesystem::exists(root, unknown) || unknown;
  };
  std::erase_if(engines, [&](const auto& entry) { return std::ranges::none_of(entry.second.roots, is_there); });

  for (const Inventory::SourceFacts& source : inventory.sources) {
    if (!source.is(SourceKind::Role::engine) && !source.is(SourceKind::Role::builder)) continue;
    if (source.roots.empty()) {
      if (source.is(SourceKind::Role::engine) && !source.discovered && !before.contains(source.name))
        inventory.opaque_engine = source.name;
      continue;
    }
    EngineRecord& engine = engines[source.name];
    if (!source.problem) engine = {};
    for (const Path& root : source.roots) engine.roots.insert(mounts.resolve(root));
    for (const ContainerFacts& container : source.containers) add_mounts(container, mounts, engine);
    if (source.problem) continue;
    answered.insert(source.name);
    roots_read.insert(engine.roots.begin(), engine.roots.end());
  }
  // It is the same engine under another name.
  std::erase_if(engines, [&](const auto& entry) {
    return !answered.contains(entry.first) && std::ranges::includes(roots_read, entry.second.roots);
  });
  if (engines != before) index.save_engines(engines);

  for (const Path& usual : usual_roots) {
    const std::string root = mounts.resolve(usual);
    if (std::ranges::none_of(engines, [&](const auto& entry) { return entry.second.roots.contains(root); }) &&
        is_there(root))
      engines[root].roots = {root};
  }
  for (auto& [name, engine] : engines) {
    for (const std::string& root : engine.roots) {
      inventory.homes.emplace(root, name);
      if (answered.contains(name)) continue;
      inventory.unread_roots.emplace(root, name);
      if (!add_mounts_from_files(root, mounts, engine)) inventory.opaque_engine = name;
    }
    inventory.mounted.merge(engine.mounted);
  }
}

}  // namespace headroom
