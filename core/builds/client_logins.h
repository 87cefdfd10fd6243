#pragma once

#include "base/json.h"
#include "oci/credentials.h"

/// Gives one command a further login. The user's own files stay as they are, since other jobs share them.
namespace headroom {

/// Docker's config.json or Podman's auth.json, which may be empty. An error does not quote it.
Json parse_client_config(const std::string& text, const std::string& name);

Json with_login(const Json& config, const std::string& host, const Credentials& login);

/// Fills `folder`, which is empty, so that it stands for the Docker client's folder `original` with one more login.
void overlay_docker_config(const Path& original, const Path& folder, const std::string& host, const Credentials& login);

/// Writes the logins of `originals` to `file`, the earlier ones taking precedence, and one more.
void merge_auth_files(const std::vector<Path>& originals, const Path& file, const std::string& host,
                      const Credentials& login);

}  // namespace headroom
