#include "core/sources/catalog.h"

#include <algorithm>

#include "core/sources/docker.h"
#include "core/sources/layout.h"

namespace headroom {
namespace {

std::vector<SourceConfig> discover() {
  std::vector<Path> sockets{"/run/docker.sock"};
  if (const std::string host = environment("DOCKER_HOST").value_or(""); host.starts_with("unix:///")) {
    sockets.emplace_back(host.substr(7));
  }
  if (const std::optional<std::string> runtime = environment("XDG_RUNTIME_DIR")) {
    sockets.push_back(Path{*runtime} / "docker.sock");
  }
  std::vector<SourceConfig> found;
  for (const Path& socket : sockets) {
    if (std::error_code ignored; std::filesystem::is_socket(socket, ignored)) {
      found.push_back({.kind = "docker", .socket = socket, .discovered = true});
    }
  }
  return found;
}

bool is_same(const SourceConfig& a, const SourceConfig& b) {
  const auto real = [](const Path& socket) {
    std::error_code problem;
    const Path resolved = std::filesystem::canonical(socket, problem);
    return problem ? socket : resolved;
  };
  return a.kind == b.kind && a.path == b.path && real(a.socket) == real(b.socket);
}

std::shared_ptr<Source> make_source(const SourceConfig& config) {
  if (config.kind == "layout") return std::make_shared<LayoutSource>(config.path);
  return std::make_shared<DockerSource>(config);
}

}  // namespace

std::vector<std::shared_ptr<Source>> find_sources(const Config& config) {
  std::vector<SourceConfig> wanted = config.sources;
  if (config.discover) std::ranges::copy(discover(), std::back_inserter(wanted));
  std::vector<std::shared_ptr<Source>> sources;
  for (auto each = wanted.begin(); each != wanted.end(); ++each) {
    const auto same = [&](const SourceConfig& earlier) { return is_same(earlier, *each); };
    if (std::none_of(wanted.begin(), each, same)) sources.push_back(make_source(*each));
  }
  return sources;
}

}  // namespace headroom
