#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/files.h"

namespace headroom {

/// The kinds of engine, by the copies that they keep of a layer.
enum class EngineKind { classic, containerd, buildkit, podman };

/// A container, as far as it says which job it belongs to.
struct ContainerFacts {
  std::string id;
  std::string name;
  std::string image;  ///< As it was asked for.
  std::string image_id;
  TimePoint created;
  bool running = false;
  std::map<std::string, std::string> labels;
  std::vector<Path> mounts;  ///< The host's side.
  std::string pod;           ///< The uid of the pod that it is a part of, if any.
  std::string project;       ///< That pod's, if it is a CI job's.
};

/// The limits within which BuildKit's own collector keeps a cache. Zero means none.
struct Collector {
  Bytes reserved;  ///< It leaves this much alone.
  Bytes max_used;
  Bytes min_free;  ///< On the disk.

  bool operator==(const Collector&) const = default;
};

/// Where an engine that pulls and builds puts what.
struct Engine {
  EngineKind kind = EngineKind::containerd;
  Path snapshots;   ///< Unpacked layers.
  Path blobs;       ///< Compressed layers, also those that are only passing through.
  Path scratch;     ///< Build contexts and spooled archives.
  Path manifests;   ///< Where a pull's manifest arrives, ahead of its layers. Empty if there is no such folder.
  Path containers;  ///< Has a folder for each container, named by its id. Likewise.
  Path steps;       ///< The same for each build step that runs.
  /// Safe from any thread, also after the source has gone. It may be slow, and may throw.
  std::function<std::optional<ContainerFacts>(const std::string& id)> find_container;
  std::vector<Collector> collectors;  ///< One for each rule that can take recent cache.
  bool copies_layers = false;         ///< Each snapshot starts as a copy of the one below, as with `native` and `vfs`.
  bool always_unpacks = false;        ///< It unpacks what it builds, whatever the output says.
  Path history;                       ///< BuildKit's database of past builds. Empty if it has none.
  Path history_blobs;                 ///< The content store that has their logs.
};

}  // namespace headroom
