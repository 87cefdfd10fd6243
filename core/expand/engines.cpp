#include "core/expand/engines.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "core/expand/roots.h"
#include "core/expand/services.h"
#include "core/sources/containerd/store.h"
#include "core/sources/docker/stores.h"
#include "core/sources/podman/records.h"
#include "oci/digest.h"
#include "os/mounts.h"

namespace headroom {
namespace {

constexpr const char* kDockerSocket = "/run/docker.sock";
constexpr const char* kContainerdSocket = "/run/containerd/containerd.sock";
constexpr const char* kPodmanRoot = "/var/lib/containers/storage";

/// podman-docker links Docker's socket to Podman's.
bool docker_listens() {
  return !Daemon{kDockerSocket}.arguments.empty() && real_path(kDockerSocket).filename() != "podman.sock";
}

void require_unit(const std::string& unit, const Path& root) {
  if (!active_units({unit}).empty()) return;
  throw Error{ErrorKind::failed, fmt::format("the engine in {} does not run as systemd's {}", root.native(), unit),
              Hint{"stop it yourself, and name its folders with --root"}};
}

std::vector<std::string> containers_in(const Folder& root) {
  std::vector<std::string> names;
  for (const std::string& id : root.names("containers")) {
    if (const auto container = read_container(root.path() / "containers", id)) names.push_back(container->name);
  }
  if (root.stat("overlay-containers")) {
    const PodmanFolders podman{root.child("").value()};
    for (const Json& record : podman.records("containers")) {
      const std::vector<std::string> known_as = record["names"].strings();
      names.push_back(known_as.empty() ? record["id"].string() : known_as.front());
    }
    if (podman.has_unlisted_container()) names.emplace_back("a transient one");
  }
  if (root.stat(ContainerdFolders{}.database)) {
    Listing unused;
    for (const ContainerdHolder& holder : read_containerd_store(root, {}, unused)) {
      if (holder.kind == ContainerdHolder::Kind::container) names.push_back(holder.name);
    }
  }
  return names;
}

/// The storage driver or snapshotter in use, if its layers are subvolumes or block devices.
std::optional<std::string> unmovable_driver_in(const Folder& root) {
  constexpr std::array kDrivers{"btrfs", "zfs", "devicemapper", "devmapper"};
  for (const char* driver : kDrivers) {
    if (!root.names(driver).empty()) return driver;
  }
  // containerd makes a folder for each snapshotter that it could use, so only its records tell.
  for (const char* place : {"", "containerd/daemon"}) {
    const std::optional<Folder> store = root.child(place);
    if (!store || !store->stat(ContainerdFolders{}.database)) continue;
    Listing unused;
    for (const ContainerdHolder& holder : read_containerd_store(*store, {}, unused)) {
      if (std::ranges::count(kDrivers, holder.other_snapshotter) > 0) return holder.other_snapshotter;
    }
  }
  return std::nullopt;
}

/// An anonymous one is named like a digest.
std::vector<std::string> named_volumes_in(const Folder& root) {
  std::vector<std::string> names = root.names("volumes");
  std::erase_if(names, [&](const std::string& name) {
    return !root.child("volumes/" + name) || Digest::parse("sha256:" + name).has_value();
  });
  return names;
}

Error has_some(const Path& root, std::string_view noun, std::vector<std::string> names) {
  constexpr std::size_t kNamed = 5;
  const std::string count = counted(names.size(), noun);
  std::ranges::sort(names);
  names.resize(std::min(names.size(), kNamed));
  return Error{ErrorKind::failed, fmt::format("the engine in {} has {}: {}", root.native(), count, join(names, ", ")),
               Hint{"only images and build cache are moved, so remove those first"}};
}

}  // namespace

std::vector<Path> find_engine_roots() {
  std::vector<Path> roots;
  std::optional<Path> containerd;
  if (docker_listens()) {
    const Json info = DockerApi{kDockerSocket}.json("GET", "/info");
    const std::optional<Folder> root = Folder::open(real_path(info["DockerRootDir"].string()));
    if (!root) throw Error{ErrorKind::failed, "Docker's data is not on this host", Hint{"run this where Docker runs"}};
    require_unit("docker.service", root->path());
    roots.push_back(root->path());
    containerd = real_path(find_containerd_root(kDockerSocket, *root, info));
  } else {
    containerd = Daemon{kContainerdSocket}.folder_of(ContainerdFolders{}.database);
  }
  if (containerd && (roots.empty() || !lies_in(*containerd, roots.front()))) {
    require_unit("containerd.service", *containerd);
    roots.push_back(*containerd);
  }
  if (is_directory(Path{kPodmanRoot} / "overlay-layers")) roots.push_back(real_path(kPodmanRoot));
  return roots;
}

std::vector<std::string> engine_units(const std::vector<Path>& roots) {
  const auto with_podman = static_cast<std::size_t>(std::ranges::count(roots, real_path(kPodmanRoot)));
  std::vector<std::string> units;
  if (roots.size() > with_podman) units.insert(units.end(), {"docker.socket", "docker.service", "containerd.service"});
  if (with_podman > 0) units.insert(units.end(), {"podman.socket", "podman.service"});
  return units;
}

std::optional<Error> find_obstacle_in(const Path& root) {
  const std::optional<Folder> folder = Folder::open(root);
  if (!folder) return std::nullopt;
  if (const auto names = containers_in(*folder); !names.empty()) return has_some(root, "container", names);
  if (const auto names = named_volumes_in(*folder); !names.empty()) return has_some(root, "named volume", names);
  if (const std::optional<std::string> driver = unmovable_driver_in(*folder)) {
    return Error{ErrorKind::failed,
                 fmt::format("the engine in {} uses the storage driver {}, whose layers are no plain files",
                             root.native(), *driver),
                 Hint{"change to overlay storage first"}};
  }
  return find_mount_in(root);
}

std::set<std::string> docker_images() {
  std::set<std::string> ids;
  if (!docker_listens()) return ids;
  for (const Json& image : DockerApi{kDockerSocket}.json("GET", "/images/json", kRemovalTimeout).elements())
    ids.insert(image["Id"].string());
  return ids;
}

}  // namespace headroom
