#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace headroom {

std::string_view trim(std::string_view text);
std::string to_lower(std::string_view text);

/// The parts between separators, without the empty ones. They point into `text`.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);

/// "1 image", "3 images"
std::string counted(std::uint64_t count, std::string_view noun);

/// The whole of `text` as a number.
std::optional<std::uint64_t> parse_unsigned(std::string_view text, int base = 10);

/// A decimal number and the unit that follows it, in lower case.
struct Quantity {
  long double number = 0;
  bool has_point = false;
  std::string unit;
};

/// Takes one quantity, such as "1.5 GiB", and the spaces around it off the front of `text`.
std::optional<Quantity> take_quantity(std::string_view& text);

/// Shell-style matching in which `*` also matches `/`.
bool matches_pattern(const std::string& pattern, const std::string& text);

/// Other people's text, made safe for one line of a terminal or a CI log: control characters and bytes that are not
/// UTF-8 are spelled out as `\xNN`, and workflow commands are disarmed.
std::string printable(std::string_view text);

/// `text` with U+FFFD in place of each byte that is not UTF-8.
std::string as_utf8(std::string_view text);

/// A file's text as editors save it, turned into UTF-8 with LF line ends and no byte order mark. Bytes that are
/// not UTF-8 stay as they are, as they may be part of a file name or a password.
std::string normalize_text(std::string_view saved);

/// Text that a POSIX shell reads as exactly this one word, or these words.
std::string shell_word(const std::string& word);
std::string shell_line(const std::vector<std::string>& words);

}  // namespace headroom
