#include "core/setup/plan.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/json.h"
#include "core/host/configuration.h"
#include "core/jobs/cache_grant.h"
#include "core/setup/mirror_settings.h"
#include "os/networks.h"

namespace headroom {
namespace {

using Reader = SettingsFile::Reader;

constexpr const char* kHub = "docker.io";
const ListenAddress kHubPort{.port = 5960};

Config config_of(const FileChange& change) {
  return parse_config(change.after.value_or(""), change.file.path.native());
}

void turn_on_builds(FileChange& change) {
  const auto find_table = [&] {
    auto lines = bare_lines(change.after.value_or(""));
    lines.erase(lines.begin(), std::ranges::find(lines, "[cache]", [](const auto& line) { return line.second; }));
    return lines;
  };
  if (find_table().empty()) change.append("[cache]\n");
  const auto lines = find_table();
  for (auto line = lines.begin() + 1; line != lines.end() && !line->second.starts_with('['); ++line) {
    if (line->second != "builds=false") continue;
    const std::size_t start = change.after->find("builds", line->first);
    return change.replace(start, change.after->find("false", start) + 5 - start, "builds = true");
  }
  const std::size_t end = change.after->find('\n', lines.front().first);
  if (end == std::string::npos) return change.replace(change.after->size(), 0, "\nbuilds = true\n");
  change.replace(end + 1, 0, "builds = true\n");
}

/// A host that has a mirror already may have no other way to Docker Hub.
void mirror_the_hub(FileChange& change, const EngineFiles& engines) {
  std::vector<std::string> others;
  try {
    if (engines.docker) others = docker_mirrors(read_file(*engines.docker));
  } catch (const Error&) {  // It is reported with Docker's own change.
  }
  std::erase(others, "http://" + kHubPort.string());
  change.append(fmt::format("[[http.mirror]]\nregistry = \"{}\"\nlisten = \"{}\"\n{}", kHub, kHubPort.string(),
                            others.empty() ? "" : fmt::format("url = {}\n", Json{others.front()}.dump())));
}

/// Engines would need the certificate or a login.
bool is_open_to_engines(const HttpConfig& http) { return http.anonymous_pull && !http.tls_certificate; }

/// containerd reads `_default` only for a registry that has no folder, and a folder's certificates only if it has no
/// hosts.toml.
void refuse_to_hide_settings(const Path& folder) {
  std::error_code absent;
  const Path read_now = exists(folder, absent) ? folder : folder.parent_path() / "_default";
  if (is_empty(read_now, absent) || absent) return;
  throw Error{ErrorKind::failed, fmt::format("containerd would stop reading the files in {}", read_now.native()),
              Hint{"make that hosts.toml with their settings, and run this again"}};
}

class EnginePlanner {
 public:
  EnginePlanner(const HttpConfig& http, SetupPlan& plan) : http_{http}, plan_{plan} {}

  void add(const EngineFiles& engines) {
    if (engines.podman) add_podman(*engines.podman);
    if (!is_open_to_engines(http_)) {
      plan_.warnings.emplace_back("no engine is pointed at a mirror, as the registry needs TLS or a login for pulls");
      return;
    }
    if (engines.docker) add_docker(*engines.docker, engines.docker_has_mirror_flag);
    for (const User& user : engines.docker_users) add_builders(user);
    if (engines.buildkitd) add_buildkit({*engines.buildkitd, Reader::buildkitd}, host_, http_.mirrors);
    for (const MirrorConfig& mirror : engines.containerd ? http_.mirrors : std::vector<MirrorConfig>{}) {
      change({*engines.containerd / mirror.registry / "hosts.toml", Reader::containerd}, [&](FileChange& file) {
        if (!file.before) refuse_to_hide_settings(file.file.path.parent_path());
        point_containerd(file, host_);
      });
    }
  }

 private:
  /// Trouble with one file, or with one setting in it, leaves the others to be made.
  void attempt(const Path& file, const std::function<void()>& step) {
    try {
      step();
    } catch (const Error& error) {
      plan_.warnings.push_back(fmt::format("not pointing {} at the mirror: {}", file.native(), error.describe()));
    }
  }

  void change(const SettingsFile& file, const std::function<void(FileChange&)>& edit) {
    attempt(file.path, [&] {
      FileChange made{file};
      edit(made);
      if (made.edits.empty()) return;
      file.check(made.after.value());
      plan_.changes.push_back(std::move(made));
    });
  }

