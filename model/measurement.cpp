#include "model/measurement.h"

#include <algorithm>

namespace headroom {

std::vector<SharedRange> all_shared(const std::vector<FileRecord>& files) {
  std::vector<SharedRange> ranges;
  for (const FileRecord& file : files) ranges.insert(ranges.end(), file.shared.begin(), file.shared.end());
  std::ranges::sort(ranges);
  std::vector<SharedRange> joined;
  for (const SharedRange& range : ranges) {
    const bool continues = !joined.empty() && range.kind == SharedRange::Kind::extent &&
                           joined.back().start + joined.back().length.count == range.start;
    if (continues) {
      joined.back().length += range.length;
    } else {
      joined.push_back(range);
    }
  }
  return joined;
}

}  // namespace headroom
