#include "tests/support/collision.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "os/freezer.h"

namespace headroom::test {

using namespace std::chrono_literals;

Collision::Collision() {
  start("idle", "sleep 3600");
  for (const char* name : {"one", "two"}) start(name, kEndlessWriting);
  host.leave_available(mib(50));
}

void Collision::start(const std::string& name, const std::string& script, const std::vector<std::string>& flags) {
  std::vector<std::string> words{"run", "--detach", "--network=none", "--name=" + name};
  words.insert(words.end(), flags.begin(), flags.end());
  words.insert(words.end(), {host.base, "sh", "-c", script});
  host.docker.run(words);
  pids_[name] = trim(host.docker.run({"inspect", "--format={{.State.Pid}}", name}));
}

bool Collision::is_paused(const std::string& name) const {
  return read_file(fmt::format("/proc/{}/cgroup", pids_.at(name))).value_or("").find(Freezer::kPrefix) !=
         std::string::npos;
}

Duration Collision::interrupt_agent(int signal, std::mt19937& dice) const {
  const auto await = [&](bool paused) {
    const Stopwatch waited;
    for (; any_paused() != paused; sleep_for(1ms)) {
      if (is_paused("idle")) throw Error{ErrorKind::failed, "a container that writes nothing was paused"};
      if (waited.elapsed() > 90s)
        throw Error{ErrorKind::failed, paused ? "nothing was paused" : "a writer stays paused"};
    }
    return waited.elapsed();
  };
  Process agent{host.headroom.invocation({"agent"})};
  await(true);
  // Half of them in the first moments, in which processes are moved, and the others while one is let go or held.
  sleep_for(1us * (dice() % (dice() % 2 == 0 ? 20'000 : 1'000'000)));
  agent.signal(signal);
  const Duration stayed = await(false);
  sleep_for(20ms);  // A pause that was under way may only now take effect.
  return any_paused() ? stayed + 20ms + await(false) : stayed;
}

}  // namespace headroom::test
