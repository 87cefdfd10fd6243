#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.h"

namespace headroom {

struct Credentials {
  std::string user;
  std::string secret;
  bool identity_token = false;  ///< The secret is exchanged for access tokens, and is no password.

  /// The value of an Authorization header.
  std::string basic() const;
};

/// `$DOCKER_CONFIG`, or else `~/.docker`.
Path docker_config_folder();

/// Where `podman login` may have put its auth.json, in the order in which Podman looks.
std::vector<Path> podman_auth_files();

/// What a client would use for a registry: `DOCKER_AUTH_CONFIG`, then the credential helper or the entry that
/// config.json in `folder` has for it, then those of the first of `auth_files` that has any. A helper that fails costs
/// a warning.
std::optional<Credentials> find_credentials(const std::string& registry, const Path& folder,
                                            const std::vector<Path>& auth_files = {});

}  // namespace headroom
