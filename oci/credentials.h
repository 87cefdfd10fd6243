#pragma once

#include <optional>
#include <string>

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

/// What the Docker client would use for a registry: `DOCKER_AUTH_CONFIG`, then the credential helper or the entry that
/// config.json in `folder` has for it. A helper that fails costs a warning.
std::optional<Credentials> find_credentials(const std::string& registry, const Path& folder);

}  // namespace headroom
