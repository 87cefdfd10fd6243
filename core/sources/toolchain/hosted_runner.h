#pragma once

#include <optional>
#include <string>

#include "base/clock.h"

namespace headroom {

/// Why this machine was not made from one of GitHub's runner images, if it was not.
std::optional<std::string> why_no_runner_image();

/// Why this process is not in a job on one of GitHub's hosted runners, if it is not. The image alone does not tell,
/// as people make self-hosted runners from it.
std::optional<std::string> why_not_hosted();

/// A hosted runner lives for one job, so whatever was used since then, that job has used.
TimePoint machine_started();

}  // namespace headroom
