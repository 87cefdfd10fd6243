#include "core/sources/docker_removal.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "core/sources/cache_records.h"
#include "core/usage/uses.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

constexpr int kNotFound = 404;
constexpr int kConflict = 409;

bool is_tag_name(const std::string& name) { return name.find('@') == std::string::npos; }
std::string image_path(const std::string& name) { return "/images/" + url_encode(name, "/:@"); }

/// Nothing if there is no such image.
std::optional<Json> inspect(DockerApi& api, const std::string& name) {
  const HttpResponse response = api.call("GET", image_path(name) + "/json");
  if (response.status == kNotFound) return std::nullopt;
  if (!response.ok()) throw api.refusal("to inspect " + name, response);
  return Json::parse(response.body, "the description of " + name);
}

std::optional<std::string> why_it_stays(DockerApi& api, const Item& image, const Json& described, TimePoint surveyed) {
  for (const std::string& tag : described["RepoTags"].strings()) {
    if (std::ranges::count(image.names, familiar_name(tag)) == 0) return "it was tagged " + tag + " meanwhile";
  }
  for (const DockerContainer& container : api.containers()) {
    if (container.image_id == image.id) return "container " + container.name + " came to use it";
  }
  if (reported_use(image, api.uses_since(surveyed))) return "it was used meanwhile";
  return std::nullopt;
}

/// `noprune` keeps the engine from also deleting untagged parents, which are items of their own.
HttpResponse delete_name(DockerApi& api, const std::string& name) {
  return api.call("DELETE", image_path(name) + "?noprune=1", DockerApi::kSlowTimeout);
}

void restore_tags(DockerApi& api, const Item& image, const std::vector<std::string>& tags) {
  for (const std::string& tag : tags) {
    if (!is_tag_name(tag) || inspect(api, tag)) continue;
    const std::size_t colon = tag.rfind(':');
    api.call("POST", fmt::format("{}/tag?repo={}&tag={}", image_path(image.id), url_encode(tag.substr(0, colon)),
                                 url_encode(tag.substr(colon + 1))));
  }
}

}  // namespace

Removal remove_image(DockerApi& api, const Item& image, TimePoint surveyed) {
  const std::optional<Json> described = inspect(api, image.id);
  if (!described) return {};
  if (std::optional<std::string> reason = why_it_stays(api, image, *described, surveyed)) return {std::move(reason)};

  // By id, no other image can be hit, but the engine refuses that while several names remain.
  std::vector<std::string> dropped;
  HttpResponse response = delete_name(api, image.id);
  for (const std::string& name : image.names) {
    if (response.status != kConflict || engine_message(response).find("multiple repositories") == std::string::npos)
      break;
    const std::optional<Json> named = inspect(api, name);
    if (!named || (*named)["Id"].string() != image.id) continue;
    response = delete_name(api, name);
    if (!response.ok()) break;
    dropped.push_back(name);
    response = delete_name(api, image.id);
  }
  if (response.ok() || response.status == kNotFound) return {};
  restore_tags(api, image, dropped);
  if (response.status == kConflict) return {engine_message(response)};
  throw api.refusal("to remove " + image.name(), response);
}

std::vector<Removal> remove_records(DockerApi& api, const std::vector<const Item*>& records, TimePoint surveyed) {
  // The engine takes `until` as a time since the last use, which spares whatever was used after the survey.
  const Duration idle = wall_time() - surveyed;
  const Json filters =
      Json::object({{"id", Json::object({{id_pattern(records), true}})},
                    {"until", Json::object({{fmt::format("{}ms", std::max<Duration>(idle, 1ms) / 1ms), true}})}});
  const std::vector<std::string> deleted = api.json("POST", "/build/prune?all=1&filters=" + url_encode(filters.dump()),
                                                    DockerApi::kSlowTimeout)["CachesDeleted"]
                                               .strings();
  std::vector<Removal> removals(records.size());
  for (std::size_t i = 0; i < records.size(); ++i) {
    if (std::ranges::count(deleted, records[i]->id) == 0)
      removals[i].left = "a build came to use it, or it was gone already";
  }
  return removals;
}

}  // namespace headroom
