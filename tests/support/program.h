#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "base/process.h"
#include "tests/support/scratch.h"

namespace headroom::test {

Path program_path();
Path source_folder();

/// The real program, with a state folder and a configuration of its own that discovers nothing.
class Headroom {
 public:
  /// `config` follows `discover = false`. The state is in a scratch folder unless `state` is given.
  explicit Headroom(const std::string& config = {}, const Path& state = {});

  void configure(const std::string& config);
  const Path& state() const { return state_; }

  Invocation invocation(const std::vector<std::string>& arguments) const;
  ProcessResult run(const std::vector<std::string>& arguments) const { return run_process(invocation(arguments)); }
  /// Runs with `--json`, and throws unless the exit code is the expected one.
  Json json(std::vector<std::string> arguments, int expected_exit_code = 0) const;

 private:
  Scratch scratch_;
  Path state_;
};

}  // namespace headroom::test
