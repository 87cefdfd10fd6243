#include "core/sources/docker/source.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "base/toml.h"
#include "core/sources/buildkit/cache_records.h"
#include "core/sources/buildkit/collectors.h"
#include "core/sources/containerd/store.h"
#include "core/sources/debris.h"
#include "core/sources/docker/container_builder.h"
#include "core/sources/docker/leftovers.h"
#include "core/sources/docker/removal.h"
#include "core/sources/docker/stores.h"
#include "core/sources/layer_folder.h"
#include "core/sources/owners_socket.h"
#include "model/naming.h"
#include "os/filesystem.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kRecordsPerCall = 100;
/// API versions: Docker 28.2 turned the collector on, and 28.3 has BuildKit 0.23, whose exports survive a prune.
constexpr int kFirstWithCollector = 50;
constexpr int kFirstWithSafePrune = 51;

bool uses_containerd_store(const Json& info) {
  return std::ranges::any_of(info["DriverStatus"].elements(), [](const Json& pair) {
    return pair.strings() == std::vector<std::string>{"driver-type", "io.containerd.snapshotter.v1"};
  });
}

constexpr std::string_view kOwnContainerd = "/run/docker/containerd/containerd.sock";
constexpr std::string_view kRootlessContainerd = "docker/containerd/containerd.sock";

/// No pull or build takes longer.
constexpr Duration kLongestWork = 6h;

Folder open_root(const Path& path, std::optional<uid_t> owner) {
  if (std::optional<Folder> folder = open_engines_folder(path, owner)) return std::move(*folder);
  throw Error{ErrorKind::failed, fmt::format("{} is not a folder on this host", path.native()),
              Hint{"run headroom where the engine runs, outside any container or VM"}};
}

/// The root that an engine names may be a path in another machine or container, which this host has too.
void check_is_engines_own(const Folder& root, const Json& info) {
  const std::optional<std::string> id = root.read("engine-id", kib(4));
  if (!id || trim(*id) == info["ID"].string()) return;
  throw Error{ErrorKind::failed, fmt::format("on this host, {} belongs to another engine", root.path().native()),
              Hint{"run headroom where the engine runs, outside any container or VM"}};
}

ContainerFacts facts_of(const DockerContainer& container) {
  const Json& summary = container.summary;
  ContainerFacts facts{container.id,       container.name,    summary["Image"].string(),
                       container.image_id, container.created, summary["State"].string() == "running"};
  for (const auto& [name, value] : summary["Labels"].members()) facts.labels[name] = value.string();
  for (const Json& mount : summary["Mounts"].elements()) facts.mounts.emplace_back(mount["Source"].string());
  return facts;
}

void add_image_uses(const std::vector<DockerContainer>& containers, const Path& root,
                    std::map<std::string, TimePoint> uses, Survey& survey) {
  std::map<std::string, std::string> users;
  for (const DockerContainer& container : containers) {
    // With a problem the files may be out of reach, and nothing is removed.
    for (const std::string& id : survey.problem ? std::vector{container.image_id} : images_of(container, root)) {
      users[id] = container.name;
      uses[id] = std::max(uses[id], container.created);
    }
  }
  for (Item& item : survey.listing.items) {
    if (item.kind != ItemKind::image) continue;
    if (item.names.empty()) item.description = fmt::format("untagged {}", item.id.substr(item.id.find(':') + 1, 12));
    if (const auto user = users.find(item.id); user != users.end())
      item.hold = in_use("used by container " + user->second);
    item.last_used = std::max(item.last_used, reported_use(item, uses).value_or(TimePoint{}));
  }
  carry_uses_to_parents(survey.listing.items);
}

/// The docker command would otherwise mean the host's own engine.
void address_remedies(const DockerApi& api, Listing& listing) {
  for (Item& item : listing.items) {
    if (item.debris && item.debris->remedy.starts_with("docker ") && api.socket() != "/run/docker.sock")
      item.debris->remedy.insert(std::strlen("docker "), shell_word("--host=unix://" + api.socket().native()) + " ");
  }
  if (api.owner()) leave_remedies_to(*api.owner(), listing);
}

void read_table(const TomlTable& table, SourceConfig& source) {
  table.allow_only({"kind", "host", "containerd_root", "remove_idle"});
  source.socket = "/run/docker.sock";
  source.containerd_root = table.parsed("containerd_root", parse_absolute);
  source.remove_idle =
      read_remove_idle(table, {"builders", "kind_clusters", "ci_containers", "gitlab_caches", "anonymous_volumes"});
}

std::vector<std::shared_ptr<Source>> open_with_builders(const SourceConfig& config) {
  std::vector<std::shared_ptr<Source>> sources = find_container_builders(config);
  sources.insert(sources.begin(), std::make_shared<DockerSource>(config));
  return sources;
}

