#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/jobs/job_origin.h"

namespace headroom {

/// The repositories under this name are builds' caches: `headroom-builds/SERVER/PROJECT/REF`, where only the project
/// may have slashes. Over HTTP, only a job's login opens them.
constexpr std::string_view kBuildCaches = "headroom-builds";

bool is_build_cache(std::string_view repository);

/// The repositories in which a job's builds keep and find their cache.
struct CacheScopes {
  std::string own;                     ///< The only one that it may write.
  std::vector<std::string> inherited;  ///< Its default branch's, unless that is its own.

  /// Its own first.
  std::vector<std::string> readable() const;
  bool allows(std::string_view repository, bool writes) const;
};

/// How a scope's name writes this project.
std::string project_part(std::string_view project);
/// The project in the name of a scope or of one of its tags, as it is written there.
std::string project_part_in(std::string_view scope);

/// Origins that differ in their server, project or ref never write the same repository. As on the CI systems, the case
/// of the letters counts in a ref only.
CacheScopes scopes_of(const JobOrigin& origin);

/// A part of a repository's name or of a tag, which no other text gives: the text itself if it is fit and has at most
/// `longest` characters, and else its words, two dashes and a hash.
std::string name_part(std::string_view text, std::size_t longest);

}  // namespace headroom
