#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/files.h"
#include "oci/credentials.h"

namespace headroom {

/// One `[[registry]]` table.
struct RegistryConfig {
  std::string host;                  ///< As in image names: "docker.io", "registry.example.com:5000".
  std::vector<std::string> mirrors;  ///< URLs or hosts, asked in order before the registry itself.
  std::optional<Path> ca;
  bool insecure = false;  ///< Accept any certificate, and plain HTTP.
};

/// How registries are reached.
struct RegistrySettings {
  std::vector<RegistryConfig> registries;
  Path docker_config;                     ///< The folder of config.json.
  std::vector<Path> certificate_folders;  ///< Each holds `HOST/*.crt`, and perhaps `HOST/*.cert` with `*.key`.
  Duration first_retry = std::chrono::milliseconds{250};
  /// If set, it alone gives the credentials for a host.
  std::function<std::optional<Credentials>(const std::string& host)> login;
  std::vector<Path> auth_files;  ///< Podman's.

  /// The caller's Docker configuration on top of `registries`. With `discover`, also this host's daemon.json and
  /// certificate folders.
  static RegistrySettings load(std::vector<RegistryConfig> registries, bool discover);

  /// All that the entries say about one host.
  RegistryConfig of(const std::string& host) const;
};

}  // namespace headroom
