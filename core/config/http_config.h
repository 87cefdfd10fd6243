#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"

namespace headroom {

class TomlTable;

struct ListenAddress {
  std::string ip = "127.0.0.1";  ///< In its normal form, without brackets.
  std::uint16_t port = 5959;     ///< 0 takes any free one.

  /// Reads "127.0.0.1:5959", "[::1]:5959", "localhost:5959" or ":5959". Throws a usage error.
  static ListenAddress parse(std::string_view text);

  bool is_loopback() const { return ip == "::1" || ip.starts_with("127."); }
  bool is_wildcard() const { return ip == "::" || ip == "0.0.0.0"; }
  /// "[::1]:5959"
  std::string string() const;

  bool operator==(const ListenAddress&) const = default;
};

/// One `[[http.user]]` table.
struct UserConfig {
  std::string name;
  Path password_file;
  bool read_only = false;
  std::vector<std::string> push_prefixes;  ///< Empty: any name.

  bool is_limited() const { return read_only || !push_prefixes.empty(); }
  bool may_push(std::string_view repository) const;
  bool operator==(const UserConfig&) const = default;
};

/// One `[[http.mirror]]` table.
struct MirrorConfig {
  std::string registry;                 ///< As in image names: "docker.io".
  std::string prefix;                   ///< Its repositories are served and kept under this name.
  std::string url;                      ///< Where it is reached: `registry`, unless given.
  std::optional<ListenAddress> listen;  ///< A port on which every name is this registry's.
  std::optional<Path> ca;
  std::string user;  ///< Empty: anonymous.
  Path password_file;

  bool operator==(const MirrorConfig&) const = default;
};

/// The `[http]` table. It names files of secrets and holds none, since jobs read the configuration too.
struct HttpConfig {
  ListenAddress listen;
  std::optional<ListenAddress> metrics_listen;  ///< A port with only /metrics and /healthz, open to all.
  std::vector<std::string> hosts;               ///< Further names under which the page may be asked for, in lower case.
  bool anonymous_pull = true;
  bool anonymous_push = false;
  std::optional<Path> tls_certificate;  ///< Set together with `tls_key`.
  std::optional<Path> tls_key;
  std::vector<UserConfig> users;
  std::vector<MirrorConfig> mirrors;
  bool builds = false;                ///< `builds` in `[cache]`: jobs get logins for their build caches.
  std::optional<std::string> bridge;  ///< The network interface on which container builders are served. Empty: none.

  std::set<Path> secret_files() const;
  /// Whether an image's "host:port/path" may be one that this registry keeps, rather than mirrors.
  bool may_keep(const std::string& repository) const;
  bool operator==(const HttpConfig&) const = default;
};

/// Refuses, with a usage error, whatever would open the registry to the network without TLS and credentials.
HttpConfig read_http_config(const TomlTable& table);

/// Applies `builds = true`, which needs a registry. With `discover`, the bridge is Docker's unless one is named.
void serve_builds(std::optional<HttpConfig>& http, bool discover);

/// The one line of a `password_file`. Throws a usage error if there is none.
std::string read_password(const Path& file);

/// Whether `prefix` is the repository's name or its leading folders. One that ends in `-`, `_` or `.` also takes the
/// names that continue from there.
bool is_under(std::string_view repository, std::string_view prefix);

}  // namespace headroom
