#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/sources/source.h"
#include "model/listing.h"
#include "model/origin.h"
#include "os/filesystem.h"
#include "os/mounts.h"

namespace headroom {

/// Space that several copies have in common, through shared extents or hard links.
struct Share {
  std::vector<std::size_t> layers;  ///< One entry for each copy, in order; a layer with two copies stands twice.
  Space size;                       ///< Of one copy.
  bool held = false;                ///< A hard link outside every layer keeps it too.
};

/// The host as one scan found it. Everything points to everything else by position.
struct Inventory {
  struct SourceFacts {
    const SourceKind* kind = nullptr;
    std::string name;
    std::optional<Engine> engine;
    std::optional<std::string> problem;  ///< While set, nothing is removed from it.
    std::vector<ContainerFacts> containers;
    std::vector<Path> roots;
    bool discovered = false;
    std::optional<uid_t> owner;  ///< As in `Source`.

    bool is(SourceKind::Role role) const { return kind != nullptr && kind->role == role; }
  };

  struct FilesystemFacts : Filesystem {
    bool watched = false;  ///< It holds a source, rather than only the state or the working folder.
    std::vector<Path> engine_roots;
    Path ballast_parent;  ///< The folder that holds its ballast, if it has any.
    Space ballast;
  };

  struct LayerFacts : Layer {
    std::optional<std::size_t> source;  ///< None for headroom's own files.
    std::size_t filesystem = 0;
    Space size;                    ///< As if it shared nothing.
    std::optional<Duration> took;  ///< Its part of the pull or build that brought it, where that was measured.
  };

  struct ItemFacts : Item {
    std::size_t source = 0;
    std::vector<std::size_t> images;  ///< For a cache record: those that have its own layer.
    std::string contains;             ///< The name of another source whose data lies in it, if any does.
    Origin origin;
  };

  TimePoint time;
  std::vector<FilesystemFacts> filesystems;
  std::vector<SourceFacts> sources;
  std::vector<LayerFacts> layers;
  std::vector<ItemFacts> items;
  std::vector<Share> shares;
  std::vector<std::string> warnings;  ///< What is missing from the picture, and why.
  TimePoint started;                  ///< Whatever happened after this may be missing from it too.

  /// Of containers and volumes, by their source and `Layer::part_of`.
  std::map<std::pair<std::size_t, std::string>, Origin> part_origins;
  std::map<std::string, Amount> project_shares;  ///< Of the projects that have one.

  // Without symlinks.
  Path state_folder;
  PathMap homes;         ///< The top folders of all sources but scratch folders, with whose they are.
  PathMap mounted;       ///< What containers mount, running or not, with the name of one.
  PathMap unread_roots;  ///< Those of the sources that are down or cannot be read in full.
  /// The name of an engine whose containers cannot be known, and so may mount anything.
  std::optional<std::string> opaque_engine;
};

}  // namespace headroom
