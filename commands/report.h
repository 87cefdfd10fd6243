#pragma once

#include <vector>

#include "commands/arguments.h"
#include "core/jobs/budget.h"
#include "core/reports/benefit.h"

namespace headroom {

/// `--budget`, `--max-peak` and their like.
std::vector<Option> budget_options();

/// From `--budget` or the file of the repository that `folder` is in, and from the flags. That is the working folder
/// unless given. Throws a usage error for a bad one.
Budgets read_budgets(const Arguments& arguments, const Path& folder = {});

/// Accounts for the `chosen` jobs as the arguments say, also in the step summary. `jobs` has their earlier runs.
Reply report_on(const Arguments& arguments, const std::vector<Lease>& chosen, const std::vector<Lease>& jobs,
                const Budgets& budgets, const std::optional<Benefit>& benefit = {});

}  // namespace headroom
