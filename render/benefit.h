#pragma once

#include <string>
#include <vector>

#include "core/reports/benefit.h"

namespace headroom {

/// "about 12m 05s saved", or how much more headroom lost.
std::string saving_text(const Benefit::Replayed& replayed);

/// A sentence for each thing that headroom did, and one for the estimate.
std::vector<std::string> benefit_sentences(const Benefit& benefit);

std::string benefit_text(const Benefit& benefit);
std::string benefit_markdown(const Benefit& benefit);
/// A report's JSON with the member "benefit".
std::string with_benefit(const std::string& report, const Benefit& benefit);

}  // namespace headroom
