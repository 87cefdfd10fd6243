#include <fmt/core.h>

#include <thread>

#include "base/log.h"
#include "oci/reference.h"
#include "store/cache/importer.h"
#include "store/cache/transfer/image_parts.h"
#include "store/cache/transfer/saved_image.h"
#include "store/cache/transfer/transfer.h"

namespace headroom {
namespace {

Transfer copy_in(Importer& importer, const Location& from, const CacheName& to, const Progress& progress) {
  SavedImages saved{from, importer.scratch_folder(), progress};
  const ImageParts::Supply supply{[&](const Descriptor& manifest) { return saved.read_manifest(manifest.digest); },
                                  [&](const Digest& blob) { return saved.open_blob(blob).has_value(); }};
  const ImageParts parts = ImageParts::gather(saved.find(), supply, from.path);
  Bytes done;
  for (const Descriptor& blob : parts.blobs) {
    const std::optional<cache::File> file = saved.open_blob(blob.digest);
    if (!file || file->size() != blob.size.count) {
      throw Error{ErrorKind::corrupt,
                  fmt::format("the blob {} in {} is not of the size that its manifest gives", blob.digest.string(),
                              from.path.native()),
                  Hint{"save or export the image again"}};
    }
    importer.add_blob(*file, blob.digest, [&](double share) {
      progress("Importing", (done + blob.size.scaled(share)).real() / parts.summary.bytes.real());
    });
    done += blob.size;
  }
  for (const StoredManifest& manifest : parts.manifests) {
    importer.add_manifest(manifest, &manifest == &parts.manifests.back() ? to.version : "");
  }
  return parts.summary;
}

}  // namespace

Transfer import_image(Cache& cache, const Location& from, const CacheName& to, const Progress& progress) {
  if (!is_tag(to.version)) {
    throw Error{ErrorKind::usage, fmt::format("cannot import as {}", to.string()), Hint{"give it a tag, not a digest"}};
  }
  if (!cache::status_of(from.path)) {
    throw Error{ErrorKind::usage, fmt::format("{} does not exist", from.path.native()), Hint{"check the path"}};
  }
  std::optional<Importer> importer{std::in_place, cache, to.repository, std::thread::hardware_concurrency()};
  try {
    return copy_in(*importer, from, to, progress);
  } catch (const Error&) {
    importer.reset();
    try {
      cache.collect();  // Gives back the room of what was copied, which may be why it failed.
    } catch (const Error& second) {
      log::write(log::Level::debug, second.what());
    }
    throw;
  }
}

}  // namespace headroom
