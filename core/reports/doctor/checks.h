#pragma once

#include "core/reports/doctor/doctor.h"

/// To add a check, write its function and list it in doctor.cpp, which fills in `Finding::check`.
namespace headroom {

inline Finding advice(std::string summary, std::vector<std::string> details) {
  return {{}, Finding::Level::advice, std::move(summary), std::move(details)};
}

inline Finding problem(std::string summary, std::vector<std::string> details = {}) {
  return {{}, Finding::Level::problem, std::move(summary), std::move(details)};
}

// setup.cpp
Findings check_configuration(const Surroundings& surroundings);
Findings check_agent(const Surroundings& surroundings);
Findings check_hooks(const Surroundings& surroundings);

// access.cpp
Findings check_rights(const Examination& examination);
Findings check_sources(const Examination& examination);
Findings check_watermarks(const Examination& examination);
Findings check_emulators(const Examination& examination);

// waste.cpp
Findings check_containerd_root(const Examination& examination);
Findings check_container_logs(const Examination& examination);
Findings check_filesystems(const Examination& examination);
Findings check_spare_disks(const Examination& examination);

// debris.cpp
Findings check_debris(const Examination& examination);
Findings check_temporary_folders(const Examination& examination);

// defences.cpp
Findings check_brake(const Examination& examination);
Findings check_builder_limits(const Examination& examination);
Findings check_kubelet(const Examination& examination);

// ledger.cpp
Findings check_ledger(const Examination& examination);

// registry.cpp
Findings check_cache_flags(const Examination& examination);
Findings check_secrets(const Examination& examination);

}  // namespace headroom
