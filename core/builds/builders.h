#pragma once

#include "core/jobs/engine_command.h"

/// What a client says about the builder that will run a command. A flag that the builder cannot follow fails the build,
/// so none of this is guessed.
namespace headroom {

/// The stdout of a client's command, which must succeed.
std::string answer_of(const std::vector<std::string>& words);

struct DockerBuilder {
  bool exports_cache = false;  ///< All do but Docker's own on the classic image store.
  bool isolated = false;       ///< It is in a container whose loopback is not the host's.
};

/// Throws unless it is a BuildKit on this host.
DockerBuilder inspect_docker_builder(const EngineCommand& command);

struct PodmanBuilder {
  bool takes_several_caches = false;  ///< From 4.4.
  std::vector<std::string> insecure;  ///< Registries, with or without their ports.

  bool reaches_without_tls(const std::string& host) const;
};

/// Throws unless it is on this host.
PodmanBuilder inspect_podman(const EngineCommand& command);

/// The value of one of a client's options before the verb, such as `--config`.
std::optional<std::string> global_option(const EngineCommand& command, const std::string& name);

}  // namespace headroom
