#pragma once

#include <string>
#include <vector>

#include "base/files.h"

namespace headroom {

/// The commits before the one that is checked out in `folder`, nearest first. A shallow clone still knows the first.
std::vector<std::string> earlier_commits(const Path& folder);

/// The few of a repository's `tags` that are likely to name the build before the one that gets `own`. Of these, the
/// newest image is the best guess.
std::vector<std::string> likely_predecessors(const std::string& own, const std::vector<std::string>& tags,
                                             const std::vector<std::string>& commits);

}  // namespace headroom
