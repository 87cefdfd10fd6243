// Job pods on a real kubelet, three at a time, pull and write five times the size of the node's disk: with the chart
// installed, or with the kubelet alone. Both keep their defaults. With the chart, it also counts what the agent asks of
// the API server and gives to Prometheus, under that load and then idle.
//
//   pods_benchmark headroom|kubelet

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <numeric>
#include <random>
#include <thread>

#include "base/error.h"
#include "base/http.h"
#include "base/parallel.h"
#include "benchmarks/command_line.h"
#include "benchmarks/registry_log.h"
#include "tests/support/job_pods.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;

constexpr int kJobs = 60;
constexpr int kAtOnce = 3;
constexpr int kImages = 24;
/// The jobs that bring no new image use one of these.
constexpr int kFavourites = 6;
constexpr Bytes kDisk = gib(2);
/// On the node an image takes twice this, as its blob stays beside its files.
constexpr Bytes kImageSize = mib(50);
/// A job writes this much in each of its seconds, half to its `emptyDir` and half to its writable layer.
constexpr int kMibEachSecond = 32;
constexpr int kSeconds = 4;
constexpr Duration kRetryTime = 5s;
constexpr Duration kIdleTime = 10min;

/// The number of each job's image. The same in every run.
std::vector<int> order_of_images() {
  std::vector<int> order(kJobs);
  std::iota(order.begin(), order.begin() + kImages, 0);
  for (int i = kImages; i < kJobs; ++i) order[i] = i % kFavourites;
  std::ranges::shuffle(order, std::mt19937{1});  // NOLINT(cert-msc*): both sides must get the same jobs.
  return order;
}

bool has_disk_pressure(const LabCluster& cluster) {
  return std::ranges::any_of(cluster.get("/api/v1/nodes/node1")["status"]["conditions"].elements(), [](const Json& it) {
    return it["type"].string() == "DiskPressure" && it["status"].string() == "True";
  });
}

void run_jobs(const LabCluster& cluster, const LabRegistry& registry, const LoopFilesystem& disk) {
  std::vector<std::string> images(kImages);
  for (int i = 0; i < kImages; ++i)
    images[i] =
        push(make_image({shell_layer(), noise_layer(kImageSize, i)}), fmt::format("{}/job:{}", registry.host(), i));
  const std::string script = fmt::format(
      "for i in $(seq {}); do for to in /work /tmp; do dd if=/dev/zero of=$to/$i bs=1M count={}; done; sleep 1; done",
      kSeconds, kMibEachSecond / 2);
  const std::vector<int> order = order_of_images();
  const Bytes size = disk.used().bytes + disk.available().bytes;
  const Bytes load = kImageSize * (2 * kImages) + mib(kMibEachSecond) * (kSeconds * kJobs);
  fmt::print("{} jobs pull and write {} on a disk of {}\n", kJobs, to_string(load), to_string(size));

  std::atomic<int> next{0};
  std::atomic<int> evicted{0};
  std::atomic<int> failed{0};
  std::atomic<int> refused{0};
  std::atomic<int> pressed_seconds{0};
  const Stopwatch clock;
  const std::jthread watcher{[&](const std::stop_token& stop) {
    while (sleep_for(1s, stop)) pressed_seconds += has_disk_pressure(cluster) ? 1 : 0;
  }};
  parallel_for(kAtOnce, kAtOnce, [&](std::size_t) {
    for (int i = next++; i < kJobs; i = next++) {
      for (int attempt = 0;; ++attempt) {
        JobPod job{fmt::format("job-{}-{}", i, attempt), images[order[i]], script};
        const RunningPod pod{cluster, job.of_gitlab(fmt::format("acme/{}", order[i]))};
        const Json status = pod.await_end(20min);
        if (status["phase"].string() == "Succeeded") break;
        // The kubelet also says "Evicted" of a pod that it never started. Its job is not lost, and gets a new pod.
        if (status["message"].string().starts_with("Pod was rejected")) {
          ++refused;
          sleep_for(kRetryTime);
          continue;
        }
        ++(status["reason"].string() == "Evicted" ? evicted : failed);
        const std::string why = status["message"].string() + cluster.try_run({"logs", pod.name(), "--tail=4"}).out;
        fmt::print("job {} fails after {:.0f} s: {}\n", i, to_seconds(clock.elapsed()), why);
        break;
      }
    }
  });
  const Downloads pulled = downloads_from(registry);
  fmt::print("{} pods refused at their start\n", refused.load());
  fmt::print("{} evicted, {} failed otherwise; {} pulled, {} of it again; {:.0f} s, {} of them under disk pressure\n",
             evicted.load(), failed.load(), to_string(pulled.all), to_string(pulled.again), to_seconds(clock.elapsed()),
             pressed_seconds.load());
}

/// Prints the agent's requests in the audit log after its first `seen` events, and moves `seen` to the end.
void print_requests(const LabCluster& cluster, std::string_view when, std::size_t& seen) {
  const std::vector<Json> events = cluster.audit_log();
  std::map<std::string, int> counts;
  for (; seen < events.size(); ++seen) {
    const Json& event = events[seen];
    if (event["stage"].string() == "RequestReceived")
      ++counts[event["verb"].string() + " " + event["objectRef"]["resource"].string()];
  }
  fmt::print("requests {}:", when);
  for (const auto& [request, count] : counts) fmt::print(" {} {};", count, request);
  fmt::print("\n");
}

void print_metrics(const PublishedChart& chart) {
  const std::string text =
      send({.url = fmt::format("http://{}:9959/metrics", chart.pod()["status"]["podIP"].string())}).body;
  const auto series = std::ranges::count_if(split(text, '\n'), [](std::string_view line) { return line[0] != '#'; });
  fmt::print("a scrape has {} series in {}\n", series, to_string(Bytes{text.size()}));
}

/// The processor time and the memory of the agent's container so far, as the kubelet has them.
void print_usage(const LabCluster& cluster) {
  for (const Json& pod : cluster.get("/api/v1/nodes/node1/proxy/stats/summary")["pods"].elements()) {
    if (pod["podRef"]["namespace"].string() != PublishedChart::kNamespace) continue;
    fmt::print("the agent has used {:.1f} s of a core, and holds {}\n",
               pod["cpu"]["usageCoreNanoSeconds"].number() / 1e9, to_string(pod["memory"]["rssBytes"].bytes()));
  }
}

void run(const std::vector<std::string>& arguments) {
  const std::string side = join(arguments, " ");
  if (side != "headroom" && side != "kubelet") throw Error{ErrorKind::failed, "usage: pods_benchmark headroom|kubelet"};
  const LoopFilesystem disk{"ext4-in-memory", kDisk};
  const LabCluster cluster{disk.path()};
  const LabRegistry registry;
  if (side == "kubelet") return run_jobs(cluster, registry, disk);

  const LabRegistry own_registry;
  const PublishedChart chart{cluster, own_registry};
  std::size_t seen = 0;
  chart.install();
  print_requests(cluster, "at the start", seen);
  run_jobs(cluster, registry, disk);
  print_requests(cluster, "during the jobs", seen);
  print_metrics(chart);
  print_usage(cluster);
  sleep_for(kIdleTime);
  print_requests(cluster, fmt::format("in {:.0f} idle seconds", to_seconds(kIdleTime)), seen);
  print_usage(cluster);
}

}  // namespace
}  // namespace headroom::test

int main(int argc, char** argv) {
  const int exit_code = headroom::test::run_in_lab(argc, argv, headroom::test::run);
  fmt::print("load average {}", headroom::read_file("/proc/loadavg").value_or("unknown\n"));
  return exit_code;
}
