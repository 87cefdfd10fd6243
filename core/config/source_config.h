#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/files.h"
#include "core/config/kubernetes_config.h"
#include "os/users.h"

namespace headroom {

class Source;
class TomlTable;
struct SourceKind;

/// After how long each kind of leftover may be removed, by its key. Kinds that are not named stay.
using RemoveIdle = std::map<std::string, Duration>;

/// One `[[source]]` table.
struct SourceConfig {
  const SourceKind* kind = nullptr;
  Path socket;                          ///< An engine's. podman may have none.
  std::optional<Path> containerd_root;  ///< docker, kubernetes: found by itself unless given.
  RemoveIdle remove_idle;               ///< docker, podman
  std::optional<Path> root;             ///< podman; builder and containerd, which find it; the kubelet's.
  bool prune_kubernetes = false;        ///< containerd, podman
  std::string path;                     ///< layout, directory: an absolute pattern.
  Duration idle{};                      ///< directory
  bool during_jobs = false;             ///< directory: a runner's job does not keep its items.
  bool discovered = false;              ///< Found on the host rather than named by the operator.
  std::optional<uid_t> owner;   ///< docker: the user whose rootless engine it is, and whose word is not trusted.
  KubernetesConfig kubernetes;  ///< The configuration's, once the source is opened.
};

/// Where discovery looks. It looks only at files.
struct DiscoveryScope {
  Path root = "/";
  std::vector<User> users;   ///< Whose rootless engines count.
  bool environment = false;  ///< Whether the sockets that this process's environment names count.
};

/// All that the rest of the program knows of a kind of source. Each folder under core/sources defines one.
struct SourceKind {
  enum class Role {
    engine,   ///< It has images and containers.
    builder,  ///< It has only build cache.
    blobs,
    scratch,  ///< Its items are whole folders, in which anything may lie.
  };

  std::string_view name;  ///< As the configuration and the output have it.
  Role role = Role::engine;
  /// Checks the keys of a `[[source]]` table, and fills in all but those of `host` and `root`, or the defaults for
  /// them.
  void (*read)(const TomlTable& table, SourceConfig& source) = nullptr;
  /// The source, and any that live inside it.
  std::vector<std::shared_ptr<Source>> (*open)(const SourceConfig& config) = nullptr;
  /// Adds the engines at their usual places. May be null.
  void (*discover)(const DiscoveryScope& scope, std::vector<SourceConfig>& found) = nullptr;
};

}  // namespace headroom
