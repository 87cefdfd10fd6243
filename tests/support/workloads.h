#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "core/eviction/replay/trace.h"

namespace headroom::test {

/// Four weeks of a made-up CI host: busy on weekdays by day, and quiet otherwise. The same for the same seed.
struct TraceMaker {
  std::string name;
  Trace (*make)(std::uint64_t seed);
  std::array<Bytes, 3> disks;
};

const std::vector<TraceMaker>& workloads();

}  // namespace headroom::test
