#pragma once

#include <string>
#include <vector>

#include "model/listing.h"
#include "store/database.h"

namespace headroom {

/// What no scan can rebuild: pins and history. For one thread at a time.
class Ledger {
 public:
  static constexpr std::string_view kFileName = "ledger.db";
  static std::span<const std::string_view> migrations();

  /// An empty path gives a ledger in memory.
  explicit Ledger(const Path& file);

  std::vector<std::string> pins();
  /// Whether that changed anything.
  bool pin(const std::string& pattern, TimePoint now);
  bool unpin(const std::string& pattern);

  /// Only the newest `kRemovalsKept` stay.
  void record(const std::vector<RemovalRecord>& removals);
  /// Newest first.
  std::vector<RemovalRecord> removals();

  static constexpr int kRemovalsKept = 10000;

 private:
  Database database_;
};

}  // namespace headroom
