#pragma once

#include <string>
#include <string_view>

#include "base/files.h"
#include "oci/digest.h"

namespace headroom {

/// How many uploads may be open or paused at once.
constexpr std::size_t kMostUploads = 4096;

/// A blob on its way into the cache, used by one thread at a time. `pause`, `commit` and `cancel` each end this
/// object's use. If it is dropped before, what was appended through it is undone, so a cut-off request leaves nothing
/// behind.
class Upload {
 public:
  virtual ~Upload() = default;

  /// A UUID.
  virtual const std::string& id() const = 0;
  virtual Bytes size() const = 0;
  virtual void append(std::string_view data) = 0;

  /// Opens what has been appended, and will be, for other threads to read. It stays readable whatever happens next.
  virtual Fd open_for_reading() const = 0;

  /// Keeps what it has for `Cache::resume_upload`.
  virtual void pause() = 0;
  /// Makes the blob durable as it came, and part of the repository. False if its bytes do not have this digest; the
  /// upload is then gone.
  virtual bool commit(const Digest& digest) = 0;
  virtual void cancel() = 0;
};

}  // namespace headroom
