#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/engine.h"

namespace headroom {

/// A build as BuildKit's history has it. Cache records themselves name neither their Dockerfile nor their stage.
struct PastBuild {
  struct Step {
    std::string stage;        ///< Empty where the Dockerfile has only one.
    std::string instruction;  ///< "RUN make"
    TimePoint began;
    TimePoint ended;
    bool cached = false;
  };

  TimePoint began;
  TimePoint ended;
  std::string dockerfile;
  std::string remote;            ///< The URL of its context's Git repository, where buildx found one.
  std::set<std::string> images;  ///< The names and digests of its results.
  std::vector<Step> steps;
  std::set<std::string> layers;  ///< The digests of its results' compressed layers, where the store has them.
};

/// The latest builds among those that ended after `time`. Nothing if the history cannot be read.
std::optional<std::vector<PastBuild>> read_past_builds(const Engine& engine, TimePoint time);

/// Takes a step's name apart as the progress shows it, "[linux/amd64 build 2/4] RUN make". Other names give no
/// instruction.
PastBuild::Step step_named(std::string_view name);

}  // namespace headroom
