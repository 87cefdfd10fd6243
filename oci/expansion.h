#pragma once

#include <map>
#include <string>
#include <string_view>

namespace headroom {

using Variables = std::map<std::string, std::string, std::less<>>;

/// One word of a Dockerfile with its variables expanded and its quotes removed, by BuildKit's rules. Throws a usage
/// error for a malformed word, and for `${NAME:?}` where NAME has no value.
std::string expand(std::string_view word, const Variables& variables, char escape = '\\');

}  // namespace headroom
