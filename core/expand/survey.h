#pragma once

#include "core/expand/expand.h"
#include "core/expand/journal.h"

namespace headroom {

/// The facts for a first expansion. Throws a usage error for a root or a disk that was named and cannot be meant.
ExpandFacts survey_host(const ExpandRequest& request);

/// The facts for the growth of a pool, which must be attached.
ExpandFacts survey_pool(const Journal& journal);

/// Why the roots' data cannot go home now, if it cannot. The pool must be attached.
std::optional<Error> find_obstacle_to_undo(const Journal& journal);

}  // namespace headroom
