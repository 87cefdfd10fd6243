#pragma once

#include <cstdint>

#include "base/files.h"

namespace headroom {

/// Notices engines' clients as they start, since a small pull or a cached build can begin and end between two samples.
/// It reads only the names of new processes and threads, so it can be asked many times a second.
class NewClients {
 public:
  explicit NewClients(Path proc = "/proc");

  /// Whether a client has started since the last call, and still runs.
  bool any();

 private:
  std::uint64_t newest_id() const;

  Path proc_;
  std::uint64_t newest_;
};

}  // namespace headroom
