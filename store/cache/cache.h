#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/files.h"
#include "oci/manifest.h"
#include "store/cache/blob_reader.h"
#include "store/cache/graces.h"
#include "store/cache/upload.h"

namespace headroom {

struct StoredManifest {
  Digest digest;
  std::string media_type;
  std::string content;  ///< Byte for byte as it was pushed.
};

/// Whether a manifest may name blobs and manifests that its repository lacks, as a mirrored one does.
enum class Completeness { required, partial };

/// What follows the reading of a manifest.
enum class Reading {
  pull,   ///< Its blobs may be asked for much later, so its grace starts.
  brief,  ///< The caller reads all that it needs at once.
};

/// The blobs that the registry has served whole from the cache, since the cache was made.
struct CacheHits {
  std::uint64_t blobs = 0;
  Bytes served;
  Bytes not_downloaded;     ///< The part of that which a mirror would have had to fetch.
  std::uint64_t steps = 0;  ///< The blobs that were results of build steps.
};

struct CacheStats {
  std::uint64_t tags = 0;
  std::uint64_t blobs = 0;         ///< Manifests included.
  std::uint64_t deduplicated = 0;  ///< Blobs that are kept as recipes.
  std::uint64_t pending = 0;       ///< Blobs that wait for deduplication.
  Bytes logical;                   ///< The sum of the blobs' sizes, which a plain registry would store.
  Bytes stored;                    ///< On disk, with the index and the uploads.
  std::uint64_t uploads = 0;       ///< Unfinished ones.
  std::uint64_t dead_uploads = 0;  ///< Those of them that go first when room is short.
  Bytes uploading;                 ///< The part of `stored` that they all take.
  CacheHits hits;
};

struct Collection {
  std::uint64_t blobs = 0;  ///< Removed, manifests included.
  std::uint64_t uploads = 0;
  std::uint64_t spared = 0;  ///< Blobs that only a grace or a reader keeps.
  Bytes freed;
  std::vector<std::string> warnings;

  /// Adds a later one.
  Collection& operator+=(const Collection& later);
};

/// The deduplicating blob store, as a registry sees it. docs/cache-format.md describes its files.
///
/// Any number of threads and processes may use one folder at once. The folder is made by the first write. A write is
/// durable when its call returns. A malformed repository name or tag throws a `usage` error, a full disk `disk_full`,
/// and damage `corrupt`.
class Cache {
 public:
  explicit Cache(Path folder, Graces graces = {});
  Cache(const Cache&) = delete;
  Cache& operator=(const Cache&) = delete;
  ~Cache();

  /// The blob's size, if the repository has it. Starts its grace, so that it is still there for the manifest.
  std::optional<Bytes> confirm_blob(std::string_view repository, const Digest& digest);
  /// Whether a read has met damage in the blob. Until it is pushed again, which heals it, it is then neither confirmed
  /// nor mounted.
  bool is_known_damaged(const Digest& digest);
  /// Null if the repository lacks the blob. The reader must not outlive the cache.
  std::unique_ptr<BlobReader> open_blob(std::string_view repository, const Digest& digest);
  /// Gives `repository` a blob of `from`. False if that lacks it.
  bool mount_blob(std::string_view repository, const Digest& digest, std::string_view from);
  /// False if the repository lacks it. Here and below, the space comes back with the next collection.
  bool remove_blob(std::string_view repository, const Digest& digest);

  /// An upload must not outlive the cache. Throws a `busy` error if `kMostUploads` are open.
  std::unique_ptr<Upload> begin_upload(std::string_view repository);
  /// Continues a paused upload, also after a restart. Null if it is unknown, or if another `Upload` has it now.
  std::unique_ptr<Upload> resume_upload(std::string_view repository, std::string_view id);

  /// Stores a manifest, and points `tag` at it unless that is empty. Returns the first thing that it needs and the
  /// repository lacks, in which case nothing is stored; a subject and foreign layers are not needed. Throws a `usage`
  /// error if it is no manifest, is larger than `kManifestLimit` or does not match its digest.
  std::optional<Digest> put_manifest(std::string_view repository, const StoredManifest& manifest, std::string_view tag,
                                     Completeness completeness = Completeness::required);
  /// `version` is a tag or a digest. Counts as a use of the tag.
  std::optional<StoredManifest> manifest(std::string_view repository, std::string_view version,
                                         Reading reading = Reading::pull);
  /// Also removes the tags that point at it.
  bool remove_manifest(std::string_view repository, const Digest& digest);
  bool remove_tag(std::string_view repository, std::string_view tag);

  /// Sorted.
  std::vector<std::string> repositories();
  /// Sorted. Nothing if there is no such repository.
  std::optional<std::vector<std::string>> tags(std::string_view repository);
  /// The manifests whose subject is `subject`, with their annotations, and with `artifactType` in `source`.
  std::vector<Descriptor> referrers(std::string_view repository, const Digest& subject);

  /// Deduplicates one blob that waits for it, on `threads` threads with the caller's priorities. False if none waits,
  /// if another process is at such work, or if `stop` or a collection cut it short; the blob then still waits.
  bool deduplicate_next(const std::stop_token& stop, std::size_t threads = 1);
  /// Removes what nothing leads to and no grace keeps, expires uploads and compacts packs. Pushes and pulls go on.
  Collection collect(const std::stop_token& stop = {});
  /// Looks at every file's size, so ask seldom.
  CacheStats stats();

  /// For the other files of the store.
  struct Parts;
  Parts& parts() { return *parts_; }

 private:
  std::unique_ptr<Parts> parts_;
};

}  // namespace headroom
