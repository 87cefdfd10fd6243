// Kills or stops the agent 200 times at random moments of braking, and times how long a writer stays paused.

#include <fmt/core.h>

#include <csignal>

#include "benchmarks/timing.h"
#include "tests/support/collision.h"

int main(int /*argc*/, char** argv) try {
  using namespace headroom;
  test::enter_lab(argv);
  const test::Collision collision;
  std::mt19937 dice{1};
  for (const auto& [name, signal, times] :
       {std::tuple{"SIGKILL", SIGKILL, 100}, {"SIGSTOP", SIGSTOP, 50}, {"SIGTERM", SIGTERM, 50}}) {
    std::vector<double> seconds(times);
    for (double& each : seconds) each = to_seconds(collision.interrupt_agent(signal, dice));
    fmt::print("{} times {}: paused for another {:.3f} s at the median, and {:.3f} s at most\n", times, name,
               test::median(seconds), std::ranges::max(seconds));
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
