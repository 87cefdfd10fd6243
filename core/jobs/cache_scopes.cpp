#include "core/jobs/cache_scopes.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "core/config/http_config.h"
#include "oci/reference.h"

namespace headroom {
namespace {

// Together they leave a name within 255 characters.
constexpr std::size_t kLongestServer = 50;
constexpr std::size_t kLongestProject = 110;
constexpr std::size_t kLongestRef = 70;
constexpr std::size_t kHashDigits = 16;
constexpr std::string_view kBeforeHash = "--";

bool is_fit(std::string_view text, std::size_t longest) {
  return text.size() <= longest && is_repository_name(text) && text.find(kBeforeHash) == std::string_view::npos;
}

}  // namespace

bool is_build_cache(std::string_view repository) { return is_under(repository, kBuildCaches); }

std::vector<std::string> CacheScopes::readable() const {
  std::vector<std::string> all{own};
  all.insert(all.end(), inherited.begin(), inherited.end());
  return all;
}

bool CacheScopes::allows(std::string_view repository, bool writes) const {
  return repository == own || (!writes && std::ranges::count(inherited, repository) > 0);
}

std::string project_part(std::string_view project) {
  const std::string lower = to_lower(project);
  return is_fit(lower, kLongestProject) ? lower : name_part(lower, kLongestProject);
}

std::string project_part_in(std::string_view scope) {
  const std::vector<std::string_view> parts = split(scope, '/');
  return parts.size() < 4 ? "" : join({parts.begin() + 2, parts.end() - 1}, "/");
}

CacheScopes scopes_of(const JobOrigin& origin) {
  const std::string project = project_part(origin.project);
  const auto repository = [&](const std::string& ref) {
    return fmt::format("{}/{}/{}/{}", kBuildCaches, name_part(to_lower(origin.server), kLongestServer), project,
                       name_part(ref, kLongestRef));
  };
  CacheScopes scopes{repository(origin.ref)};
  for (const std::string& branch : origin.default_branches) scopes.inherited.push_back(repository("branch-" + branch));
  // Of two guesses at the default branch, neither inherits from the other.
  if (std::ranges::count(scopes.inherited, scopes.own) > 0) scopes.inherited.clear();
  return scopes;
}

std::string name_part(std::string_view text, std::size_t longest) {
  if (is_fit(text, longest) && text.find('/') == std::string_view::npos) return std::string{text};
  std::string spaced = to_lower(text.substr(0, longest - kBeforeHash.size() - kHashDigits));
  std::ranges::replace_if(
      spaced, [](char c) { return (c < 'a' || c > 'z') && (c < '0' || c > '9'); }, ' ');
  const std::vector<std::string_view> words = split(spaced, ' ');
  return fmt::format("{}{}{}", words.empty() ? "x" : join({words.begin(), words.end()}, "-"), kBeforeHash,
                     Digest::of(text).hex().substr(0, kHashDigits));
}

}  // namespace headroom
