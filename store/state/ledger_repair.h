#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/files.h"

namespace headroom {

/// Reads the whole ledger, and says what is wrong with it. Nothing if it is sound or was never written. Trouble that
/// is not damage, such as a newer format, is thrown.
std::optional<std::string> ledger_damage(const Path& file);

struct LedgerRepair {
  Path kept_as;                   ///< The damaged file.
  std::vector<std::string> pins;  ///< Those that were salvaged.
  bool has_all_pins = false;
  std::vector<std::string> lost_tables;  ///< The others that start empty.
};

/// Replaces a damaged ledger with a new one that holds each pin that can be read, and each other table that is whole.
/// At no moment is there no ledger, which would mean no pins. Close your own connection to it first.
LedgerRepair repair_ledger(const Path& file, TimePoint now);

}  // namespace headroom
