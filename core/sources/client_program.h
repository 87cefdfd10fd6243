#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/process.h"

namespace headroom {

/// The longest wait for an engine's answer to a question, and to a removal.
constexpr Duration kQuestionTimeout = std::chrono::seconds{20};
constexpr Duration kRemovalTimeout = std::chrono::minutes{5};

/// Runs an engine's own client, already aimed at the engine, with further arguments.
using ClientProgram = std::function<ProcessResult(const std::vector<std::string>& arguments, Duration timeout)>;

/// The client that `command` starts on this host.
ClientProgram local_client(std::vector<std::string> command);

/// A client's stdout. Throws with the client's own words unless it succeeded; `action` is like "buildctl prune".
std::string checked_output(ProcessResult result, std::string_view action);

}  // namespace headroom
