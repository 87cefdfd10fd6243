#include "core/host/configuration.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/toml.h"
#include "os/mounts.h"
#include "source_headers.h"

namespace headroom {
namespace {

// The build includes each folder's source.h, so a new kind needs only its line here.
constexpr std::array kKinds{
    &kDockerKind,      // With its container builders.
    &kContainerdKind,  // In all namespaces but Docker's.
    &kKubernetesKind,  // After containerd, whose place it takes on a node.
    &kBuilderKind,     // buildkitd on its own.
    &kPodmanKind,      // One for each user's store.
    &kLayoutKind,      // OCI layout folders.
    &kDirectoryKind,   // Scratch folders.
    &kToolchainKind,   // Those of GitHub's runner images.
};

/// A node's source has all that the source for its containerd would have.
bool is_node_and_its_runtime(const SourceConfig& node, const SourceConfig& runtime) {
  return node.kind == &kKubernetesKind && runtime.kind == &kContainerdKind &&
         real_path(node.socket) == real_path(runtime.socket);
}

bool is_same(const SourceConfig& a, const SourceConfig& b) {
  if (is_node_and_its_runtime(a, b) || is_node_and_its_runtime(b, a)) return true;
  if (a.kind != b.kind) return false;
  if (a.root && b.root) return real_path(*a.root) == real_path(*b.root);
  return a.path == b.path && real_path(a.socket) == real_path(b.socket);
}

/// Every user's engines for root, and else the caller's.
DiscoveryScope this_host() {
  std::vector<User> users = ::geteuid() == 0 ? local_users() : std::vector<User>{};
  if (const std::optional<User> self = find_user(::geteuid()); self && users.empty()) users.push_back(*self);
  const MountTable mounts = MountTable::own();
  std::erase_if(users, [&](const User& user) { return !answers(mounts.holding(mounts.resolve(user.home))); });
  return {"/", users, true};
}

}  // namespace

Config parse_config(std::string_view text, std::string_view file_name) {
  Config config = read_config(TomlTable::parse(text, file_name), source_kinds());
  for (const SourceConfig& node : config.sources) {
    if (std::ranges::none_of(config.sources, std::bind_front(is_node_and_its_runtime, node))) continue;
    throw Error{
        ErrorKind::usage,
        fmt::format("{}: a kubernetes source and a containerd source both have {}", file_name, node.socket.native()),
        Hint{"remove the containerd source, as the other covers all that it does"}};
  }
  return config;
}

Config load_config(const std::optional<Path>& file) {
  const Path path = file.value_or("/etc/headroom/config.toml");
  std::optional<std::string> text;
  try {
    text = read_file(path, mib(1));
  } catch (const Error& error) {
    throw Error{ErrorKind::usage, error.what(), Hint{"name a readable TOML file with --config"}};
  }
  if (text) return parse_config(*text, path.native());
  if (!file) return {};
  throw Error{ErrorKind::usage, fmt::format("the configuration {} does not exist", path.native()),
              Hint{"check the path, or leave out --config to use the defaults"}};
}

std::span<const SourceKind* const> source_kinds() { return kKinds; }

std::vector<SourceConfig> discover_engines(const DiscoveryScope& scope) {
  std::vector<SourceConfig> found;
  for (const SourceKind* kind : kKinds) {
    if (kind->discover != nullptr) kind->discover(scope, found);
  }
  for (SourceConfig& source : found) source.discovered = true;
  return found;
}

std::vector<std::shared_ptr<Source>> find_sources(const Config& config) {
  std::vector<SourceConfig> wanted = config.sources;
  for (SourceConfig& source : wanted) {
    // Each source needs a name of its own, and the pattern means the same with a slash at its end.
    const auto is_twin = [&](const SourceConfig& other) {
      return other.kind != source.kind && other.path == source.path;
    };
    if (source.kind->role == SourceKind::Role::scratch && std::ranges::any_of(wanted, is_twin)) source.path += '/';
  }
  if (config.discover) std::ranges::copy(discover_engines(this_host()), std::back_inserter(wanted));

  std::vector<std::shared_ptr<Source>> sources;
  for (auto each = wanted.begin(); each != wanted.end(); ++each) {
    const auto same = [&](const SourceConfig& earlier) { return is_same(earlier, *each); };
    if (std::any_of(wanted.begin(), each, same)) continue;
    each->kubernetes = config.kubernetes;
    for (const std::shared_ptr<Source>& source : each->kind->open(*each)) {
      sources.emplace_back(source)->discovered = each->discovered;
      source->owner = each->owner;
    }
  }
  return sources;
}

}  // namespace headroom
