#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/measurement.h"

namespace headroom {

/// A layer's files and shared ranges are one value each in the index, since a row for each file would cost more than
/// the scan. Unpacking damaged bytes throws a `corrupt` error. docs/design.md gives the format.
std::string pack(const std::vector<FileRecord>& files);
std::string pack(const std::vector<SharedRange>& ranges);
std::vector<FileRecord> unpack_files(std::string_view packed);
std::vector<SharedRange> unpack_ranges(std::string_view packed);

}  // namespace headroom
