#include "core/sources/podman/database.h"

#include "base/json.h"
#include "core/sources/bolt.h"
#include "core/sources/podman/sqlite_copy.h"

// Each container has two JSON documents, its settings and its state. They are in bolt's ctr/<id>/{config, state}, or,
// in a store that Podman 4.8 or later has made, in SQLite's tables ContainerConfig and ContainerState.

namespace headroom {
namespace {

constexpr int kRunning = 3;
constexpr const char* kContainers =
    "SELECT c.JSON, s.JSON FROM ContainerConfig c LEFT JOIN ContainerState s USING (ID)";

PodmanContainer container_of(std::string_view settings_text, std::string_view state_text) {
  const Json settings = Json::parse(settings_text, "a container's settings in Podman's database");
  const Json state = state_text.empty() ? Json{} : Json::parse(state_text, "a container's state in Podman's database");
  const std::string image_id = settings["rootfsImageID"].string();
  PodmanContainer container{{.id = settings["id"].string(),
                             .name = settings["name"].string(),
                             .image = settings["rootfsImageName"].string(),
                             .image_id = image_id.empty() ? "" : "sha256:" + image_id,
                             .created = parse_rfc3339(settings["createdTime"].string()).value_or(TimePoint{}),
                             .running = state["state"].integer() == kRunning}};
  ContainerFacts& facts = container.facts;
  for (const auto& [key, value] : settings["labels"].members()) facts.labels[key] = value.string();
  facts.mounts = {settings["rootfs"].string()};
  for (const Json& mounts : {settings["spec"]["mounts"], settings["overlayVolumes"]}) {
    for (const Json& mount : mounts.elements()) facts.mounts.emplace_back(mount["source"].string());
  }
  std::erase_if(facts.mounts, [](const Path& source) { return !source.is_absolute(); });  // "proc", "tmpfs"
  for (const Json& mount : settings["ctrImageVolumes"].elements())
    container.mounted_images.push_back(mount["source"].string());
  for (const Json& volume : settings["namedVolumes"].elements())
    container.volumes.push_back(volume["volumeName"].string());
  return container;
}

}  // namespace

std::optional<std::vector<PodmanContainer>> read_podman_databases(const Folder& place) {
  std::vector<PodmanContainer> containers;
  bool found = false;
  if (constexpr std::string_view kBolt = "libpod/bolt_state.db"; place.stat(kBolt)) {
    found = true;
    const BoltFile file{place, kBolt};
    for (const BoltBucket::Entry& entry : file.root()["ctr"].entries())
      containers.push_back(container_of(entry.bucket.value("config"), entry.bucket.value("state")));
  }
  for (const char* file : {"db.sql", "libpod/db.sql"}) {
    if (!place.stat(file)) continue;
    found = true;
    query_copy(place, file, kContainers, [&](const auto& row) { containers.push_back(container_of(row[0], row[1])); });
  }
  return found ? std::optional{std::move(containers)} : std::nullopt;
}

std::set<std::string> read_anonymous_volumes(const Folder& root) {
  std::set<std::string> names;
  const auto add = [&](std::string_view text) {
    const Json volume = Json::parse(text, "a volume's settings in Podman's database");
    if (volume["isAnon"].boolean() && volume["volumeOptions"].members().empty()) names.insert(volume["name"].string());
  };
  const BoltFile bolt{root, "libpod/bolt_state.db"};
  for (const BoltBucket::Entry& entry : bolt.root()["vol"].entries()) add(entry.bucket.value("config"));
  for (const char* file : {"db.sql", "libpod/db.sql"}) {
    if (root.stat(file)) query_copy(root, file, "SELECT JSON FROM VolumeConfig", [&](const auto& row) { add(row[0]); });
  }
  return names;
}

}  // namespace headroom
