#include "core/planner/python/version.h"

#include <re2/re2.h>

#include <algorithm>
#include <limits>
#include <tuple>

#include "base/text.h"

namespace headroom {
namespace {

constexpr std::int64_t kLast = std::numeric_limits<std::int64_t>::max();

std::int64_t number_in(const std::string& digits) {
  return static_cast<std::int64_t>(parse_unsigned(digits).value_or(0));
}

struct Clause {
  std::string_view relation;
  std::string_view version;

  explicit Clause(std::string_view text)
      : relation{trim(text).substr(0, trim(text).find_first_not_of("<>=!~"))},
        version{trim(trim(text).substr(relation.size()))} {}
};

/// Whether two releases have the same epoch, and the same first numbers.
bool start_alike(std::vector<std::uint64_t> a, std::vector<std::uint64_t> b, std::size_t numbers) {
  a.resize(numbers + 1);
  b.resize(numbers + 1);
  return a == b;
}

bool meets_clause(PackageVersion version, const Clause& clause) {
  const bool open = clause.version.ends_with(".*");
  const std::string_view text = clause.version.substr(0, clause.version.size() - (open ? 2 : 0));
  const std::optional<PackageVersion> bound = PackageVersion::parse(text);
  if (!bound) return true;
  if (bound->local.empty()) version.local.clear();
  const std::size_t numbers = split(text.substr(0, text.find_first_not_of("v0123456789.!")), '.').size();
  const bool equal = open ? start_alike(version.release, bound->release, numbers) : version == *bound;
  if (clause.relation.starts_with("==")) return equal;
  if (clause.relation == "!=") return !equal;
  if (clause.relation == "~=") return !(version < *bound) && start_alike(version.release, bound->release, numbers - 1);
  if (clause.relation == ">=") return !(version < *bound);
  if (clause.relation == "<=") return !(*bound < version);
  // "<2" is not meant to let 2rc1 in, nor ">2" 2.post1.
  const bool same_release = version.release == bound->release && !bound->is_prerelease();
  if (clause.relation == "<") return version < *bound && !(same_release && version.is_prerelease());
  return clause.relation != ">" || (*bound < version && !(same_release && bound->stage[2] < 0));
}

}  // namespace

std::optional<PackageVersion> PackageVersion::parse(std::string_view text) {
  static const RE2 form{
      R"(v?(?:(\d{1,9})!)?(\d{1,18}(?:\.\d{1,18})*))"
      R"((?:[-_.]?(a|b|c|rc|alpha|beta|pre|preview)[-_.]?(\d{0,18}))?)"
      R"((?:(-|[-_.]?(?:post|rev|r)[-_.]?)(\d{0,18}))?(?:[-_.]?(dev)[-_.]?(\d{0,18}))?(?:\+([\w.-]+))?)"};
  std::string epoch;
  std::string numbers;
  std::array<std::string, 3> words;
  std::array<std::string, 3> counts;
  PackageVersion version;
  if (!RE2::FullMatch(to_lower(trim(text)), form, &epoch, &numbers, words.data(), counts.data(), &words[1], &counts[1],
                      &words[2], &counts[2], &version.local))
    return std::nullopt;
  version.release = {parse_unsigned(epoch).value_or(0)};
  for (const std::string_view number : split(numbers, '.'))
    version.release.push_back(parse_unsigned(number).value_or(0));
  while (version.release.size() > 1 && version.release.back() == 0) version.release.pop_back();
  const auto& [pre, post, dev] = words;
  const std::int64_t kind = pre.starts_with('a') ? 1 : pre.starts_with('b') ? 2 : 3;
  version.stage = {!pre.empty()                   ? kind
                   : post.empty() && !dev.empty() ? 0
                                                  : kLast,
                   number_in(counts[0]), post.empty() ? -1 : number_in(counts[1]),
                   dev.empty() ? kLast : number_in(counts[2])};
  return version;
}

bool PackageVersion::is_prerelease() const { return stage.front() != kLast || stage.back() != kLast; }

bool PackageVersion::operator<(const PackageVersion& other) const {
  return std::tie(release, stage, local) < std::tie(other.release, other.stage, other.local);
}

bool PackageVersion::meets(std::string_view specifiers) const {
  return std::ranges::all_of(split(specifiers, ','),
                             [&](std::string_view text) { return meets_clause(*this, Clause{text}); });
}

bool names_prerelease(std::string_view specifiers) {
  return std::ranges::any_of(split(specifiers, ','), [](std::string_view text) {
    const Clause clause{text};
    const std::optional<PackageVersion> version = PackageVersion::parse(clause.version);
    return clause.relation != "!=" && version && version->is_prerelease();
  });
}

}  // namespace headroom
