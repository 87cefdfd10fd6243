#pragma once

#include <string>
#include <vector>

#include "core/config/http_config.h"
#include "core/planner/steps/build_spec.h"
#include "model/engine.h"

namespace headroom {

/// What runs a build, as far as that decides how it reaches a cache.
struct BuilderAtHand {
  EngineKind kind = EngineKind::containerd;
  std::string name;       ///< A buildx builder's; empty for an engine's own.
  bool isolated = false;  ///< It is in a container whose loopback is not the host's.
};

/// Where a build's cache goes in the agent's registry.
struct CacheSlot {
  std::string repository;
  std::string tag;
  std::string bake_target;  ///< Set where the flags are for `docker buildx bake`.
};

/// One for each build that exports no cache yet. An export replaces its tag, so builds that differ in their stage or
/// platforms get different ones.
std::vector<CacheSlot> cache_slots(const std::vector<BuildSpec>& specs, bool from_bake);

struct CacheAdvice {
  std::vector<std::string> flags;  ///< Words of a command line: each flag, then its value.
  std::vector<std::string> notes;  ///< What else it takes for them to work.

  /// For people: each flag with its value, then the notes.
  std::vector<std::string> lines() const;
};

CacheAdvice advise_cache(const HttpConfig& http, const BuilderAtHand& builder, const std::vector<CacheSlot>& slots);

}  // namespace headroom
