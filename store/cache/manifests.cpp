#include "store/cache/manifests.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/folder.h"
#include "base/text.h"

namespace headroom::cache {
namespace {

constexpr std::size_t kLongestMediaType = 255;

Manifest checked(const StoredManifest& manifest) {
  const std::string name = "the manifest " + manifest.digest.string();
  const auto refusal = [&](std::string_view cause) {
    return Error{ErrorKind::usage, fmt::format("{} {}", name, cause)};
  };
  if (manifest.content.size() > kManifestLimit.count) throw refusal("is larger than " + to_string(kManifestLimit));
  if (!manifest.digest.matches(manifest.content)) throw refusal("does not match its digest");
  if (manifest.media_type.size() > kLongestMediaType || printable(manifest.media_type) != manifest.media_type) {
    throw refusal("has a malformed media type");
  }
  try {
    return Manifest::parse(manifest.content, name);
  } catch (const Error& error) {
    throw Error{ErrorKind::usage, error.what()};
  }
}

std::optional<Digest> first_missing(Cache::Parts& parts, const Repository& repository, const Manifest& manifest) {
  for (const Descriptor& reference : manifest.references()) {
    const bool linked = repository.has(Link::manifest, reference.digest) ||
                        (!reference.is_manifest() && repository.has(Link::blob, reference.digest));
    if (!reference.is_foreign() && !(linked && parts.blobs.form(reference.digest))) return reference.digest;
  }
  return std::nullopt;
}

/// Null for a manifest that is damaged, which must not spoil questions about others.
std::shared_ptr<const Outline> outline_if_sound(Cache::Parts& parts, const Digest& digest) {
  return unless_damaged([&] { return parts.blobs.outline(digest); });
}

bool is_in_an_index(Cache::Parts& parts, const Repository& repository, const Digest& digest) {
  return std::ranges::any_of(repository.links(Link::manifest), [&](const Digest& other) {
    const std::shared_ptr<const Outline> outline = outline_if_sound(parts, other);
    return outline && std::ranges::count(outline->references, digest) > 0;
  });
}

void store(Cache::Parts& parts, const Repository& repository, const Digest& digest, std::string_view content,
           const std::string& media_type, Origin origin) {
  StagedFile staged{parts.root.staging()};
  staged.file().append(content);
  staged.file().sync();
  parts.blobs.adopt(staged.file(), digest, Form::whole);
  const Path link = repository.link_path(Link::manifest, digest);
  const std::optional<struct stat> before = status_of(link);
  parts.root.write(link, media_type + '\n');
  if (origin == Origin::import) set_modified(link, before ? modified_at(*before) : kNoGrace);
}

}  // namespace

std::optional<Digest> put_manifest(Cache::Parts& parts, const Repository& repository, const StoredManifest& manifest,
                                   std::string_view tag, Origin origin) {
  const Digest& digest = manifest.digest;
  const Manifest parsed = checked(manifest);
  std::optional<Path> tag_file;
  if (!tag.empty()) tag_file = repository.tag_path(tag);
  parts.root.make();
  if (!repository.has(Link::manifest, digest)) require_room(parts.root.path(), {manifest.content.size()});

  const File lock = parts.root.lock_names(LockMode::shared);
  if (origin == Origin::push) {
    if (std::optional<Digest> missing = first_missing(parts, repository, parsed)) return missing;
  }
  store(parts, repository, digest, manifest.content,
        manifest.media_type.empty() ? parsed.media_type : manifest.media_type, origin);

  const bool refers = parsed.subject && repository.has(Link::manifest, parsed.subject->digest);
  if (!tag_file && !refers) {
    if (origin == Origin::push) repository.add(Link::untagged, digest, wall_time());
    if (origin == Origin::mirror && !is_in_an_index(parts, repository, digest)) {
      tag_file = repository.tag_path(digest.string());
    }
  }
  if (tag_file) {
    parts.root.write(*tag_file, digest.string() + '\n');
    repository.remove(Link::untagged, digest);
  }
  for (const Descriptor& child : parsed.manifests) repository.remove(Link::untagged, child.digest);
  return std::nullopt;
}

std::optional<StoredManifest> find_manifest(Cache::Parts& parts, const Repository& repository, const Digest& digest) {
  const std::optional<std::string> media_type = read_file(repository.link_path(Link::manifest, digest), kib(4));
  if (!media_type) return std::nullopt;
  return StoredManifest{digest, printable(trim(*media_type)), parts.blobs.read_manifest(digest)};
}

bool remove_manifest(const Repository& repository, const Digest& digest) {
  for (const std::string& tag : repository.tags()) {
    if (read_file(repository.tag_path(tag), kib(4)) == digest.string() + '\n') repository.remove_tag(tag);
  }
  repository.remove(Link::untagged, digest);
  return repository.remove(Link::manifest, digest);
}

std::vector<Descriptor> find_referrers(Cache::Parts& parts, const Repository& repository, const Digest& subject) {
  std::vector<Descriptor> referrers;
  for (const Digest& digest : repository.links(Link::manifest)) {
    const std::shared_ptr<const Outline> outline = outline_if_sound(parts, digest);
    if (!outline || outline->subject != subject) continue;
    const std::optional<StoredManifest> stored = find_manifest(parts, repository, digest);
    if (!stored) continue;
    const Manifest manifest = Manifest::parse(stored->content, digest.string());
    const std::string type =
        manifest.artifact_type.empty() && manifest.config ? manifest.config->media_type : manifest.artifact_type;
    referrers.push_back({.media_type = stored->media_type,
                         .digest = digest,
                         .size = {stored->content.size()},
                         .annotations = manifest.annotations,
                         .source = type.empty() ? Json() : Json::object({{"artifactType", type}})});
  }
  return referrers;
}

}  // namespace headroom::cache
