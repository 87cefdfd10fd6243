#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "oci/reference.h"
#include "store/cache/transfer/image_parts.h"
#include "store/cache/transfer/image_sink.h"
#include "store/cache/transfer/transfer.h"

namespace headroom {
namespace {

Descriptor descriptor_of(const StoredManifest& manifest) {
  return {.media_type = manifest.media_type, .digest = manifest.digest, .size = {manifest.content.size()}};
}

/// `docker load` takes one platform: the only one, or this machine's.
StoredManifest single_image(Cache& cache, const CacheName& name, StoredManifest stored) {
  for (Manifest manifest; (manifest = Manifest::parse(stored.content, name.string())).is_index();) {
    std::vector<Descriptor>& images = manifest.manifests;
    std::erase_if(images, [](const Descriptor& entry) { return !entry.is_manifest() || entry.is_attestation(); });
    const auto chosen =
        images.size() == 1 ? images.begin() : std::ranges::find(images, Platform::native(), &Descriptor::platform);
    std::optional<StoredManifest> image =
        chosen == images.end() ? std::nullopt
                               : cache.manifest(name.repository, chosen->digest.string(), Reading::brief);
    if (!image) {
      throw Error{ErrorKind::usage, fmt::format("{} has no image for this machine's platform", name.string()),
                  Hint{"export it as oci-archive:FILE, which holds any index"}};
    }
    stored = std::move(*image);
  }
  return stored;
}

std::string docker_list(const StoredManifest& image, const Reference& name) {
  const Manifest manifest = Manifest::parse(image.content, name.string());
  const auto path = [](const Descriptor& blob) { return blob.digest.blob_path(); };
  return Json::array({Json::object({{"Config", path(manifest.config.value())},
                                    {"RepoTags", std::vector{name.familiar()}},
                                    {"Layers", Json::array(manifest.layers, path)}})})
      .dump();
}

/// What `docker load` is to call the image.
Reference docker_name(const CacheName& from, const Location& to) {
  const Reference name = Reference::parse(to.image.empty() ? from.string() : to.image);
  return name.at(name.tag.empty() ? "latest" : name.tag);
}

void copy_out(Cache& cache, const CacheName& from, const ImageParts& parts, ImageSink& sink, const Progress& progress) {
  Bytes done;
  for (const Descriptor& blob : parts.blobs) {
    const std::unique_ptr<BlobReader> reader = cache.open_blob(from.repository, blob.digest);
    if (!reader) throw Error{ErrorKind::failed, fmt::format("{} was removed during its export", from.string())};
    sink.add_blob(blob.digest, reader->size(), [&, written = done](const ImageSink::Write& write) mutable {
      read_through(*reader, [&](std::string_view bytes) {
        write(bytes);
        progress("Exporting", (written += Bytes{bytes.size()}).real() / parts.summary.bytes.real());
        return true;
      });
    });
    done += blob.size;
  }
  for (const StoredManifest& manifest : parts.manifests) {
    sink.add_blob(manifest.digest, {manifest.content.size()},
                  [&](const ImageSink::Write& write) { write(manifest.content); });
  }
}

}  // namespace

Transfer export_image(Cache& cache, const CacheName& from, const Location& to, const Progress& progress) {
  std::optional<StoredManifest> root = cache.manifest(from.repository, from.version, Reading::brief);
  if (!root) {
    throw Error{ErrorKind::failed, fmt::format("the cache has no {}", from.string()), Hint{"see headroom cache ls"}};
  }
  Annotations names{{std::string{kTagAnnotation}, to.image.empty() ? "latest" : to.image}};
  std::string list;
  if (to.kind == Location::Kind::docker_archive) {
    const Reference name = docker_name(from, to);
    root = single_image(cache, from, std::move(*root));
    names = {{std::string{kTagAnnotation}, name.tag}, {std::string{kImageNameAnnotation}, name.string()}};
    list = docker_list(*root, name);
  }
  Descriptor entry = descriptor_of(*root);
  entry.annotations = std::move(names);

  const auto text_of = [&](const Descriptor& manifest) -> std::optional<std::string> {
    std::optional<StoredManifest> stored = cache.manifest(from.repository, manifest.digest.string(), Reading::brief);
    return stored ? std::optional{std::move(stored->content)} : std::nullopt;
  };
  const auto has_blob = [&](const Digest& blob) { return cache.open_blob(from.repository, blob) != nullptr; };
  const ImageParts parts = ImageParts::gather(entry, {text_of, has_blob}, from.string() + " in the cache");

  const std::unique_ptr<ImageSink> sink = ImageSink::open(to);
  copy_out(cache, from, parts, *sink, progress);
  sink->finish(entry, list);
  return parts.summary;
}

}  // namespace headroom
