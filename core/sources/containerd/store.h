#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/folder.h"
#include "model/listing.h"

namespace headroom {

/// Where a containerd metadata store keeps its parts, beneath its root. buildkitd has the same parts under other names.
struct ContainerdFolders {
  std::string database = "io.containerd.metadata.v1.bolt/meta.db";
  std::string content = "io.containerd.content.v1.content";
  std::string snapshotter = "io.containerd.snapshotter.v1.overlayfs";
  std::string snapshotter_name = "overlayfs";
};

/// A root of containerd's garbage collector, with everything that it keeps alive.
struct ContainerdHolder {
  enum class Kind { image, lease, container, marked };

  Kind kind = Kind::marked;
  std::string name_space;
  std::string name;
  std::map<std::string, std::string> labels;
  std::string target;                ///< An image's digest, or the name of a container's image.
  std::string spec;                  ///< A container's, as it is stored.
  std::string cri_sandbox;           ///< For a pod's sandbox, CRI's record of it, as it is stored.
  TimePoint updated;                 ///< When an image was last pulled, built or tagged, or anything else was made.
  std::vector<std::string> sources;  ///< Where an image was pulled from or pushed to, as "host/path" with no port.
  bool is_docker_container = false;  ///< A lease by which Docker keeps the files of a container, running or not.
  std::string other_snapshotter;     ///< Set if it keeps snapshots that are not read, and so are no layers.
  std::vector<std::size_t> layers;
  std::vector<std::size_t> tops;    ///< The snapshots that it, or a blob of it, names rather than inherits.
  std::vector<std::string> images;  ///< The names of those that it keeps. For an image, `layers` leaves theirs out.
  TimePoint last_added;             ///< When the latest of a lease's blobs and snapshots was made or committed.
  std::string download;             ///< What containerd calls one of its unfinished downloads, if it has any.

  /// From then on, a lease keeps nothing, and an image lasts only while something else keeps it.
  bool expires() const;

  /// BuildKit takes a lease on each base for five minutes, which a prune call ends sooner unless it is `building`.
  /// This says whether it is such a lease, and will be gone after the next removal.
  bool is_lapsed_build_lease(bool building) const;

  /// Whether it is the lease that a pull or a load takes for its duration, and leaves behind if it is cut off.
  bool is_transfer_lease() const;
};

/// Reads a containerd store from its bolt files, as its collector would. Appends each blob, download and snapshot,
/// and the rest of the root as metadata, to `listing`; the holders point to them. Setting `held` and `owner` is the
/// caller's.
std::vector<ContainerdHolder> read_containerd_store(const Folder& root, const ContainerdFolders& folders,
                                                    Listing& listing);

}  // namespace headroom
