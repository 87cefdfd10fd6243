// Builds, pulls, cache pushes, prunes and dedupes, all at once on one small xfs disk that also holds the state. It
// prints the agent's footprint as it goes, and fails if any job, push or command does.
//
//   soak_benchmark [MINUTES]      (default: 30)

#include <atomic>
#include <thread>

#include "benchmarks/footprint.h"
#include "tests/support/ci_runner.h"
#include "tests/support/served_agent.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;

/// Together they are several times the disk's size.
constexpr int kKindsOfJob = 45;
constexpr std::size_t kParts = 6;

/// Does one thing again and again, and counts.
class Load {
 public:
  Load(std::string name, Duration pause, std::function<void(int)> action)
      : name_{std::move(name)}, thread_{[this, pause, action = std::move(action)](const std::stop_token& stop) {
          do {
            try {
              action(done_);
            } catch (const Error& error) {
              fmt::print("{} {} failed: {}\n", name_, done_.load(), error.what());
              ++failed_;
            }
            ++done_;
          } while (sleep_for(pause, stop));
        }} {}

  /// Returns how many failed.
  int finish() {
    thread_ = {};
    fmt::print("{}: {} done, {} failed\n", name_, done_.load(), failed_.load());
    return failed_;
  }

 private:
  std::string name_;
  std::atomic<int> done_{0};
  std::atomic<int> failed_{0};
  std::jthread thread_;
};

void push_and_pull(const std::string& address, int number) {
  const TestLayer layer = make_layer({{"same", noise(mib(2), 1)}, {"changed", noise(kib(500), number)}});
  push(make_image({layer}), fmt::format("{}/cache:{}", address, number % 10));
  if (fetch(address, "/v2/cache/blobs/" + layer.blob.descriptor.digest.string()).body != *layer.blob.content) {
    throw Error{ErrorKind::failed, "the layer came back wrong"};
  }
}

int soak(Duration length) {
  const std::string address = free_address();
  const DockerHost host{{.store = DockerStore::containerd,
                         .filesystem = "xfs",
                         .size = mib(700),
                         .config = fmt::format("ballast = '16MiB'\n{}[http]\nlisten = '{}'\nanonymous_push = true\n",
                                               kRunnerGroup, address),
                         .state_on_disk = true}};
  const std::string base = host.publish("base", {busybox_layer()});
  std::vector<std::string> scripts;
  scripts.reserve(kKindsOfJob);
  for (int i = 0; i < kKindsOfJob; ++i) scripts.push_back(busy_job(host, i, mib(40), base));
  RunningAgent agent{host.headroom};
  const std::deque<GithubRunner> runners = four_runners(host, "56MiB");

  std::atomic<int> next{0};
  std::deque<Load> loads;
  for (const GithubRunner& runner : runners) {
    loads.emplace_back("jobs", 6s, [&, on = &runner](int) {
      const int kind = next++ % kKindsOfJob;
      output_of(on->job(fmt::format("job-{}", kind), scripts[kind]));
    });
  }
  loads.emplace_back("cache pushes", 5s, [&](int number) { push_and_pull(address, number); });
  loads.emplace_back("scrapes", 5s, [&](int number) {
    if (!fetch(address, number % 2 == 0 ? "/metrics" : "/").ok()) throw Error{ErrorKind::failed, "it was refused"};
  });
  loads.emplace_back("dedupes", 60s, [&](int) { host.headroom.json({"dedupe"}); });
  loads.emplace_back("prunes", 45s, [&](int) {
    const ProcessResult result = host.headroom.run({"prune"});
    if (result.exit_code != 0 && result.exit_code != 3) throw Error{ErrorKind::failed, result.err};
  });

  std::vector<double> shares;  // Of a core, in each part.
  double cpu_before = Footprint{agent.process().pid()}.cpu_seconds;
  for (const Stopwatch clock; shares.size() < kParts;) {
    const Stopwatch part;
    sleep_for(length / kParts);
    const Footprint now{agent.process().pid()};
    shares.push_back((now.cpu_seconds - std::exchange(cpu_before, now.cpu_seconds)) / to_seconds(part.elapsed()));
    fmt::print("{:4.0f} s: {} resident (at most {}), {} descriptors, index {}, ledger {}, {} jobs, {:.1f}% of a core\n",
               to_seconds(clock.elapsed()), to_string(now.memory), to_string(now.most_memory), now.descriptors,
               to_string(Bytes{file_size(host.headroom.state() / "index.db")}),
               to_string(Bytes{file_size(host.headroom.state() / "ledger.db")}), next.load(), shares.back() * 100);
    std::fflush(stdout);
  }
  fmt::print("The agent's share of a core, last sixth / first: {:.2f}\n", shares.back() / shares.front());
  int failed = 0;
  for (Load& load : loads) failed += load.finish();
  const std::string metrics = fetch(address, "/metrics").body;
  const std::string log = agent.log();
  for (const std::string_view line : split(metrics, '\n')) {
    if (line.starts_with("headroom_removed")) fmt::print("{}\n", line);
  }
  for (const std::string_view line : split(log, '\n')) {
    if (line.find(" error: ") != std::string_view::npos || line.find("is full") != std::string_view::npos)
      fmt::print("{}\n", line);
  }
  fmt::print("{}", output_of(host.headroom.invocation({"cache", "verify"})));
  return failed;
}

}  // namespace
}  // namespace headroom::test

int main(int argc, char** argv) try {
  headroom::test::enter_lab(argv);
  return headroom::test::soak(std::chrono::minutes{argc > 1 ? std::stoi(argv[1]) : 30}) == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
