#pragma once

#include <set>
#include <string>
#include <vector>

#include "base/files.h"

namespace headroom {

/// The pins once more, in a file beside the ledger. Without it, a ledger that was deleted or replaced by an older one
/// would look like one with fewer pins. Only whoever holds the state folder's lock may change it.
class PinCopy {
 public:
  explicit PinCopy(const Path& state_folder) : file_{state_folder / "pins.json"} {}

  /// After the ledger has the pin.
  void add(const std::string& pattern) const;
  /// Before the ledger loses the pin.
  void remove(const std::string& pattern) const;

  /// The pins that are not among the ledger's.
  std::vector<std::string> lost(const std::vector<std::string>& in_ledger) const;
  /// Throws `corrupt` if there are any.
  void check(const std::vector<std::string>& in_ledger) const;

 private:
  std::set<std::string> read() const;
  void write(const std::set<std::string>& pins) const;

  Path file_;
};

}  // namespace headroom
