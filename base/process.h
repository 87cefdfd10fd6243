#pragma once

#include <sys/types.h>

#include <csignal>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/files.h"

namespace headroom {

/// A program to run. No shell reads the arguments.
struct Invocation {
  std::vector<std::string> arguments;              ///< The first is the program, looked up on PATH.
  std::map<std::string, std::string> environment;  ///< Set on top of this process's own.
  std::optional<Path> folder;
  std::string input;
  Duration timeout = std::chrono::minutes{1};
};

struct ProcessResult {
  int exit_code = 0;  ///< 128 plus the signal's number, if one ended it.
  std::string out;
  std::string err;
};

/// A child in a process group of its own, with its output captured. The group is killed if the child is dropped
/// before it has ended.
class Process {
 public:
  /// Throws if the program cannot be started.
  explicit Process(const Invocation& invocation);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t pid() const { return pid_; }
  bool running();
  void signal(int number);

  /// What it has written to stderr so far.
  std::string err() const;

  /// Waits for the end. Throws an `unreachable` error once the invocation's timeout has passed in this call.
  ProcessResult wait();

 private:
  std::string program_;
  Duration timeout_;
  Fd out_;
  Fd err_;
  pid_t pid_ = 0;
  std::optional<int> exit_code_;
};

inline ProcessResult run_process(const Invocation& invocation) { return Process{invocation}.wait(); }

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
  int run(const std::vector<std::string>& arguments, Duration interval, const std::function<void()>& tick);
  /// Whether a signal that asks for an end has come meanwhile.
  bool was_interrupted() const { return interrupted_; }

 private:
  sigset_t passed_on_{};
  sigset_t before_{};
  bool interrupted_ = false;
};

/// Starts a program that outlives this one, with no terminal or output, and with no input unless that is given.
pid_t start_detached(const std::vector<std::string>& arguments, const Fd& input = {});

}  // namespace headroom
