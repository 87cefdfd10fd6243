#pragma once

#include <string>
#include <string_view>

#include "base/process.h"

namespace headroom::test {

/// The same program with only so much address space. Under a sanitizer, which maps terabytes, it has no cap.
Invocation with_memory_cap(Invocation invocation, Bytes cap);

/// For inputs that test a limit.
std::string repeated(std::string_view text, std::size_t times);

}  // namespace headroom::test
