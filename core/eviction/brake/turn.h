#pragma once

#include "base/files.h"

namespace headroom {

/// Decides which of the headrooms that share a state folder brakes: the agent, or else one of those that attend a job.
/// Two brakes could each hold the writer that the other has let go first.
class BrakeTurn {
 public:
  explicit BrakeTurn(const Path& state_folder);

  /// For the agent, until this ends.
  void take_over() const;
  /// For the others. True also where no lock can be had at all, as on a full disk.
  bool is_mine() const;

 private:
  Fd file_;
};

}  // namespace headroom
