#pragma once

#include "core/planner/python/python_steps.h"
#include "core/planner/sizes/writes.h"

namespace headroom {

/// What pip or uv writes for an install in `step`. `base` is the size of the image below, which may have some of the
/// packages already.
StepWrites writes_of_install(const PythonSteps::Found& found, const Step& step, Bytes base);

/// The same for `python -m venv` and `uv venv`. Nothing for another command.
std::optional<StepWrites> writes_of_new_environment(const ShellCommand& command, const Interpreter& python);

}  // namespace headroom
