#include "store/cache/blob_reader.h"

#include <algorithm>
#include <vector>

namespace headroom {

bool read_through(BlobReader& reader, const std::function<bool(std::string_view)>& take) {
  std::vector<char> buffer(std::min(reader.size(), kib(512)).count);
  std::uint64_t offset = 0;
  do {  // Also for an empty blob, which has a digest to check like any other.
    const std::size_t count = reader.read(offset, buffer);
    if (!take({buffer.data(), count})) return false;
    offset += count;
  } while (offset < reader.size().count);
  return true;
}

}  // namespace headroom
