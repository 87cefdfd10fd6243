#pragma once

#include <sys/types.h>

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

}  // namespace headroom
