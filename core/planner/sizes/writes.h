#pragma once

#include <string>
#include <vector>

#include "base/files.h"
#include "core/planner/sizes/estimate.h"

namespace headroom {

/// Files that a step leaves at or below one path.
struct FilesLeft {
  Path place;
  Estimate unpacked;
  Estimate compressed;
};

/// What some commands of a step are worked out to write.
struct StepWrites {
  std::vector<FilesLeft> added;
  FilesLeft rewritten;  ///< Files from the layers below, which it copies into its own.
  Estimate passing;     ///< Gone again when the step ends.
  Estimate in_cache_mounts;
  std::vector<std::string> origins;  ///< For people.
  std::vector<std::string> warnings;
  std::string derived_from;  ///< The place of the step whose guessed size these rest on.

  StepWrites& operator+=(const StepWrites& more) {
    added.insert(added.end(), more.added.begin(), more.added.end());
    rewritten.unpacked += more.rewritten.unpacked;
    rewritten.compressed += more.rewritten.compressed;
    passing = larger_of(passing, more.passing);
    in_cache_mounts += more.in_cache_mounts;
    origins.insert(origins.end(), more.origins.begin(), more.origins.end());
    warnings.insert(warnings.end(), more.warnings.begin(), more.warnings.end());
    if (derived_from.empty()) derived_from = more.derived_from;
    return *this;
  }

  FilesLeft total() const {
    FilesLeft sum = rewritten;
    for (const FilesLeft& each : added) {
      sum.unpacked += each.unpacked;
      sum.compressed += each.compressed;
    }
    return sum;
  }
};

}  // namespace headroom
