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

std::optional<Digest> digest_of(BlobReader& reader, std::string_view algorithm,
                                const std::function<bool(Bytes)>& proceed) {
  Hasher hasher{algorithm};
  const bool whole = read_through(reader, [&](std::string_view bytes) {
    hasher.add(bytes);
    return proceed({bytes.size()});
  });
  return whole ? std::optional{hasher.finish()} : std::nullopt;
}

}  // namespace headroom
