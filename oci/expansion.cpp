#include "oci/expansion.h"

#include <fmt/core.h>

#include <cctype>
#include <optional>

#include "base/error.h"
#include "base/text.h"

namespace headroom {
namespace {

constexpr int kDeepest = 64;
constexpr std::size_t kLongest = 1 << 20;

/// Only `*` and `?` are special in these patterns.
bool matches(std::string_view pattern, std::string_view text) {
  std::string escaped;
  for (const char c : pattern) escaped += c == '[' ? std::string{"\\["} : std::string(1, c);
  return matches_pattern(escaped, std::string{text});
}

std::string without_affix(std::string_view value, std::string_view pattern, bool suffix, bool longest) {
  for (std::size_t i = 0; i <= value.size(); ++i) {
    const std::size_t length = longest ? value.size() - i : i;
    const std::size_t rest = value.size() - length;
    if (matches(pattern, value.substr(suffix ? rest : 0, length))) {
      return std::string{value.substr(suffix ? 0 : length, rest)};
    }
  }
  return std::string{value};
}

std::string replaced(std::string_view value, std::string_view pattern, std::string_view by, bool all) {
  std::string result;
  while (!value.empty() && result.size() <= kLongest) {
    std::size_t length = matches(std::string{pattern} + "*", value) ? value.size() : 0;
    while (length > 0 && !matches(pattern, value.substr(0, length))) --length;
    result += length > 0 ? by : value.substr(0, 1);
    value.remove_prefix(std::max<std::size_t>(length, 1));
    if (length > 0 && !all) break;
  }
  return result.append(value);
}

class Expander {
 public:
  Expander(std::string_view word, const Variables& variables, char escape)
      : word_{word}, rest_{word}, variables_{variables}, escape_{escape} {}

  /// Reads up to `stop`, or to the end if that is 0. A pattern keeps its escapes.
  std::string until(char stop, bool pattern = false) {
    if (++depth_ > kDeepest) throw bad("nests too deep");
    std::string result;
    while (stop == 0 ? !rest_.empty() : !skip(stop)) {
      const char c = take(stop);
      if (c == escape_) {
        if (pattern) result += '\\';
        if (!rest_.empty()) result += take(stop);
      } else {
        result += c == '\'' ? single_quoted() : c == '"' ? double_quoted() : c == '$' ? dollar() : std::string(1, c);
      }
      if (result.size() > kLongest) throw bad("expands to more than 1 MiB");
    }
    --depth_;
    return result;
  }

 private:
  Error bad(std::string_view cause) const {
    return Error{ErrorKind::usage, fmt::format("{} {}", word_.substr(0, 100), cause),
                 Hint{"the forms are $V, ${V}, and ${V…} with :- - :+ + :? ? # ## % %% / or //"}};
  }

  bool skip(char c) {
    const bool found = rest_.starts_with(c);
    if (found) rest_.remove_prefix(1);
    return found;
  }

  char take(char awaited) {
    if (rest_.empty()) throw bad(fmt::format("lacks a closing {}", awaited));
    const char c = rest_.front();
    rest_.remove_prefix(1);
    return c;
  }

  std::string single_quoted() {
    std::string result;
    while (!skip('\'')) result += take('\'');
    return result;
  }

  std::string double_quoted() {
    std::string result;
    while (!skip('"') && result.size() <= kLongest) {
      const char c = take('"');
      const bool escapes = c == escape_ && (rest_.starts_with('"') || rest_.starts_with('$') || rest_.starts_with(c));
      result += c == '$' ? dollar() : std::string(1, escapes ? take('"') : c);
    }
    return result;
  }

  std::string_view name() {
    const auto at = [&](std::size_t i) { return i < rest_.size() ? static_cast<unsigned char>(rest_[i]) : 0; };
    const bool number = std::isdigit(at(0)) != 0;
    std::size_t length = 0;
    while (number ? std::isdigit(at(length)) != 0 : std::isalnum(at(length)) != 0 || at(length) == '_') ++length;
    if (length == 0 && rest_.find_first_of("@*#?-$!") == 0) length = 1;
    const std::string_view found = rest_.substr(0, length);
    rest_.remove_prefix(length);
    return found;
  }

  std::string dollar() {
    const bool braced = skip('{');
    const std::string_view key = name();
    if (key.empty() && braced) throw bad("has no variable's name after ${");
    if (key.empty()) return "$";
    const auto found = variables_.find(key);
    const std::optional<std::string> value = found == variables_.end() ? std::nullopt : std::optional{found->second};
    return !braced || skip('}') ? value.value_or("") : modified(key, value);
  }

  std::string modified(std::string_view key, const std::optional<std::string>& value) {
    const bool empty_is_unset = skip(':');
    const char form = take('}');
    if (!empty_is_unset && (form == '#' || form == '%')) {
      const bool longest = skip(form);
      return without_affix(value.value_or(""), until('}', true), form == '%', longest);
    }
    if (!empty_is_unset && form == '/') {
      const bool all = skip('/');
      const std::string pattern = until('/', true);
      return replaced(value.value_or(""), pattern, until('}'), all);
    }
    if (form != '-' && form != '+' && form != '?') throw bad("uses a form of expansion that Dockerfiles do not have");
    const std::string word = until('}');
    const bool set = value && !(empty_is_unset && value->empty());
    if (form == '+') return set ? word : "";
    if (set || form == '-') return set ? *value : word;
    throw Error{ErrorKind::usage, fmt::format("{} is required{}{}", key, word.empty() ? "" : ": ", word),
                Hint{fmt::format("pass --build-arg {}=VALUE", key)}};
  }

  std::string_view word_;
  std::string_view rest_;
  const Variables& variables_;
  char escape_;
  int depth_ = 0;
};

}  // namespace

std::string expand(std::string_view word, const Variables& variables, char escape) {
  return Expander{word, variables, escape}.until(0);
}

}  // namespace headroom
