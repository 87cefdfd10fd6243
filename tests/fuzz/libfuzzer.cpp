// What libFuzzer calls. HEADROOM_FUZZ_TARGET names the target, whose seeds are written to HEADROOM_FUZZ_CORPUS.
// It ends after HEADROOM_FUZZ_SECONDS of processor time.

#include <fmt/core.h>
#include <sys/time.h>

#include <csignal>
#include <cstdlib>
#include <ctime>

#include "tests/fuzz/target.h"
#include "tests/support/scratch.h"

namespace {

/// Counted in processor time, which unlike libFuzzer's own limits does not depend on what else the machine does.
constexpr itimerval kLongestRun{.it_value = {.tv_sec = 10}};

const headroom::fuzz::Target& target() {
  static const auto chosen = headroom::fuzz::kTargets.at(headroom::environment("HEADROOM_FUZZ_TARGET").value())();
  return chosen;
}

void end_after(std::time_t seconds) {
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGUSR1;  // On which libFuzzer prints its figures and ends.
  const itimerspec due{.it_value = {.tv_sec = seconds}};
  timer_t timer{};
  if (::timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &timer) != 0 || ::timer_settime(timer, 0, &due, nullptr) != 0) {
    throw headroom::errno_error("start", "a timer");
  }
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const auto& seeds = target().seeds;
  if (const auto corpus = headroom::environment("HEADROOM_FUZZ_CORPUS")) {
    for (std::size_t i = 0; i < seeds.size(); ++i) headroom::test::put(fmt::format("{}/seed-{}", *corpus, i), seeds[i]);
  }
  std::signal(SIGPROF, [](int) { std::abort(); });
  if (const auto seconds = headroom::environment("HEADROOM_FUZZ_SECONDS")) end_after(std::stol(*seconds));
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  ::setitimer(ITIMER_PROF, &kLongestRun, nullptr);
  target().run({data, size});
  return 0;
}
