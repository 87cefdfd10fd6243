#include "core/planner/pipelines/merge.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/parallel.h"
#include "base/text.h"

namespace headroom {
namespace {

constexpr std::size_t kThreads = 4;
constexpr int kDeepest = 4;
constexpr std::size_t kMostManifests = 1000;
constexpr int kCopyAttempts = 3;

struct Entry {
  Descriptor descriptor;
  Reference source;
  std::string text;
  Manifest manifest;
  Annotations index_annotations;  ///< Those of the source, if that is an index.
};

std::optional<Digest> as_digest(const std::string& text) {
  return Digest::parse(text.find(':') == std::string::npos ? "sha256:" + text : text);
}

/// Of one build's metadata; nothing if it pushed no image.
std::optional<Reference> pushed_by(const Json& metadata, const Reference& repository) {
  const std::optional<Digest> digest =
      metadata.is_object() ? Digest::parse(metadata["containerimage.digest"].string()) : std::nullopt;
  if (!digest) return std::nullopt;
  const std::string names = metadata["image.name"].string();
  std::optional<Reference> chosen;
  for (const std::string_view text : split(names, ',')) {
    const std::optional<Reference> name = Reference::try_parse(text);
    if (name && (!chosen || name->name() == repository.name())) chosen = name;
  }
  return chosen.value_or(repository).at(*digest);
}

std::vector<Reference> read_source_file(const Path& file, const Reference& repository) {
  const std::string text{trim(normalize_text(read_file(file).value_or("")))};
  if (const std::optional<Digest> digest = as_digest(text.empty() ? file.filename().native() : text))
    return {repository.at(*digest)};
  std::vector<Reference> found;
  try {
    const Json metadata = Json::parse(text, "it");
    if (const std::optional<Reference> one = pushed_by(metadata, repository)) return {*one};
    for (const auto& [target, of_target] : metadata.members()) {
      if (const std::optional<Reference> one = pushed_by(of_target, repository)) found.push_back(*one);
    }
  } catch (const Error& error) {
    throw Error{ErrorKind::usage, error.what(), Hint{"name a file that buildx wrote with --metadata-file"}}.within(
        file.native());
  }
  // A bake run lists all its targets, of which only some belong under this name.
  const auto elsewhere = [&](const Reference& source) { return source.name() != repository.name(); };
  if (!std::ranges::all_of(found, elsewhere)) std::erase_if(found, elsewhere);
  if (!found.empty()) return found;
  throw Error{ErrorKind::usage, fmt::format("{} names no image", file.native()),
              Hint{"check that the build which wrote it pushed one"}};
}

/// The manifests under `source`, without the indexes.
void flatten(const Reference& source, const std::optional<Descriptor>& listed, int depth, RegistryClient& client,
             std::vector<Entry>& entries, std::size_t& listed_so_far) {
  const std::optional<std::string> text = client.manifest(source);
  if (!text)
    throw Error{ErrorKind::failed, fmt::format("{} does not exist", source.string()),
                Hint{"no tag was moved; push it again"}};
  const Manifest manifest = Manifest::parse(*text, source.string());
  if (manifest.is_index()) {
    if (depth == kDeepest || manifest.cache_config()) {
      throw Error{ErrorKind::failed, fmt::format("{} is no image", source.string()),
                  Hint{"no tag was moved; leave it out"}};
    }
    if ((listed_so_far += manifest.manifests.size()) > kMostManifests) {
      throw Error{ErrorKind::failed,
                  fmt::format("{} leads to more than the limit of {} manifests", source.string(), kMostManifests),
                  Hint{"no tag was moved; leave it out"}};
    }
    for (const Descriptor& child : manifest.manifests)
      flatten(source.at(child.digest), child, depth + 1, client, entries, listed_so_far);
    if (depth > 0) return;
    for (Entry& entry : entries) entry.index_annotations = manifest.annotations;
    return;
  }
  Descriptor descriptor = listed.value_or(Descriptor::of(manifest.media_type, *text));
  if (!descriptor.is_attestation() && !descriptor.platform) {
    const Json config = Json::parse(client.blob(source, *manifest.config), "the config of " + source.string());
    Json::Members platform;
    for (const char* key : {"architecture", "os", "os.version", "variant"}) {
      if (!config[key].is_null()) platform.emplace_back(key, config[key]);
    }
    descriptor = Descriptor::parse(descriptor.to_json().with("platform", Json::object(platform)), source.string());
  }
  entries.push_back({std::move(descriptor), source, *text, manifest});
}

std::vector<Entry> gather(const MergeRequest& request, RegistryClient& client) {
  std::vector<std::vector<Entry>> by_source(request.sources.size());
  parallel_for(by_source.size(), kThreads, [&](std::size_t i) {
    std::size_t listed = 0;
    flatten(request.sources[i], {}, 0, client, by_source[i], listed);
  });
  std::vector<Entry> entries;
  std::set<Digest> seen;
  for (std::vector<Entry>& of_source : by_source) {
    for (Entry& entry : of_source) {
      if (seen.insert(entry.descriptor.digest).second) entries.push_back(std::move(entry));
    }
  }
  std::ranges::stable_sort(entries, {}, [&](const Entry& entry) {
    return std::ranges::find(request.platforms, entry.descriptor.platform.value_or(Platform{})) -
           request.platforms.begin();
  });
  return entries;
}

/// What the index of every source says alike, as the parts of a build with `--annotation index:…` do.
Json::Members common_annotations(const std::vector<Entry>& entries) {
  Json::Members common;
  for (const auto& annotation : entries.front().index_annotations) {
    const auto agrees = [&](const Entry& entry) { return std::ranges::count(entry.index_annotations, annotation) > 0; };
    if (std::ranges::all_of(entries, agrees)) common.emplace_back(annotation);
  }
  return common;
}

void check_platforms(const std::vector<Entry>& entries, const std::vector<Platform>& wanted) {
  std::map<Platform, std::vector<std::string>> images;
  for (const Entry& entry : entries) {
    if (!entry.descriptor.is_attestation()) images[*entry.descriptor.platform].push_back(entry.source.string());
  }
  std::vector<std::string> faults;
  for (const Platform& platform : wanted) {
    if (!images.contains(platform)) faults.push_back(fmt::format("{} is missing", to_string(platform)));
  }
  for (const auto& [platform, sources] : images) {
    if (sources.size() > 1)
      faults.push_back(fmt::format("{} is doubled, in {}", to_string(platform), join(sources, " and ")));
    if (std::ranges::count(wanted, platform) == 0) {
      faults.push_back(
          fmt::format("{} is for {}, which --platform does not list", sources.front(), to_string(platform)));
    }
  }
  if (faults.empty()) return;
  throw Error{ErrorKind::failed, "no tag was moved: " + join(faults, "; "),
              Hint{"give exactly one image for each platform"}};
}

void copy_blob(const Entry& entry, const Descriptor& blob, const Reference& repository, RegistryClient& client) {
  for (int attempt = 1;; ++attempt) {
    try {
      return client.copy_blob(entry.source, repository, blob);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::unreachable || attempt == kCopyAttempts) throw;
    }
  }
}

void copy_into(const Reference& repository, const std::vector<Entry>& entries, RegistryClient& client) {
  std::vector<std::pair<const Entry*, Descriptor>> blobs;
  std::set<Digest> seen;
  for (const Entry& entry : entries) {
    if (entry.source.name() == repository.name()) continue;
    for (Descriptor& blob : entry.manifest.references()) {
      if (blob.urls.empty() && seen.insert(blob.digest).second) blobs.emplace_back(&entry, std::move(blob));
    }
  }
  parallel_for(blobs.size(), kThreads,
               [&](std::size_t i) { copy_blob(*blobs[i].first, blobs[i].second, repository, client); });
  for (const Entry& entry : entries) {
    if (entry.source.name() == repository.name()) continue;
    client.put_manifest(repository.at(entry.descriptor.digest), entry.manifest.media_type, entry.text);
  }
}

}  // namespace

