#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/bytes.h"

namespace headroom {

/// What a wheel comes to when it is installed, in blocks of 4 KiB.
struct WheelContents {
  Bytes download;
  Space files;
  std::uint64_t folders = 0;
  Space bytecode;  ///< With its folders, for Python 3.11 and later.
  std::vector<std::string> requirements;
};

/// Those that the text of a METADATA file lists.
std::vector<std::string> requirements_in(const std::string& metadata);

/// Gives exactly these bytes of a file, or throws.
using ReadRange = std::function<std::string(std::uint64_t offset, std::size_t length)>;

/// Reads the zip directory at the end of a wheel, and its METADATA unless that is given. Throws a `corrupt` error for
/// what is no wheel.
WheelContents read_wheel(Bytes size, const ReadRange& read, std::string metadata = {});

}  // namespace headroom