/// A socket that this user may not use counts too, so that the user is told why.
void discover(const DiscoveryScope& scope, std::vector<SourceConfig>& found) {
  const auto add = [&](const Path& socket) {
    // podman-docker links Docker's socket to Podman's, whose store is a source of its own.
    std::error_code ignored;
    if (is_socket(socket, ignored) && canonical(socket, ignored).filename() != "podman.sock")
      found.push_back({&kDockerKind, socket});
  };
  add(scope.root / "run/docker.sock");
  for (const User& user : scope.users) {
    // The folder is the user's, and so is whatever a link in it would lead to.
    const Path socket = scope.root / user.runtime_folder().relative_path() / "docker.sock";
    struct stat status {};
    if (::lstat(socket.c_str(), &status) != 0 || !S_ISSOCK(status.st_mode) || status.st_uid != user.id) continue;
    found.push_back({.kind = &kDockerKind, .socket = socket});
    if (user.id != ::geteuid()) found.back().owner = user.id;
  }
  if (!scope.environment) return;
  if (const std::string host = environment("DOCKER_HOST").value_or(""); host.starts_with("unix:///"))
    add(host.substr(7));
  if (const std::optional<std::string> runtime = environment("XDG_RUNTIME_DIR")) add(Path{*runtime} / "docker.sock");
}

}  // namespace

const SourceKind kDockerKind{"docker", SourceKind::Role::engine, read_table, open_with_builders, discover};

Survey DockerSource::survey(Purpose purpose) {
  surveyed_ = wall_time();
  api_.negotiate();
  const Json info = api_.json("GET", "/info");
  const Path root = info["DockerRootDir"].string();
  if (!root.is_absolute())
    throw Error{ErrorKind::corrupt, "the engine names no data root", Hint{"correct this source's host"}};
  const std::vector<DockerContainer> containers = api_.containers();

  Survey survey;
  try {
    survey = read_files(info, containers, purpose);
  } catch (const Error& error) {
    // The root that another user's engine names must not be watched unless it has proved to be that user's.
    if (error.kind() == ErrorKind::unreachable || api_.owner()) throw;
    list_from_api(api_, root, survey.listing);
    survey.engine = {uses_containerd_store(info) ? EngineKind::containerd : EngineKind::classic, root, root, root};
    survey.engine->copies_layers = info["Driver"].string() == "vfs" || info["Driver"].string() == "native";
    survey.problem =
        fmt::format("its sizes are the engine's estimates and nothing of it is pruned: {}", error.describe());
  }
  if (survey.engine) survey.engine->always_unpacks = ::strverscmp(info["ServerVersion"].string().c_str(), "29.0.1") < 0;
  std::ranges::transform(containers, std::back_inserter(survey.containers), facts_of);
  if (!survey.problem) add_largest_logs(survey.containers, "docker", survey.listing);
  address_remedies(api_, survey.listing);
  add_image_uses(containers, root, api_.uses_since(TimePoint{1s}), survey);
  return survey;
}

Survey DockerSource::read_files(const Json& info, const std::vector<DockerContainer>& containers, Purpose purpose) {
  const Folder root = open_root(info["DockerRootDir"].string(), api_.owner());
  check_is_engines_own(root, info);
  const bool containerd = uses_containerd_store(info);
  if (const std::string driver = info["Driver"].string(); driver != (containerd ? "overlayfs" : "overlay2")) {
    throw Error{ErrorKind::failed, fmt::format("headroom cannot read the storage driver \"{}\"", driver),
                Hint{"use overlay2, or the containerd store with overlayfs"}};
  }

  Survey survey;
  const DockerLiveFacts live{
      containers,
      [&]() -> RecordsInUse {
        try {
          return purpose == Purpose::decide ? api_.records_in_use() : std::set<std::string>{};
        } catch (const Error& error) {
          survey.warnings.push_back("its build cache is left alone: " + error.describe());
          return std::nullopt;
        }
      },
      fragile_at(),
      std::max(api_.owner() ? TimePoint{} : find_dockerd(api_.socket()).started(), wall_time() - kLongestWork)};

  if (containerd) {
    // Another user's engine names no file that root would read but its own data.
    const bool trusted = !api_.owner();
    const Folder store = open_root(containerd_root_ ? *containerd_root_
                                   : trusted        ? find_containerd_root(api_.socket(), root, info)
                                                    : root.path() / "containerd/daemon",
                                   api_.owner());
    Path address = trusted ? Path{find_containerd_address(api_.socket(), info)}
                           : api_.socket().parent_path() / kRootlessContainerd;
    if (address.empty())
      address = store.path() == root.path() / "containerd/daemon" ? kOwnContainerd : kSystemContainerd;
    containerd_debris_.emplace(store.path(), address, api_.owner());
    list_containerd_store(root, store, trusted ? find_namespace(api_.socket(), info) : "moby", live,
                          *containerd_debris_, survey.listing);
    const ContainerdFolders folders;
    survey.engine = {EngineKind::containerd, LayerFolder{store, folders.snapshotter}.path(),
                     LayerFolder{store, folders.content}.path(), root.path()};
    survey.engine->manifests = survey.engine->blobs / "blobs/sha256";
    survey.engine->history = root.path() / "buildkit/history_c8d.db";
    survey.engine->history_blobs = survey.engine->blobs;
  } else {
    list_classic_store(root, live, survey.listing);
    survey.engine = {EngineKind::classic, LayerFolder{root, "overlay2"}.path(), root.path() / "tmp", root.path()};
    survey.engine->history = root.path() / "buildkit/history.db";
    survey.engine->history_blobs = root.path() / "buildkit/content";
  }
  describe_engine(root, info, survey);
  list_leftovers(api_, root, containers, remove_idle_, purpose, survey.listing);
  root_ = root.path();
  containerd_store_ = containerd;
  build_leases_may_remain_ = containerd;
  return survey;
}

