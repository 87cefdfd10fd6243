#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "core/jobs/ci.h"

namespace headroom {

/// Whose code a job runs. cache_scopes.h says what follows from that.
struct JobOrigin {
  std::string server;   ///< "github.com". Empty outside any CI system.
  std::string project;  ///< "acme/web"
  std::string ref;      ///< Its kind and its name: "branch-main", "pr-7", "tag-v1.2" or "event-…".
  std::vector<std::string> default_branches;  ///< One, or the usual names where that is not known.

  bool operator==(const JobOrigin&) const = default;
};

/// From a CI system's variables, and from GitHub's file of the event. Nothing outside the systems that headroom knows.
std::optional<JobOrigin> origin_of_job(const Environment& variables = environment);

/// For a build outside CI, of `project`. Git says which branch `folder` has checked out.
JobOrigin origin_of_checkout(const std::string& project, const Path& folder);

Json to_json(const JobOrigin& origin);
/// Throws if it is far larger than any real one.
JobOrigin job_origin_from(const Json& json);

}  // namespace headroom
