#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "core/sources/containerd/store.h"
#include "core/sources/daemon.h"
#include "core/sources/docker/stores.h"

namespace headroom {

Daemon find_dockerd(const Path& socket) {
  Daemon dockerd{socket};
  if (!dockerd.is("dockerd"))
    dockerd.inspect(Path{"/proc"} / trim(read_file(socket.parent_path() / "docker.pid").value_or("none")));
  return dockerd;
}

std::string find_namespace(const Path& socket, const Json& info) {
  if (std::string told = info["Containerd"]["Namespaces"]["Containers"].string(); !told.empty()) return told;
  // Before Docker 27 the API does not say. With userns-remap, the data root ends in the UID.GID that the name gets.
  const Daemon dockerd = find_dockerd(socket);
  const bool remapped = std::ranges::count(info["SecurityOptions"].strings(), "name=userns") > 0 &&
                        settings_of(dockerd)["containerd-namespace"].is_null();
  return namespace_of(dockerd) + (remapped ? "-" + Path{info["DockerRootDir"].string()}.filename().native() : "");
}

std::string find_containerd_address(const Path& socket, const Json& info) {
  if (std::string told = info["Containerd"]["Address"].string(); !told.empty()) return told;
  const Daemon dockerd = find_dockerd(socket);
  const std::string address = dockerd.option("--containerd");
  return !address.empty() ? address : settings_of(dockerd)["containerd"].string();
}

Path find_containerd_root(const Path& socket, const Folder& root, const Json& info) {
  const std::string database = ContainerdFolders{}.database;
  std::string address = find_containerd_address(socket, info);
  // Told of none, dockerd takes the system's containerd if that runs, and else starts its own.
  const bool own = root.stat("containerd/daemon/" + database).has_value();
  if (address.empty() && own && ::access(std::string{kSystemContainerd}.c_str(), F_OK) != 0)
    return root.path() / "containerd/daemon";
  if (address.empty()) address = kSystemContainerd;

  if (std::optional<Path> found = Daemon{address}.folder_of(database)) return std::move(*found);
  if (own && address != kSystemContainerd) return root.path() / "containerd/daemon";
  throw Error{ErrorKind::failed, fmt::format("cannot tell where the containerd at {} keeps its data", address),
              Hint{"run as root, or set containerd_root for this source"}};
}

}  // namespace headroom
