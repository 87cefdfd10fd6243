#pragma once

#include <string>
#include <vector>

#include "core/jobs/budget.h"
#include "core/jobs/messages.h"

namespace headroom {

/// `report`. One job gets its whole account; several get a line each.
std::string report_text(const std::vector<JobAccount>& accounts);
std::string report_json(const std::vector<JobAccount>& accounts);
std::string report_markdown(const std::vector<JobAccount>& accounts);
std::string report_junit(const std::vector<JobAccount>& accounts);

/// One line on what a job was given.
std::string describe_admission(const Lease& lease, const std::string& basis);
std::string admission_json(const Admission& admission);

/// One line on what a job took.
std::string describe_result(const Lease& lease);
/// After a failure on a full disk: which filled, and what grew.
std::vector<std::string> describe_full_disk(const Lease& lease);

}  // namespace headroom
