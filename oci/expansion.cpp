#include "oci/expansion.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <optional>
#include <vector>

#include "base/bytes.h"
#include "base/error.h"

namespace headroom {
namespace {

constexpr int kDeepest = 64;
constexpr Bytes kLongestWord = mib(1);
constexpr Bytes kBudget = mib(32);

/// Only `*`, `?` and `\` are special. It finds every start of a text that matches in one pass, where `fnmatch` would
/// need one for each length.
class Pattern {
 public:
  Pattern(std::string_view text, ExpansionBudget& budget) : budget_{budget} {
    for (std::size_t i = 0; i < text.size(); ++i) {
      const bool escapes = text[i] == '\\' && i + 1 < text.size();
      if (escapes) ++i;
      const bool is_wild = !escapes && (text[i] == '*' || text[i] == '?');
      parts_.push_back(is_wild ? (text[i] == '*' ? kAny : kOne) : static_cast<unsigned char>(text[i]));
    }
  }

  void reverse() { std::ranges::reverse(parts_); }

  /// The length of the longest or the shortest start of `text` that matches.
  std::optional<std::size_t> match(std::string_view text, bool longest) {
    std::optional<std::size_t> found;
    live_.assign(parts_.size() + 1, 0);
    live_.front() = 1;
    for (std::size_t length = 0;; ++length) {
      budget_.spend(live_.size());
      for (std::size_t i = 0; i < parts_.size(); ++i) {
        if (live_[i] != 0 && parts_[i] == kAny) live_[i + 1] = 1;
      }
      if (live_.back() != 0) found = length;
      if ((found && !longest) || length == text.size() || !advance(text[length])) return found;
    }
  }

 private:
  static constexpr int kAny = -1;
  static constexpr int kOne = -2;

  /// False once nothing can match any more.
  bool advance(unsigned char byte) {
    bool alive = false;
    for (std::size_t i = live_.size(); i-- > 0;) {
      const bool stays = live_[i] != 0 && i < parts_.size() && parts_[i] == kAny;
      const bool arrives = i > 0 && live_[i - 1] != 0 && (parts_[i - 1] == kOne || parts_[i - 1] == byte);
      live_[i] = stays || arrives ? 1 : 0;
      alive = alive || stays || arrives;
    }
    return alive;
  }

  ExpansionBudget& budget_;
  std::vector<int> parts_;
  std::vector<char> live_;  ///< For each number of parts, whether so many can match the text so far.
};

std::string without_affix(std::string_view value, Pattern pattern, bool suffix, bool longest) {
  if (!suffix) return std::string{value.substr(pattern.match(value, longest).value_or(0))};
  pattern.reverse();
  value.remove_suffix(pattern.match(std::string{value.rbegin(), value.rend()}, longest).value_or(0));
  return std::string{value};
}

std::string replaced(std::string_view value, Pattern pattern, std::string_view by, bool all) {
  std::string result;
  while (!value.empty() && result.size() <= kLongestWord.count) {
    const std::size_t length = pattern.match(value, true).value_or(0);
    result += length > 0 ? by : value.substr(0, 1);
    value.remove_prefix(std::max<std::size_t>(length, 1));
    if (length > 0 && !all) break;
  }
  return result.append(value);
}

class Expander {
 public:
  Expander(std::string_view word, const Variables& variables, char escape, ExpansionBudget& budget)
      : word_{word}, rest_{word}, variables_{variables}, escape_{escape}, budget_{budget} {}

  /// Reads up to `stop`, or to the end if that is 0. A pattern keeps its escapes.
  std::string until(char stop, bool pattern = false) {
    if (++depth_ > kDeepest) throw excessive(fmt::format("nests deeper than the limit of {} levels", kDeepest));
    std::string result;
    while (stop == 0 ? !rest_.empty() : !skip(stop)) {
      const char c = take(stop);
      if (c == escape_) {
        if (pattern) result += '\\';
        if (!rest_.empty()) result += take(stop);
      } else {
        result += c == '\'' ? single_quoted() : c == '"' ? double_quoted() : c == '$' ? dollar() : std::string(1, c);
      }
      check_length(result);
    }
    budget_.spend(result.size());
    --depth_;
    return result;
  }

 private:
  Error bad(std::string_view cause) const {
    return Error{ErrorKind::usage, fmt::format("{} {}", word_.substr(0, 100), cause),
                 Hint{"the forms are $V, ${V}, and ${V…} with :- - :+ + :? ? # ## % %% / or //"}};
  }

  Error excessive(std::string_view cause) const {
    return Error{ErrorKind::usage, fmt::format("{} {}", word_.substr(0, 100), cause), Hint{"simplify it"}};
  }

  void check_length(const std::string& result) const {
    if (result.size() > kLongestWord.count)
      throw excessive("expands to more than the limit of " + to_string(kLongestWord));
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
    while (!skip('"')) {
      const char c = take('"');
      const bool escapes = c == escape_ && (rest_.starts_with('"') || rest_.starts_with('$') || rest_.starts_with(c));
      result += c == '$' ? dollar() : std::string(1, escapes ? take('"') : c);
      check_length(result);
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
    if (value) budget_.spend(value->size());
    return !braced || skip('}') ? value.value_or("") : modified(key, value);
  }

  std::string modified(std::string_view key, const std::optional<std::string>& value) {
    const bool empty_is_unset = skip(':');
    const char form = take('}');
    if (!empty_is_unset && (form == '#' || form == '%')) {
      const bool longest = skip(form);
      return without_affix(value.value_or(""), {until('}', true), budget_}, form == '%', longest);
    }
    if (!empty_is_unset && form == '/') {
      const bool all = skip('/');
      Pattern pattern{until('/', true), budget_};
      return replaced(value.value_or(""), std::move(pattern), until('}'), all);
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
  ExpansionBudget& budget_;
  int depth_ = 0;
};

}  // namespace

void ExpansionBudget::spend(std::size_t bytes) {
  spent_ += bytes;
  if (spent_ <= kBudget.count) return;
  throw Error{ErrorKind::usage, "its variables expand to more than the limit of " + to_string(kBudget),
              Hint{"keep long values in files, and do not build a variable from itself again and again"}};
}

std::string expand(std::string_view word, const Variables& variables, char escape, ExpansionBudget& budget) {
  return Expander{word, variables, escape, budget}.until(0);
}

std::string expand(std::string_view word, const Variables& variables, char escape) {
  ExpansionBudget budget;
  return expand(word, variables, escape, budget);
}

}  // namespace headroom
