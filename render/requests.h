#pragma once

#include <string>
#include <vector>

#include "core/jobs/pod_jobs.h"

/// Each project's `ephemeral-storage` request, as a part of a report. There is at least one.
namespace headroom {

std::string requests_text(const std::vector<StorageRequest>& requests);
std::string requests_markdown(const std::vector<StorageRequest>& requests);
/// A report's JSON with the member "requests".
std::string with_requests(const std::string& report, const std::vector<StorageRequest>& requests);

}  // namespace headroom
