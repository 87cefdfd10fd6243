#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/lease.h"

namespace headroom {

/// What one job took in its last runs, in a file that goes from one machine to the next.
class JobHistory {
 public:
  struct Run {
    Bytes peak;
    bool filled = false;      ///< It ended on a full disk.
    bool compressed = false;  ///< Its peak is that on a compressed filesystem.
    bool used_engine = false;
    std::optional<Bytes> need;  ///< For which room was made.
  };

  static constexpr std::size_t kRunsKept = 10;

  /// Throws for text that is no such history.
  static JobHistory parse(std::string_view text, std::string_view name);
  std::string text() const;

  void add(const Lease& lease, std::optional<Bytes> need, bool compressed);

  /// What the next run should have, if no compression helps it. Nothing without a run.
  std::optional<Bytes> need() const;
  /// Whether it is known that the job's data lies outside the engines.
  bool is_without_engine() const;
  /// The runs that compare with `lease`, as earlier records of its job, newest first.
  std::vector<Lease> records_before(const Lease& lease, bool compressed) const;

 private:
  std::vector<Run> runs_;  ///< Newest first.
};

}  // namespace headroom
