#include "core/host/sources.h"

#include <algorithm>

#include "core/host/discovery.h"
#include "core/sources/buildkit/source.h"
#include "core/sources/containerd/source.h"
#include "core/sources/directory/source.h"
#include "core/sources/docker/container_builder.h"
#include "core/sources/docker/source.h"
#include "core/sources/layout/source.h"
#include "core/sources/podman/source.h"
#include "os/mounts.h"

namespace headroom {
namespace {

bool is_same(const SourceConfig& a, const SourceConfig& b) {
  if (a.kind != b.kind) return false;
  if (a.kind == "podman" && a.root && b.root) return real_path(*a.root) == real_path(*b.root);
  return a.path == b.path && real_path(a.socket) == real_path(b.socket);
}

std::shared_ptr<Source> make_source(const SourceConfig& config) {
  if (config.kind == "builder") return std::make_shared<StandaloneBuilder>(config);
  if (config.kind == "containerd") return std::make_shared<ContainerdSource>(config);
  if (config.kind == "podman") return std::make_shared<PodmanSource>(config);
  if (config.kind == "layout") return std::make_shared<LayoutSource>(config.path);
  if (config.kind == "directory") return std::make_shared<DirectorySource>(config);
  return std::make_shared<DockerSource>(config);
}

}  // namespace

std::vector<std::shared_ptr<Source>> find_sources(const Config& config) {
  std::vector<SourceConfig> wanted = config.sources;
  for (SourceConfig& source : wanted) {
    if (source.kind == "podman" && source.socket.empty() && !source.root) source.root = "/var/lib/containers/storage";
  }
  for (SourceConfig& source : wanted) {
    // Each source needs a name of its own, and the pattern means the same with a slash at its end.
    const auto is_twin = [&](const SourceConfig& other) { return other.kind == "layout" && other.path == source.path; };
    if (source.kind == "directory" && std::ranges::any_of(wanted, is_twin)) source.path += '/';
  }
  if (config.discover) std::ranges::copy(discover_engines(), std::back_inserter(wanted));
  std::vector<std::shared_ptr<Source>> sources;
  for (auto each = wanted.begin(); each != wanted.end(); ++each) {
    const auto same = [&](const SourceConfig& earlier) { return is_same(earlier, *each); };
    if (std::any_of(wanted.begin(), each, same)) continue;
    sources.push_back(make_source(*each));
    if (each->kind == "docker") std::ranges::copy(find_container_builders(each->socket), std::back_inserter(sources));
  }
  return sources;
}

}  // namespace headroom
