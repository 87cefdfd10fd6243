#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "base/bytes.h"
#include "oci/digest.h"

namespace headroom {

/// Reads one blob of the cache, in whatever form it is kept, from one thread at a time. The blob stays readable through
/// its removal, deduplication and compaction.
class BlobReader {
 public:
  virtual ~BlobReader() = default;

  virtual Bytes size() const = 0;
  /// Fills `buffer` from `offset`, and returns how much there was: less only at the end of the blob. Reading in order
  /// is fastest. Damage throws a `corrupt` error, at the latest in place of the last bytes of a read from the start.
  virtual std::size_t read(std::uint64_t offset, std::span<char> buffer) = 0;
};

/// Gives `take` the whole blob, part by part. Stops and returns false if `take` does.
bool read_through(BlobReader& reader, const std::function<bool(std::string_view)>& take);

/// Hashes the whole blob. `proceed` gets the size of each part, and if it returns false there is no result.
std::optional<Digest> digest_of(BlobReader& reader, std::string_view algorithm,
                                const std::function<bool(Bytes)>& proceed);

}  // namespace headroom
