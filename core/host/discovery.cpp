#include "core/host/discovery.h"

#include <filesystem>

namespace headroom {
namespace {

namespace fs = std::filesystem;

bool has_socket(const Path& path) {
  std::error_code ignored;
  return fs::is_socket(path, ignored);
}

bool is_usable(const Path& socket) { return has_socket(socket) && ::access(socket.c_str(), W_OK) == 0; }

void add_docker(const Path& socket, std::vector<SourceConfig>& found) {
  // podman-docker links Docker's socket to Podman's, whose store is a source of its own.
  std::error_code ignored;
  if (!has_socket(socket) || fs::canonical(socket, ignored).filename() == "podman.sock") return;
  found.push_back({.kind = "docker", .socket = socket, .discovered = true});
}

void add_podman(const Path& parent, const Path& store, const Path& socket, std::vector<SourceConfig>& found) {
  // The way to a home is the operator's, and may hold symlinks. The rest is the user's, and may not.
  std::error_code problem;
  const Path root = fs::canonical(parent, problem) / store;
  if (problem || !fs::is_directory(root / "overlay-layers", problem)) return;
  found.push_back({.kind = "podman", .socket = is_usable(socket) ? socket : Path{}, .root = root, .discovered = true});
}

}  // namespace

std::vector<SourceConfig> discover_engines(const Path& root, const std::vector<User>& users) {
  std::vector<SourceConfig> found;
  add_docker(root / "run/docker.sock", found);
  for (const auto& [kind, socket] : {std::pair{"containerd", "run/containerd/containerd.sock"},
                                     std::pair{"containerd", "run/k3s/containerd/containerd.sock"},
                                     std::pair{"builder", "run/buildkit/buildkitd.sock"}}) {
    if (is_usable(root / socket)) found.push_back({.kind = kind, .socket = root / socket, .discovered = true});
  }
  add_podman(root / "var/lib/containers/storage", "", root / "run/podman/podman.sock", found);
  for (const User& user : users) {
    add_podman(root / user.home.relative_path(), ".local/share/containers/storage",
               root / user.runtime_folder().relative_path() / "podman/podman.sock", found);
  }
  for (SourceConfig& source : found) {
    if (source.root && !source.root->has_filename()) source.root = source.root->parent_path();
  }
  return found;
}

std::vector<SourceConfig> discover_engines() {
  std::vector<User> users = ::geteuid() == 0 ? local_users() : std::vector<User>{};
  if (const std::optional<User> self = find_user(::geteuid()); self && users.empty()) users.push_back(*self);
  std::vector<SourceConfig> found = discover_engines("/", users);
  if (const std::string host = environment("DOCKER_HOST").value_or(""); host.starts_with("unix:///")) {
    add_docker(host.substr(7), found);
  }
  if (const std::optional<std::string> runtime = environment("XDG_RUNTIME_DIR"))
    add_docker(Path{*runtime} / "docker.sock", found);
  if (const std::string host = environment("BUILDKIT_HOST").value_or("");
      host.starts_with("unix:///") && is_usable(host.substr(7))) {
    found.push_back({.kind = "builder", .socket = host.substr(7), .discovered = true});
  }
  return found;
}

}  // namespace headroom
