// Times docker push and docker pull against the agent's registry and against Debian's, in turns.
// Usage: registry_benchmark "$(benchmarks/cache-layers)" [containerd|classic] [ROUNDS]

#include <fmt/core.h>

#include <array>
#include <cstdio>

#include "base/text.h"
#include "benchmarks/timing.h"
#include "tests/support/docker_host.h"
#include "tests/support/served_cache.h"

namespace headroom::test {
namespace {

constexpr int kBuilds = 3;

struct Cost {
  double seconds = 0;
  double server_cpu = 0;
};

/// One of the two registries, and what has been spent on it.
struct Peer {
  std::string host;
  pid_t pid = 0;
  Cost push;
  Cost pull;
};

double cpu_seconds(pid_t pid) {
  const std::string stat = read_file(fmt::format("/proc/{}/stat", pid)).value();
  const std::vector<std::string_view> fields = split(std::string_view{stat}.substr(stat.rfind(')') + 2), ' ');
  const std::uint64_t ticks = parse_unsigned(fields[11]).value() + parse_unsigned(fields[12]).value();
  return static_cast<double>(ticks) / static_cast<double>(::sysconf(_SC_CLK_TCK));
}

Invocation patient(Invocation invocation) {
  invocation.timeout = std::chrono::minutes{20};
  return invocation;
}

void measure(const Invocation& invocation, const Peer& peer, Cost& total) {
  ::sync();
  const double before = cpu_seconds(peer.pid);
  const double seconds = seconds_of(patient(invocation));
  total.seconds += seconds;
  total.server_cpu += cpu_seconds(peer.pid) - before;
  fmt::print("  {}: {:.2f} s\n", join({invocation.arguments.end() - 2, invocation.arguments.end()}, " "), seconds);
  std::fflush(stdout);
}

/// So that each pull is served from a recipe, with the original gone.
void deduplicate(const Headroom& headroom, int layers) {
  output_of(patient(headroom.invocation({"cache", "gc"})));
  const Json stats = headroom.json({"cache", "stats"});
  if (stats["pending_blobs"].integer() == 0 && stats["deduplicated_blobs"].integer() == layers) return;
  throw Error{ErrorKind::failed, "the layers were not deduplicated: " + stats.dump()};
}

/// Takes the three builds through two empty registries. `peers` are headroom, then its peer.
void run_round(const LabDocker& docker, const Path& layers, int round, std::array<Peer, 2>& peers) {
  const std::string address = free_address();
  const Headroom headroom{fmt::format(
      "ballast = 0\n[watermarks]\nlow = 0\nhigh = 0\n[http]\nlisten = \"{}\"\nanonymous_push = true\n", address)};
  RunningAgent agent{headroom};
  const LabRegistry registry;
  std::tie(peers[0].host, peers[0].pid) = std::pair{address, agent.process().pid()};
  std::tie(peers[1].host, peers[1].pid) = std::pair{registry.host(), registry.pid("registry")};
  fmt::print("headroom is at {}, docker-registry at {}\n", address, registry.host());

  for (int build = 1; build <= kBuilds; ++build) {
    const std::array turns{&peers[(round + build) % 2], &peers[(round + build + 1) % 2]};
    const auto name_at = [&](const Peer* peer) { return fmt::format("{}/app:{}", peer->host, build); };
    const auto run = [&](const std::vector<std::string>& words) { output_of(patient(docker.invocation(words))); };
    run({"import", layers / fmt::format("{}.go.gz", build), name_at(turns[0])});
    run({"tag", name_at(turns[0]), name_at(turns[1])});
    // headroom's background work waits for a lull, and would run beside a later push to its peer.
    for (Peer* peer : turns) {
      measure(docker.invocation({"push", name_at(peer)}), *peer, peer->push);
      if (peer == peers.data()) deduplicate(headroom, build);
    }
    run({"rmi", name_at(turns[0]), name_at(turns[1])});
    for (Peer* peer : turns) {
      measure(docker.invocation({"pull", name_at(peer)}), *peer, peer->pull);
      run({"rmi", name_at(peer)});
    }
  }
}

void report(const char* title, const Cost& ours, const Cost& theirs, int count) {
  fmt::print("{}: headroom {:.2f} s, docker-registry {:.2f} s, ratio {:.2f}; the server's CPU {:.2f} s and {:.2f} s\n",
             title, ours.seconds / count, theirs.seconds / count, ours.seconds / theirs.seconds,
             ours.server_cpu / count, theirs.server_cpu / count);
}

void run(const Path& layers, DockerStore store, int rounds) {
  const LabDocker docker{store, {}};
  std::array<Peer, 2> peers;
  for (int round = 0; round < rounds; ++round) run_round(docker, layers, round, peers);
  fmt::print("{} store, mean of {} transfers each\n", name_of(store), rounds * kBuilds);
  report("push", peers[0].push, peers[1].push, rounds * kBuilds);
  report("pull", peers[0].pull, peers[1].pull, rounds * kBuilds);
  fmt::print("load average {}", read_file("/proc/loadavg").value_or("unknown\n"));
}

}  // namespace
}  // namespace headroom::test

int main(int argc, char** argv) try {
  using namespace headroom::test;
  if (argc < 2) throw std::invalid_argument{"usage: registry_benchmark LAYERS [containerd|classic] [ROUNDS]"};
  enter_lab(argv);
  const bool classic = argc > 2 && std::string_view{argv[2]} == "classic";
  run(argv[1], classic ? DockerStore::classic : DockerStore::containerd, argc > 3 ? std::stoi(argv[3]) : 2);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
