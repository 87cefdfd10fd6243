#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "base/files.h"

namespace headroom::test {

/// What a store holds, by name. An absent fact is an empty one.
using Facts = std::map<std::string, std::string>;

/// Follows what a store has promised: for each fact, the values that it may have.
class Promises {
 public:
  using Allowed = std::map<std::string, std::set<std::string>>;
  enum class Lasting { through_a_power_cut, through_a_kill };

  /// Runs one operation, which may or may not have made `effects` true until it returns. If it fails, it is run once
  /// more, as a client would.
  void step(const Facts& effects, const std::function<void()>& operation,
            Lasting lasting = Lasting::through_a_power_cut);

  const Allowed& after(Lasting event) const { return event == Lasting::through_a_kill ? after_kill_ : after_cut_; }

  /// Called between a failure and the second try.
  std::function<void()> on_failure;

 private:
  Allowed after_kill_;
  Allowed after_cut_;
};

/// Some work on a store, to be disturbed at each of its writes, syncs, renames and removals in turn.
///
/// A quick trial takes an even sample of the changes. With `HEADROOM_FAULT_ROUNDS=N` it takes each one, and cuts the
/// power there N times with other unsynced data left.
struct FaultTrial {
  /// On one thread, and the same each time.
  std::function<void(const Path& folder, Promises&)> work;
  /// Opens the store anew, checks its invariants, and says what it holds.
  std::function<Facts(const Path& folder)> examine;
  /// Fills the folder before the work, undisturbed.
  std::function<void(const Path& folder)> prepare = [](const Path&) {};

  /// Checks what a power cut before each change would leave.
  void cut_each_change() const;
  /// Makes each change fail, and checks what is left at once, at the end of the work, and after a power cut then.
  void fail_each_change() const;
};

}  // namespace headroom::test
