#include "oci/path_pattern.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace headroom {
namespace {

constexpr std::size_t kNone = std::string_view::npos;
constexpr std::size_t kLongestPattern = 4096;
constexpr std::string_view kSpecial = "*?[]\\";

[[noreturn]] void refuse(std::string_view pattern) {
  throw Error{ErrorKind::usage, fmt::format("\"{}\" is a malformed pattern", pattern),
              Hint{"separate folders with /, write [[] for a bracket, and \\- for a dash within brackets"}};
}

/// Without `.`, `..`, and doubled or outer slashes.
std::string cleaned(std::string_view text) {
  if (text.size() > kLongestPattern) {
    throw Error{ErrorKind::usage, fmt::format("a pattern is longer than the limit of {} bytes", kLongestPattern),
                Hint{"give each pattern a line or a word of its own"}};
  }
  const std::string path = (Path{"/"} / as_utf8(text)).lexically_normal().relative_path();
  return path.substr(0, path.find_last_not_of('/') + 1);
}

/// Reads the syntax of Go's `path.Match`, and spells it as a regular expression.
class WildcardReader {
 public:
  explicit WildcardReader(std::string_view pattern) : pattern_{pattern}, rest_{pattern} {}

  bool done() const { return rest_.empty(); }

  /// Any stars, and all that follows them up to the next.
  std::string take_stretch() {
    std::string expression;
    while (take('*')) expression = "[^/]*";
    while (!done() && rest_.front() != '*')
      expression += take('?') ? "[^/]" : take('[') ? take_set() : quoted(take_character());
    return expression;
  }

 private:
  static std::string quoted(std::string_view text) { return RE2::QuoteMeta({text.data(), text.size()}); }

  bool take(char mark) {
    if (!rest_.starts_with(mark)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::string_view take_character() {
    take('\\');
    if (done()) refuse(pattern_);
    std::size_t length = 1;
    while (length < rest_.size() && (rest_[length] & 0xc0) == 0x80) ++length;
    return std::exchange(rest_, rest_.substr(length)).substr(0, length);
  }

  std::string_view take_bound() {
    if (rest_.starts_with('-') || rest_.starts_with(']')) refuse(pattern_);
    return take_character();
  }

  std::string take_set() {
    const bool negated = take('^');
    std::string ranges;
    do {
      const std::string_view first = take_bound();
      const std::string_view last = take('-') ? take_bound() : first;
      ranges += first <= last ? quoted(first) + "-" + quoted(last) : "\\x00";  // No name has a NUL.
    } while (!take(']'));
    return fmt::format("[{}{}]", negated ? "^" : "", ranges);
  }

  std::string_view pattern_;
  std::string_view rest_;
};

/// BuildKit hands sets and escapes on to Go's regular expressions as they are, and RE2 reads them in the same way. So
/// `\d` is a digit, and `\R` is an error.
std::string expression_of_rule(std::string_view rule) {
  // Plain text beside a `**` at one end is compared as text. Only thus does `**.log` match `a.log`.
  const bool open_start = rule.starts_with("**") && !rule.starts_with("**/");
  const bool open_end = !open_start && rule.ends_with("**");
  const std::string middle{rule.substr(open_start ? 2 : 0, rule.size() - (open_end ? 2 : 0))};
  if (middle.find_first_of(kSpecial) == kNone)
    return fmt::format("{}{}{}", open_start ? ".*" : "", RE2::QuoteMeta(middle), open_end ? ".*" : "");
  std::string expression;
  for (std::size_t length = 0; !rule.empty(); rule.remove_prefix(std::min(length, rule.size()))) {
    length = rule.starts_with("**/") ? 3 : rule.starts_with("**") || rule.starts_with('\\') ? 2 : 1;
    if (rule.starts_with("**")) {
      expression += rule.size() == length ? ".*" : "(?:.*/)?";
    } else if (rule.front() == '*' || rule.front() == '?') {
      expression += rule.front() == '*' ? "[^/]*" : "[^/]";
    } else {
      if (std::string_view{".+$|(){}"}.find(rule.front()) != kNone) expression += '\\';
      expression += rule.substr(0, length);
    }
  }
  return expression;
}

}  // namespace

PathPattern PathPattern::of_rule(std::string_view text) {
  const std::string rule = cleaned(text);
  // BuildKit finds malformed wildcards by matching ".", so only as far as that gets.
  WildcardReader reader{rule};
  if (RE2::FullMatch(".", reader.take_stretch())) reader.take_stretch();
  return {rule, expression_of_rule(rule), rule.find("**") != kNone || rule.find('\\') != kNone};
}

PathPattern PathPattern::of_source(std::string_view text) {
  const std::string source = cleaned(text);
  if (source.find_first_of("*?[") == kNone) return {source, RE2::QuoteMeta(source), false};
  std::string expression;
  for (WildcardReader reader{source}; !reader.done();) expression += reader.take_stretch();
  return {source, expression, false};
}

PathPattern::PathPattern(const std::string& cleaned, const std::string& expression, bool spans_folders)
    : expression_{cleaned.empty() ? nullptr : std::make_shared<RE2>(expression, RE2::Quiet)},
      plain_start_{cleaned.substr(0, cleaned.find_first_of("*?[^\\"))},
      // A set can match a slash.
      most_slashes_{spans_folders ? kNone
                                  : static_cast<std::size_t>(std::ranges::count(cleaned, '/') +
                                                             std::ranges::count(cleaned, '['))} {
  if (expression_ && !expression_->ok()) refuse(cleaned);
}

bool PathPattern::matches(std::string_view path) const {
  return expression_ && RE2::FullMatch(as_utf8(path), *expression_);
}

bool PathPattern::reaches_into(std::string_view folder) const {
  return static_cast<std::size_t>(std::ranges::count(folder, '/')) < most_slashes_ &&
         (leads_through(folder) || (as_utf8(folder) + "/").starts_with(plain_start_));
}

bool PathPattern::leads_through(std::string_view folder) const {
  return plain_start_.starts_with(as_utf8(folder) + "/");
}

}  // namespace headroom
