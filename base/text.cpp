#include "base/text.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <charconv>
#include <codecvt>
#include <locale>

#include "base/error.h"

namespace headroom {
namespace {

constexpr std::string_view kSpaces = " \t\r\n\v\f";

/// Also skips no-break spaces, which come along when a figure is pasted from a page.
void skip_spaces(std::string_view& text) {
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : {" ", "\t", "\u00a0", "\u202f"}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
    }
  }
}

/// The length of the UTF-8 character that `text` starts with, or 0.
std::size_t character_length(std::string_view text) {
  const auto byte = [&](std::size_t i) { return static_cast<unsigned char>(text[i]); };
  if (byte(0) < 0x80) return 1;
  if (byte(0) < 0xc2 || byte(0) > 0xf4) return 0;
  const std::size_t length = byte(0) >= 0xf0 ? 4 : byte(0) >= 0xe0 ? 3 : 2;
  if (text.size() < length) return 0;
  for (std::size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xc0) != 0x80) return 0;
  }
  // Left out: spellings that are longer than need be, surrogates, and what lies past U+10FFFF.
  const int lowest = byte(0) == 0xe0 ? 0xa0 : byte(0) == 0xf0 ? 0x90 : 0x80;
  const int highest = byte(0) == 0xed ? 0x9f : byte(0) == 0xf4 ? 0x8f : 0xbf;
  return byte(1) >= lowest && byte(1) <= highest ? length : 0;
}

bool starts_with_control(std::string_view text) {
  const std::string_view start = text.substr(0, 2);
  return start < " " || start.starts_with('\x7f') || (start >= "\u0080" && start < "\u00a0");
}

/// The byte order mark tells the decoder which way round the units are. It is not iconv, which loads UTF-16 from a
/// shared module that a static program cannot count on.
std::string from_utf16(std::string_view saved) {
  std::wstring_convert<std::codecvt_utf16<char32_t, 0x10ffff, std::consume_header>, char32_t> decoder{"", U""};
  const std::u32string text = decoder.from_bytes(saved.begin(), saved.end());
  if (decoder.converted() != saved.size())
    throw Error{ErrorKind::usage, "a file in UTF-16 is cut short or damaged", Hint{"save it again, as UTF-8"}};
  return std::wstring_convert<std::codecvt_utf8<char32_t>, char32_t>{}.to_bytes(text);
}

}  // namespace

std::string_view trim(std::string_view text) {
  const std::size_t first = text.find_first_not_of(kSpaces);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpaces) - first + 1);
}

std::string to_lower(std::string_view text) {
  std::string lower{text};
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find(separator), text.size());
    if (end > 0) parts.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string joined;
  for (const std::string& part : parts) {
    if (&part != parts.data()) joined += separator;
    joined += part;
  }
  return joined;
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::optional<std::uint64_t> parse_unsigned(std::string_view text, int base) {
  std::uint64_t value = 0;
  const auto [end, problem] = std::from_chars(text.begin(), text.end(), value, base);
  if (problem != std::errc{} || end != text.end()) return std::nullopt;
  return value;
}

std::optional<Quantity> take_quantity(std::string_view& text) {
  skip_spaces(text);
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789."));
  Quantity quantity{.has_point = digits.find('.') != std::string_view::npos};
  const auto [end, problem] = std::from_chars(digits.begin(), digits.end(), quantity.number);
  if (problem != std::errc{} || end != digits.end()) return std::nullopt;
  text.remove_prefix(digits.size());
  skip_spaces(text);
  quantity.unit = to_lower(text.substr(0, text.find_first_of("0123456789. \t")));
  text.remove_prefix(quantity.unit.size());
  skip_spaces(text);
  return quantity;
}

bool matches_pattern(const std::string& pattern, const std::string& text) {
  return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

std::string printable(std::string_view text) {
  std::string safe;
  for (bool blank = true; !text.empty();) {
    // GitHub's runner obeys "##[name]" anywhere in a line, and "::name" after spaces, which need not be ASCII.
    const bool command = text.starts_with("##[") || (text.starts_with("::") && blank);
    if (text.front() > ' ' && text.front() <= '~') blank = false;
    const std::size_t length = command || starts_with_control(text) ? 0 : character_length(text);
    if (length == 0) safe += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
    safe += text.substr(0, length);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return safe;
}

std::string as_utf8(std::string_view text) {
  std::string valid;
  while (!text.empty()) {
    const std::size_t length = character_length(text);
    valid += length == 0 ? "\ufffd" : text.substr(0, length);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return valid;
}

std::string normalize_text(std::string_view saved) {
  std::string converted;
  if (saved.starts_with("\xff\xfe") || saved.starts_with("\xfe\xff")) {
    converted = from_utf16(saved);
    saved = converted;
  }
  if (saved.starts_with("\xef\xbb\xbf")) saved.remove_prefix(3);
  std::string text;
  text.reserve(saved.size());
  for (std::size_t i = 0; i < saved.size(); ++i) {
    if (!saved.substr(i).starts_with("\r\n")) text += saved[i];
  }
  return text;
}

std::string shell_word(const std::string& word) {
  constexpr std::string_view kPlain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@%";
  if (!word.empty() && word.find_first_not_of(kPlain) == std::string::npos) return word;
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? "'\\''" : std::string(1, c);
  return quoted + "'";
}

std::string shell_line(const std::vector<std::string>& words) {
  std::vector<std::string> quoted;
  quoted.reserve(words.size());
  for (const std::string& word : words) quoted.push_back(shell_word(word));
  return join(quoted, " ");
}

}  // namespace headroom
