#pragma once

#include <map>
#include <string>

#include "base/process.h"

namespace headroom::test {

/// `invocation` as a step of a GitHub job. `ref` is like "refs/heads/main" or "refs/pull/7/merge".
inline Invocation in_github_job(Invocation invocation, const std::string& project, const std::string& ref) {
  invocation.environment.insert({{"GITHUB_ACTIONS", "true"},
                                 {"GITHUB_SERVER_URL", ""},
                                 {"GITHUB_EVENT_PATH", ""},
                                 {"GITHUB_ENV", ""},
                                 {"GITHUB_STEP_SUMMARY", ""},
                                 {"DOCKER_AUTH_CONFIG", ""}});
  invocation.environment["GITHUB_REPOSITORY"] = project;
  invocation.environment["GITHUB_REF"] = ref;
  invocation.environment["GITHUB_EVENT_NAME"] = ref.starts_with("refs/pull/") ? "pull_request" : "push";
  return invocation;
}

}  // namespace headroom::test
