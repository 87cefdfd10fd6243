#pragma once

#include <string>
#include <vector>

namespace headroom {

/// Text that a POSIX shell reads as exactly this one word, or these words.
std::string shell_word(const std::string& word);
std::string shell_line(const std::vector<std::string>& words);

}  // namespace headroom
