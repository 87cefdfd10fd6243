#include <algorithm>

#include "core/prune/ballast.h"
#include "core/sources/docker_stores.h"
#include "core/sources/place.h"

namespace headroom {
namespace {

void add_held(Layer layer, Listing& listing, const std::string& part_of = {}) {
  layer.part_of = part_of;
  layer.held = true;
  add_layer(listing, std::move(layer));
}

void add_containers(const Place& place, Listing& listing) {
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

void add_volumes(const Place& place, Listing& listing) {
  const std::optional<Folder> folder = place.open();
  if (!folder) return;
  for (const std::string& name : folder->names()) {
    const std::optional<struct stat> status = folder->stat(name);
    if (status) add_held(place.layer(name, S_ISDIR(status->st_mode) ? "volumes" : "metadata"), listing, name);
  }
}

}  // namespace

void list_docker_root(const Folder& root, std::vector<std::string> except, Listing& listing) {
  add_containers(Place{root, "containers"}, listing);
  add_volumes(Place{root, "volumes"}, listing);
  except.insert(except.end(), {"containers", "volumes", std::string{Ballast::kFolder}});
  add_held({.root = root.path(), .except = std::move(except), .owner = "metadata"}, listing);
  listing.roots.insert(listing.roots.begin(), root.path());
}

void sort_image_names(Item& image) {
  std::ranges::sort(image.names, {}, [](const std::string& name) {
    return std::pair{name.find('@') != std::string::npos, std::string_view{name}};
  });
}

}  // namespace headroom
