#include "oci/manifest.h"

#include <fmt/core.h>

#include "base/error.h"

namespace headroom {
namespace {

constexpr std::size_t kMostValues = 250'000;
constexpr std::size_t kMostMembers = 1000;

Error broken(std::string_view name, std::string_view cause) {
  return Error{ErrorKind::corrupt, fmt::format("{} {}", name, cause), Hint{"push or export the image again"}};
}

/// A value takes up to 50 times its text in memory, and an object's time grows with the square of its members. So a
/// document from a registry or a job is counted before it is parsed.
Json parse_bounded(std::string_view text, std::string_view name) {
  std::size_t values = 0;
  std::vector<std::size_t> members{0};  // Of each object that is open.
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') in_string = !in_string;
    if (in_string && c == '\\') ++i;
    if (in_string) continue;
    if (c == '{') members.push_back(0);
    if (c == '}' && members.size() > 1) members.pop_back();
    if (c == ':' && ++members.back() > kMostMembers) {
      throw broken(name, fmt::format("has an object with more than the limit of {} members", kMostMembers));
    }
    if ((c == ',' || c == '[' || c == '{') && ++values > kMostValues) {
      throw broken(name, fmt::format("has more than the limit of {} values", kMostValues));
    }
  }
  return Json::parse(text, name);
}

Digest digest_in(const Json& json, std::string_view name) {
  const std::string text = json.string();
  if (std::optional<Digest> digest = Digest::parse(text)) return std::move(*digest);
  throw broken(name, fmt::format("has \"{}\" where a digest belongs", text.substr(0, 80)));
}

Platform platform_in(const Json& json) {
  return Platform::of(json["os"].string(), json["architecture"].string(), json["variant"].string());
}

Annotations annotations_in(const Json& json) {
  Annotations annotations;
  for (const auto& [key, value] : json["annotations"].members()) annotations[key] = value.string();
  return annotations;
}

std::vector<Descriptor> descriptors_in(const Json& list, std::string_view name) {
  std::vector<Descriptor> descriptors;
  for (const Json& element : list.elements()) descriptors.push_back(Descriptor::parse(element, name));
  return descriptors;
}

}  // namespace

Descriptor Descriptor::parse(const Json& json, std::string_view name) {
  Descriptor descriptor{.media_type = json["mediaType"].string(),
                        .digest = digest_in(json["digest"], name),
                        .size = json["size"].bytes(),
                        .annotations = annotations_in(json),
                        .urls = json["urls"].strings(),
                        .source = json};
  if (!json["platform"].is_null()) descriptor.platform = platform_in(json["platform"]);
  return descriptor;
}

Descriptor Descriptor::of(std::string_view media_type, std::string_view content) {
  return {.media_type = std::string{media_type}, .digest = Digest::of(content), .size = {content.size()}};
}

bool Descriptor::is_manifest() const {
  return media_type == media_type::kOciIndex || media_type == media_type::kOciManifest ||
         media_type.starts_with("application/vnd.docker.distribution.manifest.");
}

bool Descriptor::is_attestation() const {
  return annotation("vnd.docker.reference.type") == "attestation-manifest" || (platform && platform->os == "unknown");
}

bool Descriptor::is_foreign() const {
  return !urls.empty() || media_type.find(".nondistributable.") != std::string::npos ||
         media_type.find(".foreign.") != std::string::npos;
}

std::string Descriptor::annotation(std::string_view key) const {
  const auto found = annotations.find(key);
  return found == annotations.end() ? "" : found->second;
}

Json Descriptor::to_json() const {
  Json json = (source.is_object() ? source : Json::object({}))
                  .with("mediaType", media_type)
                  .with("digest", digest.string())
                  .with("size", size);
  if (platform && (source["platform"].is_null() || platform_in(source["platform"]) != *platform)) {
    Json::Members members{{"architecture", platform->architecture}, {"os", platform->os}};
    if (!platform->variant.empty()) members.emplace_back("variant", platform->variant);
    json = json.with("platform", Json::object(members));
  }
  if (!annotations.empty() || !source["annotations"].is_null()) {
    json = json.with("annotations", Json::object({annotations.begin(), annotations.end()}));
  }
  return urls.empty() ? json : json.with("urls", urls);
}

Manifest Manifest::parse(std::string_view text, std::string_view name) {
  const Json json = parse_bounded(text, name);
  if (json["schemaVersion"].integer() == 1) throw broken(name, "is in Docker's retired schema 1");
  Manifest manifest{.media_type = json["mediaType"].string(),
                    .artifact_type = json["artifactType"].string(),
                    .manifests = descriptors_in(json["manifests"], name),
                    .layers = descriptors_in(json["layers"], name),
                    .annotations = annotations_in(json)};
  if (!json["config"].is_null()) manifest.config = Descriptor::parse(json["config"], name);
  if (!json["subject"].is_null()) manifest.subject = Descriptor::parse(json["subject"], name);
  if (manifest.media_type.empty()) {
    manifest.media_type = manifest.config ? media_type::kOciManifest : media_type::kOciIndex;
  }
  const bool says_index =
      manifest.media_type == media_type::kOciIndex || manifest.media_type == media_type::kDockerList;
  const bool sound = says_index ? !manifest.config && manifest.layers.empty() &&
                                      (json["manifests"].is_array() || json["schemaVersion"].integer() == 2)
                                : manifest.config && manifest.manifests.empty();
  if (!sound) throw broken(name, "is neither an index nor a manifest with a config");
  return manifest;
}

std::optional<Descriptor> Manifest::cache_config() const {
  for (const Descriptor& descriptor : references()) {
    if (descriptor.media_type == media_type::kCacheConfig) return descriptor;
  }
  return std::nullopt;
}

std::vector<Descriptor> Manifest::references() const {
  std::vector<Descriptor> all = manifests;
  if (config) all.push_back(*config);
  all.insert(all.end(), layers.begin(), layers.end());
  return all;
}

ImageConfig ImageConfig::parse(std::string_view text, std::string_view name) {
  const Json json = parse_bounded(text, name);
  ImageConfig config{.platform = platform_in(json),
                     .environment = json["config"]["Env"].strings(),
                     .on_build = json["config"]["OnBuild"].strings(),
                     .working_folder = json["config"]["WorkingDir"].string(),
                     .created = json["created"].is_string() ? json["created"].string() : ""};
  for (const Json& id : json["rootfs"]["diff_ids"].elements()) config.diff_ids.push_back(digest_in(id, name));
  for (const Json& step : json["history"].elements()) {
    config.history.push_back({step["created_by"].string(), !step["empty_layer"].boolean()});
  }
  return config;
}

}  // namespace headroom
