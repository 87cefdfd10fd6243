#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/planner/sizes/runner.h"
#include "core/planner/steps/build_spec.h"

namespace headroom {

/// What a job needs besides disk.
struct Needs {
  std::optional<Bytes> memory;
  std::optional<double> cpus;
  std::uint64_t gpus = 0;
  std::uint64_t kind_nodes = 0;
  std::optional<Duration> deadline;
};

/// What to plan, and for which machines.
struct PlanRequest {
  std::vector<BuildSpec> specs;
  Needs needs;

  std::optional<Amount> free;  ///< Plan for an empty engine with this much to use, and do not ask the host.
  std::optional<std::uint64_t> free_inodes;
  std::optional<EngineKind> engine;
  std::string builder;  ///< A buildx builder on this host; empty for the engine's own.
  std::optional<std::vector<Platform>> emulates;
  std::vector<Runner> pool;
  /// What `docker buildx version` prints. It is asked only where the answer changes a size.
  std::function<std::string()> buildx_version;

  /// The jobs go to a CI system: this host is not among the runners, and each has a container builder.
  bool for_ci = false;
  bool skip_unsupported = false;
};

/// Names a job in a way that is safe as a tag, a file name and a CI key, and that differs between targets.
std::string job_id(const BuildSpec& spec, const std::vector<Platform>& platforms);

/// The cache that one job has to itself, as exports to a shared one would replace each other.
Attributes cache_of_job(Attributes shared, const std::string& job);

}  // namespace headroom
