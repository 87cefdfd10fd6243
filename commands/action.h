#pragma once

#include <vector>

#include "commands/arguments.h"

/// The two steps of the GitHub Action. Only bad input and a budget end them with an error.
namespace headroom {

std::vector<Option> action_start_options();

Reply run_action_start(const Arguments& arguments);
Reply run_action_finish(const Arguments& arguments);

}  // namespace headroom
