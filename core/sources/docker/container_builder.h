#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/sources/buildkit/source.h"
#include "core/sources/docker/api.h"

namespace headroom {

/// buildx sets no labels, and each user has their own list of builders, so the container's name is the only sign.
constexpr std::string_view kBuilderPrefix = "buildx_buildkit_";

/// A builder of buildx's docker-container driver, with buildctl run inside its container.
class ContainerBuilder : public BuilderSource {
 public:
  ContainerBuilder(const SourceConfig& docker, std::string container)
      : api_{docker.socket, docker.owner}, container_{std::move(container)} {}

  /// "buildx_buildkit_ci0@unix:///run/docker.sock"
  std::string name() const override { return container_ + "@unix://" + api_.socket().native(); }

 private:
  Path find_root() override;
  ClientProgram buildctl() override;

  DockerApi api_;
  std::string container_;
};

/// The running builders of a Docker engine, whoever made them. None if it does not answer soon, which
/// its own source then reports; their data still counts there, as volumes.
std::vector<std::shared_ptr<Source>> find_container_builders(const SourceConfig& docker);

}  // namespace headroom
