#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/folder.h"
#include "core/sources/buildkit/cache_records.h"
#include "core/sources/containerd/debris.h"
#include "core/sources/containerd/docker_namespaces.h"
#include "core/sources/daemon.h"
#include "core/sources/docker/api.h"
#include "model/listing.h"

/// The ways to list a Docker engine. Its API's sizes mislead, as they leave out who else holds the bytes, so the
/// listing comes from its metadata files wherever they can be read.
namespace headroom {

constexpr std::string_view kMayFailABuild = "removing any build cache now could fail a running build";

constexpr std::string_view kSystemContainerd = "/run/containerd/containerd.sock";

/// What the API knows and the files do not.
struct DockerLiveFacts {
  std::vector<DockerContainer> containers;
  std::function<RecordsInUse()> records_in_use;
  /// Set before BuildKit 0.23, where a prune can fail a build: the time as of which the age of running steps is judged.
  std::optional<TimePoint> fragile_at;
  /// What the engine began before this time and has not finished, it never will.
  TimePoint abandoned_before;
};

/// Images, cache records and containers' layers in the classic overlay2 store.
void list_classic_store(const Folder& root, const DockerLiveFacts& live, Listing& listing);

/// The same in the containerd store, whose layers are under containerd's root.
void list_containerd_store(const Folder& root, const Folder& containerd_root, const std::string& name_space,
                           const DockerLiveFacts& live, const ContainerdDebris& debris, Listing& listing);

/// Whether removing any cache record of the containerd store at `now` could fail a running build.
bool records_must_wait(const Folder& root, const std::set<std::string>& in_use, TimePoint now);

/// Containers' files and logs, volumes and metadata, which both stores keep alike. `except` is listed elsewhere.
void list_docker_root(const Folder& root, std::vector<std::string> except, const DockerLiveFacts& live,
                      Listing& listing);

/// The remedy for debris under Docker's root that Docker itself never deletes.
std::string delete_with_docker_stopped(const std::vector<std::string>& paths);

/// Everything, with the API's sizes as estimates.
void list_from_api(DockerApi& api, const Path& root, Listing& listing);

/// The dockerd behind a socket, also where systemd listens for it.
Daemon find_dockerd(const Path& socket);
/// Its namespace in containerd.
std::string find_namespace(const Path& socket, const Json& info);

/// A container as its folder in `containers` describes it, which is much quicker than the API.
std::optional<ContainerFacts> read_container(const Path& containers, const std::string& id);

/// The ids of the container's own image and of those that it mounts, of which the API has only a name that may have
/// moved on. The engine itself does not refuse to remove a mounted one.
std::vector<std::string> images_of(const DockerContainer& container, const Path& root);

/// The socket of the containerd that the engine at `socket` uses. Empty if it was told of none.
std::string find_containerd_address(const Path& socket, const Json& info);

/// The root of the containerd that the engine at `socket` uses. Neither daemon's API tells it.
Path find_containerd_root(const Path& socket, const Folder& root, const Json& info);

/// Puts tags before digests, as the first name is the one shown.
void sort_image_names(Item& image);

}  // namespace headroom
