#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/files.h"

namespace headroom::test {

/// A new folder with a short path, as sockets need, deleted with its content at the end.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  const Path& path() const { return path_; }
  Path operator/(const Path& relative) const { return path_ / relative; }

 private:
  Path path_;
};

/// Writes a file and the folders above it, and returns its path.
Path put(const Path& file, std::string_view content);

/// Incompressible bytes, the same for the same seed.
std::string noise(Bytes size, std::uint64_t seed);

}  // namespace headroom::test
