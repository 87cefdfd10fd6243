#pragma once

#include <string>
#include <vector>

#include "core/planner/placement/plan.h"
#include "core/planner/steps/bake.h"

namespace headroom {

using CommandLine = std::vector<std::string>;

/// A plan's jobs as commands: each part is pushed by digest, and one merge for each target moves its tags.
struct Pipeline {
  struct Build {
    std::string id;
    PlannedJob job;
    /// The target with only this job's platforms, its own caches, and outputs that push without a tag.
    BuildSpec spec;
    std::string metadata_file;  ///< Where buildx leaves the digest; empty if nothing is pushed.
    std::string merge;          ///< The id of the merge that waits for it, if any.
    std::vector<CommandLine> commands;
  };
  struct Merge {
    std::string id;
    std::string target;
    std::vector<Reference> tags;
    std::vector<Platform> platforms;
    std::vector<std::size_t> builds;
    CommandLine command;
  };

  std::vector<Build> builds;
  std::vector<Merge> merges;
  bool bakes = false;  ///< Its builds have more in their bake files than their specs say.
};

struct PipelineOptions {
  BakeRequest bake;     ///< With files, the jobs run `buildx bake`.
  std::string builder;  ///< Empty: buildx's current one.
  std::string metadata_folder = "digests";
  /// Keeps every `shards`th target, starting at `shard`, which counts from 0.
  std::size_t shard = 0;
  std::size_t shards = 1;
};

/// Throws a usage error for a push without a tag.
Pipeline make_pipeline(const Plan& plan, const PipelineOptions& options);

/// `NAME=VALUE` for each build argument, and only `NAME` for one that comes from the environment.
std::vector<std::string> build_arguments(const BuildSpec& spec);
std::vector<std::string> build_contexts(const BuildSpec& spec);

}  // namespace headroom
