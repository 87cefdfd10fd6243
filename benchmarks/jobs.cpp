// Four runners work through pull and build jobs that write ten times the disk's size, beside one job that lasts the
// whole run: with headroom's hooks, the same on a disk that is large enough, and under a periodic
// `docker system prune -af`. Then it times the start hook.
//
//   jobs_benchmark [runners|hook]

#include <fmt/core.h>

#include <atomic>
#include <thread>

#include "base/parallel.h"
#include "benchmarks/registry_log.h"
#include "benchmarks/timing.h"
#include "tests/support/ci_runner.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;

constexpr int kJobs = 100;
/// Every fifth job repeats one of these, as real work does.
constexpr int kFavourites = 2;
constexpr Bytes kJobSize = mib(50);
constexpr Duration kPruneInterval = 10s;

void run_jobs(bool with_headroom, Bytes disk) {
  const DockerHost host{{.store = DockerStore::current_containerd,
                         .size = disk,
                         .config = "ballast = '8MiB'\n" + std::string{kRunnerGroup}}};
  const std::string base = host.publish("base", {busybox_layer()});
  std::vector<std::string> scripts;
  scripts.reserve(kJobs);
  for (int i = 0; i < kJobs; ++i)
    scripts.push_back(i % 5 == 4 ? scripts[i / 5 % kFavourites] : busy_job(host, i, kJobSize, base));

  std::optional<RunningAgent> agent;
  std::jthread cron;
  if (with_headroom) agent.emplace(host.headroom);
  const std::deque<GithubRunner> runners = four_runners(host, "56MiB");
  const GithubRunner slow{host, "slow"};
  if (!with_headroom) {
    for (const GithubRunner& runner : runners) put(runner.folder() / ".env", "");
    put(slow.folder() / ".env", "");
    cron = std::jthread{[&](const std::stop_token& stop) {
      while (sleep_for(kPruneInterval, stop)) host.docker.try_run({"system", "prune", "-af"});
    }};
  }

  std::atomic<int> no_space{0};
  std::atomic<int> lost{0};
  std::atomic<int> other{0};
  const auto count = [&](const ProcessResult& result) {
    if (result.exit_code == 0) return;
    const bool full = result.err.find("no space left") != std::string::npos;
    ++(full ? no_space : result.exit_code == 42 ? lost : other);
    if (with_headroom) fmt::print("{}", result.err);
  };
  const Stopwatch clock;
  Process long_job{slow.job(
      "long",
      fmt::format("docker pull -q {0}; until [ -e ../go ]; do sleep 1; done; docker image inspect {0} || exit 42",
                  host.publish("long", {noise_layer(mib(1), 1000)})))};
  std::atomic<int> next{0};
  parallel_for(runners.size(), runners.size(), [&](std::size_t number) {
    for (int i = next++; i < kJobs; i = next++)
      count(run_process(runners[number].job(fmt::format("job-{}", i), scripts[i])));
  });
  put(slow.folder() / "go", "");
  count(long_job.wait());
  fmt::print("{}: {} jobs on a disk of {}: {} hit ENOSPC, {} lost an image, {} failed otherwise; {} pulled; {:.0f} s\n",
             with_headroom ? "headroom" : "docker system prune -af", kJobs + 1,
             to_string(host.disk.used().bytes + host.disk.available().bytes), no_space.load(), lost.load(),
             other.load(), to_string(downloads_from(host.registry).all), to_seconds(clock.elapsed()));
  if (!with_headroom) return;
  Bytes written;
  for (const Json& job : host.headroom.json({"report", "--since", "1d"})["jobs"].elements())
    written += job["peak"].bytes();
  fmt::print("the jobs wrote {}\n", to_string(written));
}

void time_hook(DockerStore store) {
  const DockerHost host{{.store = store}};
  for (int i = 0; i < 100; ++i) host.pull(fmt::format("image-{}", i), {noise_layer(kib(8), i)});
  const RunningAgent agent{host.headroom};
  std::vector<double> hook;
  std::vector<double> images;
  for (int i = 0; i < 21; ++i) {
    hook.push_back(seconds_of(host.headroom.invocation({"hook", "job-started", "--need", "10MiB"})));
    output_of(host.headroom.invocation({"hook", "job-completed"}));
    images.push_back(seconds_of(host.docker.invocation({"images"})));
  }
  fmt::print("{} store, 100 images: hook job-started {:.3f} s, docker images {:.3f} s, ratio {:.2f}\n", name_of(store),
             median(hook), median(images), median(hook) / median(images));
}

}  // namespace
}  // namespace headroom::test

int main(int argc, char** argv) try {
  using namespace headroom::test;
  enter_lab(argv);
  const std::string_view only = argc > 1 ? argv[1] : "";
  for (const auto& [with_headroom, disk] :
       {std::pair{true, headroom::mib(400)}, {true, headroom::gib(20)}, {false, headroom::mib(400)}}) {
    if (only != "hook") run_jobs(with_headroom, disk);
    std::fflush(stdout);
  }
  for (const DockerStore store : {DockerStore::current_classic, DockerStore::current_containerd}) {
    if (only != "runners") time_hook(store);
  }
  fmt::print("load average {}", headroom::read_file("/proc/loadavg").value_or("unknown\n"));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
