#pragma once

#include <map>
#include <set>

#include "base/clock.h"
#include "base/files.h"

namespace headroom {

/// Foresees what pulls will write, from their manifests, which an engine stores before it fetches the first layer.
class Pulls {
 public:
  /// Adds the pulls whose manifests have come into `folder`. Cheap while that has not changed.
  void look_into(const Path& folder, Duration now);
  /// Call it at each look, with what the engines have written since the last.
  void count(Bytes written, Duration now);

  /// An estimate.
  Bytes owed() const { return owed_; }

 private:
  struct Known {
    TimePoint changed;
    std::set<std::size_t> names;  ///< Hashed.
  };

  std::map<Path, Known> folders_;
  Bytes owed_;
  Duration active_{};
};

}  // namespace headroom
