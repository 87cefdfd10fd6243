#include "core/sources/containerd/docker_namespaces.h"

#include <algorithm>

#include "base/text.h"
#include "os/processes.h"

namespace headroom {
namespace {

/// Anyone can call a program dockerd, so those of other users and those in containers do not count.
std::vector<std::string> namespaces_of_running_engines(uid_t owner) {
  std::vector<std::string> names;
  for (const RunningProcess& process : running_processes()) {
    struct stat status {};
    if (process.name != "dockerd" || ::stat(process.entry("").c_str(), &status) != 0 || status.st_uid != owner)
      continue;
    if (process.link("ns/pid") != std::filesystem::read_symlink("/proc/self/ns/pid")) continue;
    Daemon dockerd{process.entry("")};  // No socket, so it is empty as yet.
    dockerd.inspect(process.entry(""));
    names.push_back(namespace_of(dockerd));
  }
  return names;
}

}  // namespace

Json settings_of(const Daemon& dockerd) {
  const std::string named = dockerd.option("--config-file");
  const std::string file = named.empty() ? "/etc/docker/daemon.json" : named;
  const std::string text = normalize_text(read_file(file, mib(1)).value_or(""));
  return trim(text).empty() ? Json{} : Json::parse(text, file);
}

std::string namespace_of(const Daemon& dockerd) {
  std::string name = dockerd.option("--containerd-namespace");
  if (name.empty()) name = settings_of(dockerd)["containerd-namespace"].string();
  return name.empty() ? "moby" : name;
}

std::set<std::string> docker_namespaces(const std::vector<ContainerdHolder>& holders, uid_t owner) {
  std::set<std::string> found;
  std::set<std::string> others;
  for (const ContainerdHolder& holder : holders) {
    // The containers of an engine that is not running still show whose the namespace is.
    const bool dockers = holder.name_space.starts_with("moby") || holder.is_docker_container;
    (dockers ? found : others).insert(holder.name_space);
  }
  if (others.empty()) return found;
  std::vector<std::string> names = namespaces_of_running_engines(owner);
  names.insert(names.end(), found.begin(), found.end());
  for (const std::string& other : others) {
    const auto is_its = [&](const std::string& name) {
      return other == name || other == name + "_history" || matches_pattern(name + "-[0-9]*.[0-9]*", other);
    };
    if (std::ranges::any_of(names, is_its)) found.insert(other);
  }
  return found;
}

}  // namespace headroom