  void add_docker(const Path& file, bool has_flag) {
    change({file, Reader::docker}, [&](FileChange& made) {
      const auto hub = std::ranges::find(http_.mirrors, kHub, &MirrorConfig::registry);
      if (hub == http_.mirrors.end() || !hub->listen) {
        throw Error{ErrorKind::usage, "Docker needs a mirror of docker.io with a port of its own",
                    Hint{fmt::format("add listen = \"{}\" to its [[http.mirror]] table", kHubPort.string())}};
      }
      const std::string url = "http://" + hub->listen->string();
      if (!has_flag) return point_docker(made, url);
      throw Error{ErrorKind::failed,
                  "dockerd has mirrors on its command line, and would not start with more in the file",
                  Hint{"put --registry-mirror=" + url + " before them"}};
    });
  }

  void add_builders(const User& user) {
    const SettingsFile file{user.home / ".docker/buildx/buildkitd.default.toml", Reader::builder, user.id, user.group};
    std::vector<MirrorConfig> open = http_.mirrors;
    std::erase_if(open, [](const MirrorConfig& mirror) { return !mirror.user.empty(); });
    if (const std::optional<std::string> ip = address_of_interface(http_.bridge.value_or(""))) {
      add_buildkit(file, ListenAddress{*ip, http_.listen.port}.string(), open);
    } else if (!std::exchange(missed_bridge_, true)) {
      plan_.warnings.emplace_back(
          "container builders are not pointed at the mirror, as there is no bridge; start Docker, or set http.bridge");
    }
  }

  void add_buildkit(const SettingsFile& file, const std::string& host, const std::vector<MirrorConfig>& mirrors) {
    change(file, [&](FileChange& made) {
      for (const MirrorConfig& mirror : mirrors)
        attempt(file.path, [&] { point_buildkit(made, mirror.registry, host); });
    });
  }

  void add_podman(const Path& folder) {
    const Path own = folder / "registries.conf.d/50-headroom.conf";
    change({own, Reader::podman}, [&](FileChange& made) {
      std::error_code absent;
      std::vector<Path> others{std::filesystem::directory_iterator{own.parent_path(), absent}, {}};
      others.push_back(folder / "registries.conf");
      std::set<std::string> taken;
      for (const Path& other : others) {
        if (other != own && other.extension() == ".conf")
          taken.merge(podman_prefixes(read_file(other).value_or(""), other));
      }
      for (const std::string& name : names_on_this_host(http_.listen)) trust_in_podman(made, name, taken);
      if (!is_open_to_engines(http_)) return;
      for (const MirrorConfig& mirror : http_.mirrors) attempt(own, [&] { point_podman(made, mirror, host_, taken); });
    });
  }

  const HttpConfig& http_;
  SetupPlan& plan_;
  const std::string host_ = http_.listen.string();
  bool missed_bridge_ = false;
};

}  // namespace

SetupPlan plan_setup(const Path& config_file, const std::function<EngineFiles()>& find_engines) {
  FileChange own{{std::filesystem::absolute(config_file)}};
  const Config old = config_of(own);
  const HttpConfig served = old.http.value_or(HttpConfig{});
  const EngineFiles engines = old.discover ? find_engines() : EngineFiles{};
  SetupPlan plan;
  if (!old.http) plan.new_ports.push_back(served.listen.port);
  if (!served.builds) turn_on_builds(own);
  if (old.discover && is_open_to_engines(served) &&
      std::ranges::count(served.mirrors, kHub, &MirrorConfig::registry) == 0) {
    mirror_the_hub(own, engines);
    plan.new_ports.push_back(kHubPort.port);
  }
  std::optional<HttpConfig> http;
  try {
    http = config_of(own).http;
  } catch (const Error& error) {
    throw Error{ErrorKind::usage, fmt::format("cannot add to the configuration: {}", error.what()),
                Hint{"write its cache and http tables under lines like [cache], or add builds = true yourself"}};
  }
  if (!own.edits.empty()) plan.changes.push_back(std::move(own));
  if (old.discover) {
    EnginePlanner{http.value(), plan}.add(engines);
  } else {
    plan.warnings.emplace_back("the configuration has discover = false, so no engine is pointed at a mirror");
  }
  return plan;
}

}  // namespace headroom
