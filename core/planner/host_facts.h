#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "base/json.h"
#include "core/host/host.h"
#include "core/planner/sizes/runner.h"

/// The planner runs as its caller, who may not be able to read the engines' folders. It asks two questions of whoever
/// can: the agent, or the command itself.
namespace headroom {

constexpr std::string_view kFactsOperation = "plan-facts";
constexpr std::string_view kPruneOperation = "plan-prune";

/// Has one of the two operations carried out.
using AskHost = std::function<Json(std::string_view operation, const Json& parameters)>;

/// The operations. They change nothing but the index.
Json answer_facts(Host& host, const Json& parameters);
Json answer_prune(Host& host, const Json& parameters);

struct ThisHost {
  Runner runner;
  bool has_engine = false;            ///< Otherwise the runner has an empty one where Docker would put it.
  std::vector<std::string> problems;  ///< Why an engine that should be there could not be read.
  std::string spare;                  ///< What `expand` would give, if another disk has room.
};

/// Picks the buildx builder of this name, else an engine of this kind, else the first engine.
ThisHost ask_facts(const AskHost& ask, const std::string& builder, std::optional<EngineKind> kind);

struct PruneOffer {
  std::vector<Space> most;              ///< All that a prune could free on each of the runner's disks.
  std::vector<RemovalRecord> removals;  ///< For what was wanted.
};

/// What a prune could do for a build that relies on the chain IDs, blobs and records in `keep`.
PruneOffer ask_prune(const AskHost& ask, const Runner& runner, const std::set<std::string>& keep,
                     const std::vector<Space>& wanted);

}  // namespace headroom
