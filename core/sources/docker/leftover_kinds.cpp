#include <algorithm>
#include <map>

#include "core/sources/debris.h"
#include "core/sources/docker/container_builder.h"
#include "core/sources/docker/leftovers.h"

namespace headroom {
namespace {

constexpr std::string_view kStateSuffix = "_state";
constexpr std::string_view kGitLabLabel = "com.gitlab.gitlab-runner.managed";

Leftover builder(std::string name) { return {ItemKind::builder, "builders", std::move(name)}; }

/// GitHub's runner labels its containers only with a hash, but gives each job a network with a known name.
bool was_made_by_ci(const Json& summary) {
  const Json labels = summary["Labels"];
  return labels[kGitLabLabel].string() == "true" || !labels["com.buildkite.job-id"].is_null() ||
         labels["org.testcontainers"].string() == "true" ||
         summary["HostConfig"]["NetworkMode"].string().starts_with("github_network_");
}

std::optional<Leftover> leftover_of(const DockerContainer& container) {
  if (container.name.starts_with(kBuilderPrefix)) return builder(container.name);
  if (const std::string cluster = container.summary["Labels"]["io.x-k8s.kind.cluster"].string(); !cluster.empty()) {
    return Leftover{ItemKind::kind_cluster, "kind_clusters", cluster};
  }
  const std::string state = container.summary["State"].string();
  const bool ended = state == "exited" || state == "dead" || state == "created";
  if (ended && was_made_by_ci(container.summary))
    return Leftover{ItemKind::ci_container, "ci_containers", container.name};
  return std::nullopt;
}

std::optional<Leftover> leftover_of(const Json& volume) {
  const std::string name = volume["Name"].string();
  if (name.starts_with(kBuilderPrefix) && name.ends_with(kStateSuffix)) {
    return builder(name.substr(0, name.size() - kStateSuffix.size()));
  }
  const bool cache = volume["Labels"]["com.gitlab.gitlab-runner.type"].string() == "cache" ||
                     (name.starts_with("runner-") && name.find("-cache-") != std::string::npos);
  if (cache && volume["Labels"][kGitLabLabel].string() == "true")
    return Leftover{ItemKind::gitlab_cache, "gitlab_caches", name};
  return std::nullopt;
}

using Users = std::map<std::string, std::vector<const DockerContainer*>>;

Users users_of_volumes(const std::vector<DockerContainer>& containers) {
  Users users;
  for (const DockerContainer& container : containers) {
    for (const Json& mount : container.summary["Mounts"].elements()) {
      if (mount["Type"].string() == "volume") users[mount["Name"].string()].push_back(&container);
    }
  }
  return users;
}

}  // namespace

std::vector<Leftover> find_leftovers(const std::vector<DockerContainer>& containers, const std::vector<Json>& volumes,
                                     bool labelled) {
  std::map<std::string, Leftover> found;
  std::map<const DockerContainer*, Leftover*> owners;
  const auto entry = [&](const Leftover& leftover) {
    return &found.try_emplace(leftover.id(), leftover).first->second;
  };
  for (const DockerContainer& container : containers) {
    const std::optional<Leftover> leftover = leftover_of(container);
    owners[&container] = leftover ? entry(*leftover) : nullptr;
    if (leftover) owners[&container]->containers.push_back(container.id);
  }

  Users users = users_of_volumes(containers);
  for (const Json& volume : volumes) {
    const std::string name = volume["Name"].string();
    const std::vector<const DockerContainer*>& mounted_by = users[name];
    std::optional<Leftover> named = leftover_of(volume);
    const bool anonymous = is_anonymous_volume(name) && !mounted_by.empty();
    // One with another driver or with options may stand for data elsewhere.
    if (!named && is_anonymous_volume(name) && mounted_by.empty() && volume["Driver"].string() == "local" &&
        volume["Options"].members().empty() && !(labelled && volume["Labels"]["com.docker.volume.anonymous"].is_null()))
      named = {ItemKind::anonymous_volume, "anonymous_volumes", name};
    Leftover* owner = named ? entry(*named) : anonymous ? owners[mounted_by.front()] : nullptr;
    if (owner == nullptr) continue;
    const auto other =
        std::ranges::find_if(mounted_by, [&](const DockerContainer* user) { return owners[user] != owner; });
    if (named) owner->named_volumes.push_back(name);
    if (named && other != mounted_by.end()) owner->hold = in_use("mounted by container " + (*other)->name);
    if (!named && other == mounted_by.end()) owner->anonymous_volumes.push_back(name);
  }

  std::vector<Leftover> all;
  all.reserve(found.size());
  for (auto& [id, leftover] : found) all.push_back(std::move(leftover));
  return all;
}

}  // namespace headroom
