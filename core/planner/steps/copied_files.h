#pragma once

#include <optional>

#include "core/planner/steps/build_graph.h"

namespace headroom {

/// The file or folder of a build context that a step sees at `path`, through one of its mounts or an earlier COPY. It
/// never leads out of the context.
std::optional<Path> find_copied_file(const BuildGraph& graph, std::size_t step, const Path& path);

/// Those of `files` that end up in `folder`, which lies below their destination.
LocalFiles copied_into(const LocalFiles& files, const Path& folder);

}  // namespace headroom
