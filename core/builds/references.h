#pragma once

#include "core/jobs/cache_grant.h"
#include "core/planner/steps/build_spec.h"

namespace headroom {

/// The tag of one build's cache. It is the same in every checkout and on every branch.
struct BuildTag {
  std::string stem;  ///< Shared by the builds of one Dockerfile and context.
  std::string tag;

  /// An export replaces its tag, so builds that differ in their name, stage, platforms or `job` get different ones.
  static BuildTag of(const BuildSpec& spec, const std::string& job);
};

/// A job's caches, as BuildKit's `cache-from` and `cache-to` name them under one of the registry's names.
struct CacheReferences {
  const CacheGrant& grant;
  std::string host;

  /// From each repository, the build's own cache, or else some of the same Dockerfile. Only those that exist, since
  /// BuildKit reports the others as errors.
  std::vector<std::string> imports(const BuildTag& build) const;
  /// For builds that are not known yet.
  std::vector<std::string> all_imports() const;
  /// It ends with the tag.
  std::string export_to(const std::string& tag) const;
  /// "HOST/REPOSITORY:TAG", in the job's own repository.
  std::string image(const std::string& tag) const;
};

}  // namespace headroom
