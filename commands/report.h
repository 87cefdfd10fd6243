#pragma once

#include <vector>

#include "commands/arguments.h"
#include "core/jobs/budget.h"

namespace headroom {

/// From `--budget` or the repository's file, and from the flags. Throws a usage error for a bad one.
Budgets read_budgets(const Arguments& arguments);

/// Accounts for the `chosen` jobs as the arguments say, also in the step summary. `jobs` has their earlier runs.
Reply report_on(const Arguments& arguments, const std::vector<Lease>& chosen, const std::vector<Lease>& jobs,
                const Budgets& budgets);

}  // namespace headroom
