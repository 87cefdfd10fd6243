#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/toml.h"
#include "core/config/http_config.h"
#include "core/config/source_config.h"
#include "oci/registry_settings.h"
#include "store/cache/graces.h"

namespace headroom {

/// The `[cache]` table.
struct CacheConfig {
  std::optional<Path> path;
  Amount limit{.percent = 20};  ///< Of the cache's filesystem.
  Graces graces;

  Path folder(const Path& state_folder) const { return path.value_or(state_folder / "cache"); }
};

struct Watermarks {
  Amount low{.percent = 15};
  Amount high{.percent = 25};
  Amount inodes_low{.percent = 10};
  std::optional<Amount> inodes_high;  ///< One and a half times `inodes_low`, unless given.

  Space low_of(Space size) const;
  /// Never below the low one, which a percentage beside a size can make it.
  Space high_of(Space size) const;
};

/// The `[jobs]` table.
struct JobsConfig {
  std::optional<Amount> need;      ///< Expected of a job that has no history. Guessed, unless given.
  Amount max_need{.percent = 90};  ///< The most that another user's job may reserve.
  Duration max_time = std::chrono::hours{24};
  std::vector<std::string> on_no_room;  ///< A program and its arguments.
  std::vector<std::string> on_room;
};

/// The `[brake]` table.
struct BrakeConfig {
  bool enabled = true;
  Duration limit = std::chrono::minutes{5};  ///< The longest that a writer stays paused while nothing improves.
};

/// One `[[project]]` table.
struct ProjectConfig {
  std::string name;  ///< A pattern.
  Amount share;      ///< Of each filesystem, for each project that matches.
};

struct Config {
  bool discover = true;
  Duration min_age = std::chrono::minutes{10};
  Amount ballast{.absolute = mib(256).count};
  CacheConfig cache;
  /// Patterns of tagged images that may be removed although no registry is known to have them.
  std::vector<std::string> prune_unpushed;
  bool dedupe = true;                ///< Whether the agent dedupes.
  std::optional<std::string> group;  ///< Who may use the agent's socket: "headroom", if that exists, unless given.
  std::vector<std::string> labels;   ///< By which the CI system selects this host. Sorted, and each once.
  JobsConfig jobs;
  Watermarks watermarks;
  BrakeConfig brake;
  KubernetesConfig kubernetes;
  std::optional<HttpConfig> http;
  std::vector<SourceConfig> sources;
  std::vector<RegistryConfig> registries;
  std::vector<ProjectConfig> projects;

  /// That of the first table that matches, in any letter case.
  std::optional<Amount> share_of(const std::string& project) const;
};

/// A path in the configuration, in its normal form. Throws a usage error unless it is absolute.
Path parse_absolute(const std::string& text);

/// The value of a `[[source]]` table's `path`, which it must have.
std::string read_source_path(const TomlTable& table, std::string_view example);

/// A `[[source]]` table's `remove_idle`, which may name these kinds.
RemoveIdle read_remove_idle(const TomlTable& source, const std::vector<std::string_view>& kinds);

Config read_config(const TomlTable& table, std::span<const SourceKind* const> kinds);

}  // namespace headroom
