#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "core/sources/debris.h"
#include "core/sources/docker/stores.h"
#include "core/sources/layer_folder.h"
#include "store/state/ballast.h"

namespace headroom {
namespace {

void add_held(Layer layer, Listing& listing, const std::string& part_of = {}) {
  layer.part_of = part_of;
  layer.held = true;
  add_layer(listing, std::move(layer));
}

void add_containers(const LayerFolder& place, Listing& listing) {
  const std::optional<Folder> folder = place.open();
  if (!folder) return;
  for (const std::string& id : folder->names()) {
    Layer rest = place.layer(id, "containers");
    for (const std::string& name : folder->names(id)) {
      if (name != "local-logs" && name.find(".log") == std::string::npos) continue;
      rest.except.push_back(place.path_of(Path{id} / name));
      add_held(place.layer(Path{id} / name, "logs"), listing, id);
    }
    add_held(std::move(rest), listing, id);
  }
}

void add_volumes(const LayerFolder& place, Listing& listing) {
  const std::optional<Folder> folder = place.open();
  if (!folder) return;
  for (const std::string& name : folder->names()) {
    const std::optional<struct stat> status = folder->stat(name);
    if (status) add_held(place.layer(name, S_ISDIR(status->st_mode) ? "volumes" : "metadata"), listing, name);
  }
}

/// The entries of a folder in which the engine keeps what it is working on. Returns their paths.
std::vector<std::string> add_abandoned(const Folder& root, const std::string& folder, const char* noun,
                                       const char* remedy, TimePoint before, Listing& listing) {
  std::vector<std::string> paths;
  for (const std::string& name : root.names(folder)) {
    const std::string path = Path{folder} / name;
    const std::optional<struct stat> status = root.stat(path);
    if (!status || changed_at(*status) >= before) continue;
    const Layer layer{.root = root.path(), .path = path, .owner = "debris"};
    const TimePoint last_sign = last_changed(layer);
    if (last_sign >= before) continue;
    add_debris(listing, fmt::format("{} {:.40}", noun, path), {add_layer(listing, layer)}, last_sign,
               {"a pull, load or build that was cut off",
                remedy != nullptr ? remedy : delete_with_docker_stopped({layer.key()}), true});
    paths.push_back(path);
  }
  return paths;
}

/// Null if the container is gone.
Json stored_settings(const Path& containers, const std::string& id) {
  const std::optional<Folder> folder = Folder::open(containers);
  const std::optional<std::string> text = folder ? folder->read(id + "/config.v2.json") : std::nullopt;
  return text ? Json::parse(*text, "the settings of container " + id) : Json{};
}

}  // namespace

std::string delete_with_docker_stopped(const std::vector<std::string>& paths) {
  return fmt::format("systemctl stop docker.socket docker && rm -rf --one-file-system {} && systemctl start docker",
                     shell_line(paths));
}

void list_docker_root(const Folder& root, std::vector<std::string> except, const DockerLiveFacts& live,
                      Listing& listing) {
  std::ranges::move(
      add_abandoned(root, "tmp", "temporary file", "systemctl restart docker", live.abandoned_before, listing),
      std::back_inserter(except));
  std::ranges::move(
      add_abandoned(root, "buildkit/content/ingest", "partial download", nullptr, live.abandoned_before, listing),
      std::back_inserter(except));
  add_containers(LayerFolder{root, "containers"}, listing);
  add_volumes(LayerFolder{root, "volumes"}, listing);
  except.insert(except.end(), {"containers", "volumes", std::string{Ballast::kFolder}});
  add_held({.root = root.path(), .except = std::move(except), .owner = "metadata"}, listing);
  listing.roots.insert(listing.roots.begin(), root.path());
}

std::optional<ContainerFacts> read_container(const Path& containers, const std::string& id) {
  const Json stored = stored_settings(containers, id);
  if (stored.is_null()) return std::nullopt;
  const std::string name = stored["Name"].string();
  // In whole seconds, as the API lists it.
  const TimePoint created =
      std::chrono::floor<std::chrono::seconds>(parse_rfc3339(stored["Created"].string()).value_or(TimePoint{}));
  ContainerFacts facts{id,
                       name.substr(name.starts_with('/') ? 1 : 0),
                       stored["Config"]["Image"].string(),
                       stored["Image"].string(),
                       created,
                       true};
  for (const auto& [key, value] : stored["Config"]["Labels"].members()) facts.labels[key] = value.string();
  for (const auto& [inside, mount] : stored["MountPoints"].members())
    facts.mounts.emplace_back(mount["Source"].string());
  return facts;
}

std::vector<std::string> images_of(const DockerContainer& container, const Path& root) {
  const auto is_image = [](const Json& mount) { return mount["Type"].string() == "image"; };
  std::vector<std::string> ids{container.image_id};
  if (std::ranges::none_of(container.summary["Mounts"].elements(), is_image)) return ids;
  for (const auto& [inside, mount] : stored_settings(root / "containers", container.id)["MountPoints"].members()) {
    if (is_image(mount)) ids.push_back(mount["Spec"]["Source"].string());
  }
  return ids;
}

void sort_image_names(Item& image) {
  std::ranges::sort(image.names, {}, [](const std::string& name) {
    return std::pair{name.find('@') != std::string::npos, std::string_view{name}};
  });
}

}  // namespace headroom
