#pragma once

#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "oci/digest.h"
#include "store/cache/blob_reader.h"
#include "store/cache/cache_folder.h"
#include "store/cache/pieces.h"

namespace headroom::cache {

/// How a blob is kept. It moves down this list, so a search in this order needs no lock. A push may put a new copy in
/// front of an old one, which stays until that copy is settled.
enum class Form {
  pending,  ///< As it came, until deduplication has tried it.
  whole,    ///< As it came, for good.
  recipe,
};

inline constexpr std::array kForms{Form::pending, Form::whole, Form::recipe};

/// Below this, a recipe and a pack would take more room than could ever be shared.
constexpr Bytes kLeastToDeduplicate = kib(32);

/// What is asked of every manifest in a repository, and so is remembered.
struct Outline {
  std::vector<Digest> references;
  std::optional<Digest> subject;
  bool is_build_cache = false;
};

struct BlobFile {
  Form form = Form::pending;
  Bytes length;
  Bytes on_disk;
  TimePoint written;
};

/// The blobs' bytes by digest, whichever repositories hold them.
class Blobs {
 public:
  Blobs(const CacheFolder& root, Pieces& pieces) : root_{root}, pieces_{pieces} {}

  Path folder(Form form) const;
  Path path(Form form, const Digest& digest) const { return folder(form) / digest.string(); }
  /// Of a blob that is there in two forms, the first.
  std::map<Digest, Form> all() const;
  /// The same, with their sizes.
  std::map<Digest, BlobFile> files() const;
  std::optional<Form> form(const Digest& digest) const;
  std::optional<Bytes> size(const Digest& digest) const;
  /// For sums: zero if the blob is absent or its size cannot be read.
  Bytes size_if_sound(const Digest& digest) const;
  /// Null if it is absent.
  std::unique_ptr<BlobReader> open(const Digest& digest) const;

  /// Reads all of it. False if it is absent or damaged.
  bool reads_back(const Digest& digest) const;
  /// Whether this process has met damage in it since it was last taken in.
  bool is_known_damaged(const Digest& digest) const;

  /// Takes in a synced file that has this digest, durably. From now on that is what is read, since a copy that is
  /// there already may be damaged. A new blob starts as `first`. Needs one of the locks.
  void adopt(const File& file, const Digest& digest, Form first) const;

  /// A manifest's text. Throws a `corrupt` error if it is absent or damaged.
  std::string read_manifest(const Digest& digest) const;
  /// The same, parsed and remembered.
  std::shared_ptr<const Outline> outline(const Digest& digest) const;
  void forget_outlines() const;

 private:
  class WatchedReader;

  std::unique_ptr<BlobReader> open_unwatched(const Digest& digest) const;
  /// Runs `read`, and remembers the blob if that meets damage.
  template <typename Read>
  auto watching(const Digest& digest, Read read) const;

  const CacheFolder& root_;
  Pieces& pieces_;
  mutable std::mutex mutex_;
  mutable std::map<Digest, std::shared_ptr<const Outline>> outlines_;
  mutable std::size_t outlined_ = 0;  ///< The manifests and references in `outlines_`.
  mutable std::set<Digest> damaged_;
};

}  // namespace headroom::cache
