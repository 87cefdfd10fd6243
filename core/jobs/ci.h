#pragma once

#include <functional>
#include <optional>
#include <string>

#include "core/sources/source.h"
#include "os/process_tree.h"

namespace headroom {

enum class CiSystem { none, github, gitlab, buildkite };

/// Which job this is.
struct JobIdentity {
  CiSystem system = CiSystem::none;
  std::string job;      ///< "team/app/CI/build"
  std::string run;      ///< The system's own id of this run.
  std::string runner;   ///< Has one job at a time.
  Path workspace;       ///< Without symlinks, as items are named.
  std::string project;  ///< "team/app"
};

using Environment = std::function<std::optional<std::string>(const char*)>;

/// Empty outside the CI systems that headroom knows.
JobIdentity identify_job(const Environment& variables = environment);

/// The job of GitLab's Docker executor that a container belongs to.
std::optional<JobIdentity> job_of(const ContainerFacts& container);

/// The process that lasts as long as the job whose hook has this lineage.
pid_t job_process(CiSystem system, const std::vector<ProcessFacts>& lineage);

}  // namespace headroom
