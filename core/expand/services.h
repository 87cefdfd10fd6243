#pragma once

#include <string>
#include <vector>

#include "core/expand/journal.h"

/// What `expand` asks of systemd.
namespace headroom {

constexpr const char* kAgentUnit = "headroom.service";

bool systemd_runs();

/// Those of these units that run. None where systemd does not.
std::vector<std::string> active_units(const std::vector<std::string>& units);
void stop_units(const std::vector<std::string>& units);
void start_units(const std::vector<std::string>& units);

/// The boot unit attaches the pool before each start of an engine, which fails if it cannot. It has a copy of this
/// program, since the one that runs now may be in a job's folder, or be uninstalled.
void install_boot_unit(const Journal& journal);
/// Whether it is installed, and is for the journal in this folder.
bool has_boot_unit(const Path& folder);
/// Leaves that of another journal.
void remove_boot_unit(const Path& folder);

}  // namespace headroom
