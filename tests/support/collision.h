#pragma once

#include <map>
#include <random>

#include "tests/support/build_host.h"

namespace headroom::test {

/// Containers that keep writing on a disk that has no room left and nothing to prune. Of two, the brake lets one go
/// and holds the other for as long as it may.
class Collision {
 public:
  static constexpr const char* kEndlessWriting =
      "while true; do dd if=/dev/zero of=f bs=1M count=4 2>/dev/null; sleep 0.05; done";

  /// Starts the writers "one" and "two", and "idle", which writes nothing.
  Collision();

  /// Starts a further container. `flags` are those of `docker run`.
  void start(const std::string& name, const std::string& script, const std::vector<std::string>& flags = {});
  /// By the cgroups of its first process.
  bool is_paused(const std::string& name) const;
  bool any_paused() const { return is_paused("one") || is_paused("two"); }

  /// Starts an agent, and sends it `signal` at a random moment of its braking. Returns how long anything stayed paused.
  Duration interrupt_agent(int signal, std::mt19937& dice) const;

  BuildHost host{Builder::containerd};

 private:
  std::map<std::string, std::string> pids_;
};

}  // namespace headroom::test
