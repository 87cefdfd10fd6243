#pragma once

#include <map>

#include "base/text.h"
#include "tests/support/lab.h"

namespace headroom::test {

struct Downloads {
  Bytes all;
  Bytes again;  ///< Of blobs that had been sent before.
};

/// The blobs that the registry has sent, from the sizes in its access log.
inline Downloads downloads_from(const LabRegistry& registry) {
  Downloads sum;
  std::map<std::string_view, int> times;
  const std::string log = read_file(registry.folder() / "registry.log").value_or("");
  for (const std::string_view line : split(log, '\n')) {
    const std::vector<std::string_view> fields = split(line, ' ');
    if (fields.size() <= 9 || fields[5] != "\"GET" || fields[6].find("/blobs/") == std::string_view::npos) continue;
    const Bytes size{parse_unsigned(fields[9]).value_or(0)};
    sum.all += size;
    if (times[fields[6].substr(fields[6].find("/blobs/"))]++ > 0) sum.again += size;
  }
  return sum;
}

}  // namespace headroom::test
