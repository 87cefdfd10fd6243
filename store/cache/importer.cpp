#include "store/cache/importer.h"

#include <fmt/core.h>

#include "store/cache/deduplicate.h"
#include "store/cache/manifests.h"

namespace headroom {

using namespace cache;

Importer::Importer(Cache& cache, std::string_view repository, std::size_t threads)
    : parts_{cache.parts()}, repository_{parts_.root, repository}, threads_{threads}, lock_{[&] {
        parts_.root.make();
        parts_.root.mend();
        return parts_.root.lock_packs();
      }()} {}

Path Importer::scratch_folder() const { return parts_.root.staging(); }

void Importer::add_blob(const File& file, const Digest& digest, const std::function<void(double)>& progress) {
  const Pace pace{threads_, [&](double share) {
                    progress(share);
                    return true;
                  }};
  const std::optional<Form> form = parts_.blobs.form(digest);
  if (form && !parts_.blobs.reads_back(digest)) copy(file, digest);
  if (!form &&
      (file.size() < kLeastToDeduplicate.count || deduplicate(parts_, file, digest, pace) != Outcome::deduplicated)) {
    copy(file, digest);
  }
  if (parts_.blobs.form(digest) == Form::pending) settle(parts_, digest, pace);
  const File lock = parts_.root.lock_names(LockMode::shared);
  repository_.add(Link::blob, digest, kNoGrace);
}

void Importer::copy(const File& file, const Digest& digest) {
  StagedFile staged{parts_.root.staging()};
  Hasher hasher{digest.algorithm()};
  file.read_through([&](std::string_view bytes) {
    require_room(parts_.root.path());
    hasher.add(bytes);
    staged.file().append(bytes);
  });
  if (hasher.finish() != digest) {
    throw Error{ErrorKind::corrupt, fmt::format("the bytes of the blob {} do not match its digest", digest.string()),
                Hint{"save or export the image again"}};
  }
  staged.file().sync();
  parts_.blobs.adopt(staged.file(), digest, Form::whole);
}

void Importer::add_manifest(const StoredManifest& manifest, std::string_view tag) {
  put_manifest(parts_, repository_, manifest, tag, Origin::import);
}

}  // namespace headroom
