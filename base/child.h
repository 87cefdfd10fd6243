#pragma once

#include <csignal>
#include <functional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/files.h"

namespace headroom {

/// Runs a program in this one's place: with its input, output and terminal, and with the signals that are sent to
/// this process. Make it before any other thread, as it blocks those signals for as long as it lives.
class Foreground {
 public:
  Foreground();
  Foreground(const Foreground&) = delete;
  Foreground& operator=(const Foreground&) = delete;
  ~Foreground();

  /// The program's exit code as a shell gives it: 128 plus a signal's number, 127 if there is no such program, 126 if
  /// it cannot be run. `tick` is called every `interval` meanwhile.
  int run(std::vector<std::string> arguments, Duration interval, const std::function<void()>& tick);
  /// Whether a signal that asks for an end has come meanwhile.
  bool was_interrupted() const { return interrupted_; }

 private:
  sigset_t passed_on_{};
  sigset_t before_{};
  bool interrupted_ = false;
};

/// Starts a program that outlives this one, with no terminal or output, and with no input unless that is given.
pid_t start_detached(std::vector<std::string> arguments, const Fd& input = {});

}  // namespace headroom
