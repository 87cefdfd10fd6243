#pragma once

#include <fcntl.h>

#include <algorithm>
#include <vector>

#include "base/clock.h"
#include "tests/support/lab.h"

namespace headroom::test {

/// The wall time of a program that must succeed.
inline double seconds_of(const Invocation& invocation) {
  const Stopwatch clock;
  output_of(invocation);
  return to_seconds(clock.elapsed());
}

inline void drop_caches() {
  ::sync();
  write_all(Fd{::open("/proc/sys/vm/drop_caches", O_WRONLY | O_CLOEXEC)}, "drop_caches", "3");
}

inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

}  // namespace headroom::test
