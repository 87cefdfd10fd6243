#include "core/planner/python/interpreter.h"

#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/text.h"
#include "core/planner/python/requirement.h"
#include "core/planner/python/version.h"

namespace headroom {
namespace {

/// That of Ubuntu 24.04. An older base gets an older wheel, of about the same size.
constexpr int kNewestGlibc = 39;
constexpr std::size_t kLongestMarker = 4096;

std::optional<int> rank_of_platform(const Interpreter& python, const std::string& tag) {
  static const RE2 form{R"((many|musl|)linux(?:_\d_(\d+)|\d+|)_(\w+))"};
  std::string library;
  std::string minor;
  std::string machine;
  if (tag == "any") return 0;
  if (!RE2::FullMatch(tag, form, &library, &minor, &machine) || machine != python.machine()) return std::nullopt;
  const auto needed = static_cast<int>(std::min<std::uint64_t>(parse_unsigned(minor).value_or(1), 99));
  if (needed > kNewestGlibc || (!library.empty() && (library == "musl") != python.musl)) return std::nullopt;
  return needed;
}

class MarkerReader {
 public:
  MarkerReader(const Interpreter& python, std::string_view marker, const std::set<std::string>& extras)
      : rest_{marker.data(), marker.size()},
        variables_{{"python_version", python.version()},
                   {"python_full_version", python.version() + ".9"},
                   {"implementation_version", python.version() + ".9"},
                   {"implementation_name", "cpython"},
                   {"platform_python_implementation", "CPython"},
                   {"os_name", "posix"},
                   {"sys_platform", "linux"},
                   {"platform_system", "Linux"},
                   {"platform_machine", python.machine()}},
        extras_{extras} {}

  /// Reads up to a closing bracket, or the end.
  bool any_of() {
    static const RE2 joint{R"(\s*(and|or)\b)"};
    bool earlier = false;
    bool all = term();
    for (std::string word; RE2::Consume(&rest_, joint, &word);) {
      if (word == "or") earlier |= std::exchange(all, true);
      all &= term();
    }
    return earlier || all;
  }

 private:
  bool term() {
    static const RE2 opening{R"(\s*\()"};
    static const RE2 closing{R"(\s*\))"};
    static const std::string value = R"(\s*('[^']*'|"[^"]*"|[\w.]+)\s*)";
    static const RE2 comparison{value + R"(([<>=!~]=|===|[<>]|in\b|not\s+in\b))" + value};
    if (RE2::Consume(&rest_, opening)) {
      const bool holds = any_of();
      RE2::Consume(&rest_, closing);
      return holds;
    }
    std::string left;
    std::string relation;
    std::string right;
    if (!RE2::Consume(&rest_, comparison, &left, &relation, &right)) return true;
    if (left == "extra" || right == "extra")
      return extras_.contains(package_name(value_of(left == "extra" ? right : left))) == (relation != "!=");
    return compare(value_of(left), relation, value_of(right));
  }

  std::string value_of(const std::string& word) {
    return word.starts_with('"') || word.starts_with('\'') ? word.substr(1, word.size() - 2) : variables_[word];
  }

  static bool compare(const std::string& left, const std::string& relation, const std::string& right) {
    if (relation.ends_with("in")) return (right.find(left) != std::string::npos) == (relation == "in");
    if (const std::optional<PackageVersion> version = PackageVersion::parse(left))
      return version->meets(relation + right);
    return (left == right) == (relation != "!=");
  }

  re2::StringPiece rest_;
  std::map<std::string, std::string> variables_;
  const std::set<std::string>& extras_;
};

}  // namespace

std::string Interpreter::machine() const {
  const std::map<std::string, std::string> names{
      {"amd64", "x86_64"}, {"arm64", "aarch64"}, {"arm", "armv7l"}, {"386", "i686"}};
  return names.contains(platform.architecture) ? names.at(platform.architecture) : platform.architecture;
}

std::optional<int> Interpreter::rank(std::string_view wheel) const {
  const std::vector<std::string_view> parts = split(wheel.substr(0, wheel.rfind('.')), '-');
  if (!wheel.ends_with(".whl") || parts.size() < 5) return std::nullopt;
  const std::string_view abi = parts[parts.size() - 2];
  const std::string own = "cp3" + std::to_string(minor);
  const bool runs = std::ranges::any_of(split(parts[parts.size() - 3], '.'), [&](std::string_view tag) {
    if (abi != "none" && abi != "abi3") return tag == own && (abi == own || abi == own + "m");
    const bool open_ended = tag.starts_with(abi == "none" ? "py3" : "cp3");
    return tag == own || (open_ended && std::cmp_less_equal(parse_unsigned(tag.substr(3)).value_or(0), minor));
  });
  std::optional<int> best;
  for (const std::string_view tag : split(parts.back(), '.'))
    best = std::max(best, rank_of_platform(*this, std::string{tag}));
  if (!runs || !best) return std::nullopt;
  return *best + (abi == "none" ? 0 : abi == "abi3" ? 100 : 200);
}

bool Interpreter::satisfies(std::string_view marker, const std::set<std::string>& extras) const {
  return marker.empty() || marker.size() > kLongestMarker || MarkerReader{*this, marker, extras}.any_of();
}

}  // namespace headroom
