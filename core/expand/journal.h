#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/expand/plan.h"

namespace headroom {

/// The record of an expansion. It is written before anything that it names is made, and removed after all of that.
///
/// A root's data has two places: at home, which is the root or the folder aside it, and in the pool. `in_pool` says
/// which of them counts. It changes in one durable write, and only to a place whose data is whole, checked and synced.
/// Nothing but the place that does not count is ever deleted.
struct Journal {
  Path folder;  ///< Where it lies.
  ExpandPlan::Method method = ExpandPlan::Method::join;
  std::vector<Path> roots;
  std::vector<Path> disks;  ///< In the order of btrfs's devices.
  std::optional<Amount> keep;
  bool has_services = false;  ///< The engines are stopped and started for the operator, and have the boot unit.

  bool in_pool = false;
  bool is_copying_home = false;      ///< What lies aside the roots is a part of an undo, and not their originals.
  std::vector<std::string> stopped;  ///< The units that have to be started again.

  /// Nothing if there is none. Throws if it cannot be understood.
  static std::optional<Journal> read(const Path& folder);
  void write() const;
  void remove() const;
  Path file() const;
};

/// Keeps a second `expand` away for as long as it is open. Makes the folder, and throws if there is another.
Fd lock_expansion(const Path& folder);

/// Held while the roots are being changed, and taken by the boot unit, so an engine that someone starts has to wait.
Fd lock_roots(const Path& folder);

/// Makes all that was written to the filesystem of `path` durable, names too.
void sync_filesystem(const Path& path);

}  // namespace headroom
