#include "core/sources/docker/removal.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "core/sources/buildkit/cache_records.h"
#include "core/sources/docker/stores.h"
#include "model/naming.h"
#include "oci/reference.h"

namespace headroom {
namespace {

bool is_tag_name(const std::string& name) { return name.find('@') == std::string::npos; }
std::string image_path(const std::string& name) { return "/images/" + url_encode(name, "/:@"); }

/// Empty if there is no such image.
std::string id_of(DockerApi& api, const std::string& name) { return api.inspect(image_path(name))["Id"].string(); }

std::optional<std::string> why_it_stays(DockerApi& api, const Path& root, const Item& image, const Json& described,
                                        TimePoint surveyed) {
  for (const std::string& tag : described["RepoTags"].strings()) {
    if (std::ranges::count(image.names, familiar_name(tag)) == 0) return "it was tagged " + tag + " meanwhile";
  }
  for (const DockerContainer& container : api.containers()) {
    if (std::ranges::count(images_of(container, root), image.id) > 0)
      return "container " + container.name + " came to use it";
  }
  if (reported_use(image, api.uses_since(surveyed))) return "it was used meanwhile";
  return std::nullopt;
}

/// `noprune` keeps the engine from also deleting untagged parents, which are items of their own.
HttpResponse delete_name(DockerApi& api, const std::string& name) {
  return api.call("DELETE", image_path(name) + "?noprune=1", kRemovalTimeout);
}

bool has_several_names(const HttpResponse& refusal) {
  return refusal.status == DockerApi::kConflict &&
         engine_message(refusal).find("multiple repositories") != std::string::npos;
}

void restore_tags(DockerApi& api, const Item& image, const std::vector<std::string>& tags) {
  for (const std::string& tag : tags) {
    if (!is_tag_name(tag) || !id_of(api, tag).empty()) continue;
    const std::size_t colon = tag.rfind(':');
    api.call("POST", fmt::format("{}/tag?repo={}&tag={}", image_path(image.id), url_encode(tag.substr(0, colon)),
                                 url_encode(tag.substr(colon + 1))));
  }
}

}  // namespace

Removal remove_image(DockerApi& api, const Path& root, const Item& image, TimePoint surveyed) {
  const Json described = api.inspect(image_path(image.id));
  if (described.is_null()) return {};
  if (std::optional<std::string> reason = why_it_stays(api, root, image, described, surveyed))
    return {std::move(reason)};

  // By id, no other image can be hit, but the engine refuses that while several names remain.
  std::vector<std::string> dropped;
  HttpResponse response = delete_name(api, image.id);
  for (const std::string& name : image.names) {
    if (!has_several_names(response)) break;
    if (id_of(api, name) != image.id) continue;
    response = delete_name(api, name);
    if (!response.ok()) break;
    dropped.push_back(name);
    response = delete_name(api, image.id);
  }
  // An engine also answers 200 where it has only dropped a name.
  if (response.status == DockerApi::kNotFound || (response.ok() && id_of(api, image.id).empty())) return {};
  restore_tags(api, image, response.ok() ? image.names : dropped);
  if (response.ok()) return {"the engine agreed to remove it, but still has it"};
  if (response.status == DockerApi::kConflict) return {engine_message(response)};
  throw api.refusal("to remove " + image.name(), response);
}

std::vector<Removal> remove_records(DockerApi& api, const std::vector<const Item*>& records, TimePoint surveyed) {
  const Json filters = Json::object({{"id", Json::object({{id_pattern(records), true}})},
                                     {"until", Json::object({{api.until_filter(surveyed), true}})}});
  const std::vector<std::string> deleted =
      api.json("POST", "/build/prune?all=1&filters=" + url_encode(filters.dump()), kRemovalTimeout)["CachesDeleted"]
          .strings();
  std::vector<Removal> removals(records.size());
  for (std::size_t i = 0; i < records.size(); ++i) {
    if (std::ranges::count(deleted, records[i]->id) == 0)
      removals[i].left = "a build came to use it, or it was gone already";
  }
  return removals;
}

}  // namespace headroom