void DockerSource::describe_engine(const Folder& root, const Json& info, Survey& survey) {
  Engine& engine = *survey.engine;
  engine.containers = root.path() / "containers";
  engine.steps = root.path() / "buildkit/executor";
  engine.find_container = std::bind_front(read_container, engine.containers);
  try {
    Filesystem disk{.mount = root.path(), .place = root.path()};
    disk.refresh();
    engine.collectors = collectors_of_docker(api_.owner() ? Json{} : settings_of(find_dockerd(api_.socket())),
                                             disk.size.bytes, api_.minor_version() >= kFirstWithCollector);
    if (engine.kind != EngineKind::classic || api_.owner()) return;
    // The classic store keeps manifests in containerd, if it has no content store of its own.
    const Path content = root.stat("content/data")
                             ? root.path() / "content/data"
                             : find_containerd_root(api_.socket(), root, info) / ContainerdFolders{}.content;
    engine.manifests = content / "blobs/sha256";
  } catch (const Error& error) {
    log::debug("{}: {}", name(), error.what());
  }
}

/// A paused step is as unlikely to end during a removal as one that has run for long.
std::optional<TimePoint> DockerSource::fragile_at() {
  if (api_.minor_version() >= kFirstWithSafePrune) return std::nullopt;
  return wall_time() + (steps_paused_ && steps_paused_() ? Duration{1h} : Duration{});
}

Removal DockerSource::remove(const Item& item) { return remove_all({&item}).front(); }

std::vector<Removal> DockerSource::remove_all(const std::vector<const Item*>& items) {
  if (items.front()->kind == ItemKind::build_cache) {
    const std::optional<TimePoint> now = containerd_store_ ? fragile_at() : std::nullopt;
    const bool wait = now && records_must_wait(open_root(root_, api_.owner()), api_.records_in_use(), *now);
    return wait ? std::vector<Removal>(items.size(), {std::string{kMayFailABuild}})
                : remove_records(api_, items, surveyed_);
  }
  if (items.front()->kind == ItemKind::debris) return {remove_debris(*items.front())};
  if (items.front()->kind != ItemKind::image)
    return {remove_leftover(api_, open_root(root_, api_.owner()), *items.front(), remove_idle_)};
  if (build_leases_may_remain_) remove_records(api_, {}, surveyed_);
  build_leases_may_remain_ = false;
  std::vector<Removal> removals;
  removals.reserve(items.size());
  for (const Item* image : items) removals.push_back(remove_image(api_, root_, *image, surveyed_));
  return removals;
}

Removal DockerSource::remove_debris(const Item& item) {
  if (item.id != kUncollected) return containerd_debris_.value().remove(item);
  const std::optional<TimePoint> now = fragile_at();
  if (now && records_must_wait(open_root(root_, api_.owner()), api_.records_in_use(), *now))
    return {std::string{kMayFailABuild}};
  remove_records(api_, {}, surveyed_);
  return {};
}

std::size_t DockerSource::batch_size(const Item& item) const {
  return item.kind == ItemKind::build_cache ? kRecordsPerCall : 1;
}

void DockerSource::follow(const std::stop_token& stop, const std::function<void(const Activity&)>& report) {
  TimePoint since = wall_time();
  Duration pause = 100ms;
  do {
    try {
      api_.negotiate();
      report({.time = wall_time()});  // Whatever happened while it was away, a scan finds.
      api_.stream_events(std::min(since, wall_time()), stop, [&](const Activity& activity) {
        since = activity.time;
        pause = 100ms;
        report(activity);
      });
    } catch (const Error& error) {
      log::debug("no events from {}: {}", name(), error.what());
    }
    pause = std::min<Duration>(pause * 2, 5s);
  } while (sleep_for(pause, stop));
}

}  // namespace headroom
