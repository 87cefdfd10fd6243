#pragma once

#include <optional>

#include "base/files.h"

namespace headroom {

/// /var/lib/headroom for root, and the XDG state folder for others.
Path default_state_folder();

/// The right to write a state folder, which one process has at a time. The lock is on the folder itself, so taking it
/// needs no free space, and it ends with its process.
class StateLock {
 public:
  /// Makes the folder if need be. Nothing if another process has the lock. Where a full or read-only disk does not
  /// let the folder be made, there is nothing to guard and the lock is granted.
  static std::optional<StateLock> try_take(const Path& folder);

 private:
  explicit StateLock(Fd folder) : folder_{std::move(folder)} {}
  Fd folder_;
};

}  // namespace headroom
