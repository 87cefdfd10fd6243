#pragma once

#include <string>
#include <vector>

#include "core/host/prune.h"

/// The preset `github-hosted`: the toolchains of a hosted runner as further sources.
namespace headroom {

/// `config` with every toolchain as a source, but those in `keep`.
Config with_toolchains(Config config, const std::vector<std::string>& keep);

/// The same for watching a job, which has the machine to itself: nothing goes until the disk is nearly full.
Config for_hosted_job(Config config, const std::vector<std::string>& keep);

/// A prune of the host's sources and the toolchains. Where the room is there, those are not even measured.
PruneReport prune_with_toolchains(Host& host, const PruneRequest& request, const std::vector<std::string>& keep,
                                  const std::stop_token& stop);

}  // namespace headroom
