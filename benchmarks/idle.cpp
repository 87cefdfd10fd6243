// What an agent costs while nothing happens, on a host with 1,000 images whose metrics are scraped every 15 s. It is
// watched for a little longer than the time between two of its scans, beside the engine's own daemon.
//
//   idle_benchmark [classic|containerd]

#include "benchmarks/footprint.h"
#include "tests/support/served_agent.h"

int main(int argc, char** argv) try {
  using namespace headroom;
  using namespace headroom::test;
  using namespace std::chrono_literals;
  enter_lab(argv);
  const DockerStore store = argc > 1 && argv[1] == name_of(DockerStore::containerd) ? DockerStore::current_containerd
                                                                                    : DockerStore::current_classic;
  const std::string address = free_address();
  const DockerHost host{{.store = store,
                         .size = gib(2),
                         .config = fmt::format("prune_unpushed = ['*']\n[http]\nlisten = '{}'\n", address)}};
  load_images(host, 1000);
  RunningAgent agent{host.headroom};
  sleep_for(10s);

  const Footprint ours{agent.process().pid()};
  const Footprint theirs{host.docker.pid("dockerd")};
  const Stopwatch clock;
  for (; clock.elapsed() < 310s; sleep_for(15s)) {
    if (!fetch(address, "/metrics").ok()) throw Error{ErrorKind::failed, agent.log()};
  }
  const auto report = [&](const char* name, const Footprint& before, const Footprint& after) {
    fmt::print("{}: {:.3f}% of a core, {} resident, at most {}\n", name,
               100 * (after.cpu_seconds - before.cpu_seconds) / to_seconds(clock.elapsed()), to_string(after.memory),
               to_string(after.most_memory));
  };
  report("agent", ours, Footprint{agent.process().pid()});
  report("dockerd", theirs, Footprint{host.docker.pid("dockerd")});
  fmt::print("{} store, {} items\n", name_of(store), host.headroom.json({"du", "--all"})["items"].elements().size());
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
