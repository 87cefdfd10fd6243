#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/files.h"
#include "model/hold.h"

namespace headroom {

/// The label in which an image names the repository of its sources.
constexpr std::string_view kSourceLabel = "org.opencontainers.image.source";

/// What a layer is, which decides what `dedupe` may do with it. The index stores these numbers.
enum class LayerForm {
  other = 0,        ///< Left alone.
  snapshot = 1,     ///< An unpacked layer: its files may share extents once it is committed.
  blob = 2,         ///< An engine's blob: it may share extents.
  layout_blob = 3,  ///< A blob that no container sees: it may also be hard-linked.
};

struct FileGroup;

/// A file or folder that a source accounts for. No two layers overlap; sources that list the same place share it.
struct Layer {
  std::string root;                 ///< A trusted path, as text: a `Path` takes some hundred bytes more.
  std::string path;                 ///< Opened beneath `root`, as a `Folder` does.
  std::vector<std::string> except;  ///< Paths beneath `root` that lie inside this layer but are no part of it.
  std::string owner;                ///< Its line in `status`: "images", "build-cache", "logs" and so on.
  LayerForm form = LayerForm::other;
  std::string content;  ///< A snapshot's chain ID or a blob's digest, where known.
  /// The layer is measured once for each stamp. Empty for one that can change, which each scan measures again.
  std::string stamp;
  /// Something that is no item holds it, such as a container or an engine's lease, so no removal frees it.
  bool held = false;
  /// Its holder belongs to another source, as where Docker and others share a containerd. Held, unless that source
  /// lists it too.
  bool foreign = false;
  std::string part_of;            ///< The container's id, the volume's name or the pod's uid, if it is a part of one.
  std::optional<Bytes> estimate;  ///< Stands in for measuring, where the files cannot be read.
  /// Set where it stands for several files.
  std::shared_ptr<const FileGroup> group;

  /// Its identity on this host.
  std::string key() const { return root + "/" + path; }
};

/// How an item comes back after its removal. The index stores these numbers.
enum class Restore {
  never = 0,     ///< This may be the only copy.
  pull = 1,      ///< From a registry.
  rebuild = 2,   ///< By the next build or job that needs it.
  unneeded = 3,  ///< Nothing can refer to it.
};

enum class ItemKind {
  image,
  build_cache,
  directory,
  unreachable_blobs,
  cache_tag,
  builder,
  kind_cluster,
  ci_container,
  gitlab_cache,
  debris,  ///< Any that is of none of the following kinds.
  anonymous_volume,
  build_container,
  container_log,
  pod,  ///< All that a pod has written. It is shown, and never removed.
};

/// "build-cache", as the output and the state have it.
std::string to_string(ItemKind kind);
/// Throws a `corrupt` error for any other text.
ItemKind parse_item_kind(std::string_view text);

/// What is known of something that an engine holds, and that no image, cache record or container needs.
struct Debris {
  std::string cause;    ///< The likely one: "a pull that was cancelled".
  std::string remedy;   ///< What a person can do, as a command wherever there is one.
  bool manual = false;  ///< No engine's API removes it, so headroom never does.
};

/// What a source can remove as a unit, or debris that it cannot.
struct Item {
  ItemKind kind = ItemKind::image;
  std::string id;                    ///< Unique within its source.
  std::vector<std::string> names;    ///< Tags or paths, which pins match. May be empty.
  std::string description;           ///< For people, where there is no name.
  std::vector<std::size_t> layers;   ///< All that it holds, shared ones too.
  std::vector<std::size_t> parents;  ///< Items that cannot be removed before this one.
  TimePoint last_used;               ///< The latest pull, build or use that is known.
  std::uint64_t uses = 0;
  Restore restore = Restore::never;
  std::optional<Hold> hold;          ///< Why its source would not give it up now: "used by container web".
  TimePoint arrived;                 ///< When its pull or build ended, if the source knows.
  double recent_uses = 0;            ///< `uses`, of which each counts less the longer before the last one it was.
  bool superseded = false;           ///< A newer item has its name or step, and nothing has used it since.
  std::vector<std::string> aliases;  ///< Further references that mean it, and are not shown.
  bool pushed_by_build = false;      ///< Only its builder's history says so, and that is soon forgotten.
  /// For an image that can be pulled: those that are known to have it, as "host:port/path".
  std::vector<std::string> repositories;
  std::optional<Debris> debris;
  std::string source_url;  ///< An image's source label, where the listing comes across it.
  std::string title;       ///< A better `description`, from what jobs and builds have shown.

  const std::string& name() const {
    return !names.empty() ? names.front() : !title.empty() ? title : !description.empty() ? description : id;
  }
};

/// One source's contents at one moment. Items point to layers and to each other by position.
struct Listing {
  std::vector<Path> roots;  ///< Folders whose filesystems are watched, also while the source is empty.
  std::vector<Layer> layers;
  std::vector<Item> items;
};

/// One removal, as the history keeps it.
struct RemovalRecord {
  TimePoint time;
  std::string source;
  ItemKind kind = ItemKind::image;
  std::string id;
  std::string name;
  Space planned;
  std::string reason;
};

/// Using an item uses its parents, though BuildKit marks only the last step of a build that it had cached.
void carry_uses_to_parents(std::vector<Item>& items);

}  // namespace headroom
