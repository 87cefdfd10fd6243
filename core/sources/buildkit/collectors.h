#pragma once

#include <vector>

#include "base/json.h"
#include "core/sources/source.h"

/// The policies of BuildKit's own collector. Rules that spare kinds of record, or young ones, are left out: they take
/// nothing that a job has just used.
namespace headroom {

/// From the answer of `buildctl debug workers`.
std::vector<Collector> collectors_of_workers(const Json& workers);

/// From Docker's daemon.json, for a disk of `size`. The collector is `on_by_default` from Docker 28.2.
std::vector<Collector> collectors_of_docker(const Json& settings, Bytes size, bool on_by_default);

}  // namespace headroom
