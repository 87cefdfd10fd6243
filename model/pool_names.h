#pragma once

#include <string_view>

namespace headroom {

/// On each disk that `expand` uses, all that its pool has there lies in a folder of this name.
constexpr std::string_view kPoolFolder = ".headroom-expand";
/// The file in that folder which is a device of the joined filesystem.
constexpr const char* kPartFile = "headroom-pool.img";

}  // namespace headroom
