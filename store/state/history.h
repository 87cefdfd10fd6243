#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "store/database.h"

namespace headroom {

/// The uses of an item that headroom has seen, which its source may not remember.
struct UseRecord {
  TimePoint last;
  std::uint64_t count = 0;
  double recent = 0;  ///< As `Item::recent_uses`.
  std::string name;   ///< By which a later item takes these uses over.
  bool gone = false;  ///< The item was removed, and may come back.

  bool operator==(const UseRecord&) const = default;
};

/// By item id.
using UseRecords = std::unordered_map<std::string, UseRecord>;

/// Which item was used when, for `replay`.
struct UseHistory {
  struct Use {
    TimePoint time;
    std::string item;
  };

  std::vector<Use> uses;
  /// What each item was at its latest use. To be added, it must have those that were used and their parents.
  std::unordered_map<std::string, std::string> descriptions;
};

/// The oldest uses go once there are more than this, or their items' descriptions are longer than this in all.
constexpr std::int64_t kMostHistoryUses = 100'000;
constexpr Bytes kMostHistoryText = mib(32);

/// In the order of time.
UseHistory read_history(Database& database);
void append_history(Database& database, const UseHistory& more);

}  // namespace headroom
