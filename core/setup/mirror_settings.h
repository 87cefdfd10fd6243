#pragma once

#include "core/config/http_config.h"
#include "core/setup/file_change.h"

/// Points each engine at the agent's mirrors, in its own file and words. An engine falls back to the upstream when the
/// agent is down. Each function adds only what is missing, and throws where the file says otherwise already.
namespace headroom {

/// Docker Hub's mirrors in a daemon.json.
std::vector<std::string> docker_mirrors(const std::optional<std::string>& text);

/// Puts `url` before the others in daemon.json.
void point_docker(FileChange& change, const std::string& url);
/// Takes it out again, where the file has been rewritten since. This writes the file in a layout of its own.
std::string without_docker_mirror(const std::string& text, const std::string& url);

/// In buildkitd.toml. `host` is where this BuildKit reaches the agent.
void point_buildkit(FileChange& change, const std::string& registry, const std::string& host);

/// In the hosts.toml of one registry.
void point_containerd(FileChange& change, const std::string& host);

/// In a file of registries.conf.d. `taken` are the prefixes of Podman's other files, whose tables this one's would
/// replace.
void point_podman(FileChange& change, const MirrorConfig& mirror, const std::string& host,
                  const std::set<std::string>& taken);
/// Lets Podman reach `host` without TLS.
void trust_in_podman(FileChange& change, const std::string& host, const std::set<std::string>& taken);
/// Those of the `[[registry]]` tables in one of Podman's files.
std::set<std::string> podman_prefixes(const std::string& text, const Path& file);

}  // namespace headroom
