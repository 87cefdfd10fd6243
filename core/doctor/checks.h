#pragma once

#include "core/doctor/doctor.h"

/// To add a check, write its function and list it in doctor.cpp, which fills in `Finding::check`.
namespace headroom {

/// Nothing where a check does not apply to this host.
using Findings = std::vector<Finding>;

// ledger.cpp
Findings check_ledger(const Examination& examination);

// registry.cpp
Findings check_cache_flags(const Examination& examination);
Findings check_secrets(const Examination& examination);

}  // namespace headroom
