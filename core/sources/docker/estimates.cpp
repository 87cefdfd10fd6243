#include <algorithm>

#include "core/sources/buildkit/cache_records.h"
#include "core/sources/docker/stores.h"
#include "core/sources/layer_folder.h"

namespace headroom {
namespace {

/// The API gives -1 for what it has not computed.
Bytes size_in(const Json& value) { return {static_cast<std::uint64_t>(std::max<std::int64_t>(value.integer(), 0))}; }

}  // namespace

void list_from_api(DockerApi& api, const Path& root, Listing& listing) {
  const Json usage = api.json("GET", "/system/df", std::chrono::minutes{1});
  const auto add = [&](const std::string& name, const char* owner, Bytes size) {
    return add_layer(listing, {.root = root, .path = "estimate/" + name, .owner = owner, .estimate = size});
  };

  // The API says how much of an image is shared, but not with which others.
  const std::size_t common = add("shared", "images", {});
  listing.layers[common].held = true;
  Bytes exclusive;
  for (const Json& image : usage["Images"].elements()) {
    const Bytes own = size_in(image["Size"]) - size_in(image["SharedSize"]);
    Item item{.kind = ItemKind::image, .id = image["Id"].string(), .names = image["RepoTags"].strings()};
    std::erase(item.names, "<none>:<none>");
    item.layers = {add(item.id, "images", own)};
    listing.items.push_back(std::move(item));
    exclusive += own;
  }
  listing.layers[common].estimate = size_in(usage["LayersSize"]) - exclusive;

  for (const Json& record : usage["BuildCache"].elements()) {
    const std::string id = record["ID"].string();
    listing.items.push_back(
        {.kind = ItemKind::build_cache,
         .id = id,
         .description = record["Description"].string(),
         .layers = {add(id, "build-cache", record["Shared"].boolean() ? Bytes{} : size_in(record["Size"]))},
         .last_used = parse_rfc3339(record["LastUsedAt"].string()).value_or(TimePoint{})});
  }
  for (const Json& container : usage["Containers"].elements()) {
    add(container["Id"].string(), "containers", size_in(container["SizeRw"]));
  }
  for (const Json& volume : usage["Volumes"].elements()) {
    add("volume-" + volume["Name"].string(), "volumes", size_in(volume["UsageData"]["Size"]));
  }
  listing.roots = {root};
}

}  // namespace headroom