std::vector<Reference> read_merge_source(const std::string& text, const Reference& repository) {
  std::error_code ignored;
  if (is_regular_file(Path{text}, ignored)) return read_source_file(text, repository);
  if (is_directory(Path{text}, ignored)) {
    const std::set<Path> files{std::filesystem::recursive_directory_iterator{text}, {}};
    std::vector<Reference> sources;
    for (const Path& file : files) {
      if (is_regular_file(file, ignored))
        std::ranges::copy(read_source_file(file, repository), std::back_inserter(sources));
    }
    return sources;
  }
  if (const std::optional<Digest> digest = as_digest(text)) return {repository.at(*digest)};
  const std::optional<Reference> name = Reference::try_parse(text);
  if (name && (name->digest || !name->tag.empty()) && !text.starts_with("sha256:")) return {*name};
  throw Error{ErrorKind::usage,
              fmt::format("\"{}\" is no file, no digest, and no image name with a tag or digest", text),
              Hint{"no tag was moved; check that each platform's job has handed over its result"}};
}

Merged merge(const MergeRequest& request, RegistryClient& client) {
  const std::vector<Entry> entries = gather(request, client);
  check_platforms(entries, request.platforms);
  std::vector<Descriptor> manifests;
  manifests.reserve(entries.size());
  for (const Entry& entry : entries) manifests.push_back(entry.descriptor);
  const bool all_docker = std::ranges::all_of(manifests, [](const Descriptor& manifest) {
    return manifest.media_type == media_type::kDockerManifest && manifest.annotations.empty();
  });
  const Json::Members annotations = common_annotations(entries);
  std::string_view type = all_docker && annotations.empty() ? media_type::kDockerList : media_type::kOciIndex;
  const Json listed = Json::array(manifests, [](const Descriptor& manifest) { return manifest.to_json(); });
  Json::Members members{{"schemaVersion", 2}, {"mediaType", type}, {"manifests", listed}};
  if (!annotations.empty()) members.emplace_back("annotations", Json::object(annotations));
  std::string index = Json::object(members).pretty();
  if (request.keeps_lone_image && entries.size() == 1 && annotations.empty()) {
    type = entries.front().manifest.media_type;
    index = entries.front().text;
  }
  Merged merged{Descriptor::of(type, index), std::move(manifests)};
  if (request.dry_run) return merged;

  std::set<std::string> filled;
  for (const Reference& tag : request.tags) {
    if (!filled.insert(tag.name()).second) continue;
    copy_into(tag, entries, client);
    client.put_manifest(tag.at(merged.index.digest), type, index);
  }
  for (const Reference& tag : request.tags) client.put_manifest(tag, type, index);
  return merged;
}

}  // namespace headroom
