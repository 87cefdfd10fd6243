#include "oci/registry_settings.h"

#include "base/error.h"
#include "base/json.h"
#include "base/log.h"
#include "oci/credentials.h"

namespace headroom {
namespace {

void add_daemon_settings(const Path& file, std::vector<RegistryConfig>& registries) {
  try {
    const Json daemon = Json::parse(read_file(file).value_or("{}"), file.native());
    registries.push_back({.host = "docker.io", .mirrors = daemon["registry-mirrors"].strings()});
    for (const std::string& host : daemon["insecure-registries"].strings()) {
      registries.push_back({.host = host, .insecure = true});
    }
  } catch (const Error& error) {
    log::debug("not using the engine's mirrors: {}", error.what());
  }
}

}  // namespace

RegistrySettings RegistrySettings::load(std::vector<RegistryConfig> registries, bool discover) {
  RegistrySettings settings{
      .registries = std::move(registries), .docker_config = docker_config_folder(), .auth_files = podman_auth_files()};
  settings.certificate_folders.push_back(settings.docker_config / "certs.d");
  if (discover) {
    add_daemon_settings("/etc/docker/daemon.json", settings.registries);
    settings.certificate_folders.emplace_back("/etc/docker/certs.d");
    settings.certificate_folders.emplace_back("/etc/containers/certs.d");
  }
  return settings;
}

RegistryConfig RegistrySettings::of(const std::string& host) const {
  RegistryConfig merged{.host = host};
  for (const RegistryConfig& entry : registries) {
    if (entry.host != host) continue;
    merged.mirrors.insert(merged.mirrors.end(), entry.mirrors.begin(), entry.mirrors.end());
    if (!merged.ca) merged.ca = entry.ca;
    merged.insecure |= entry.insecure;
  }
  return merged;
}

}  // namespace headroom
