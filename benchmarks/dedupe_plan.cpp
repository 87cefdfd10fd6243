// The memory and time that dedupe takes to match the files of a large host, from an index that holds their hashes.

#include <fmt/core.h>
#include <malloc.h>

#include <ctime>
#include <thread>

#include "core/dedupe/copies.h"
#include "tests/support/scratch.h"

namespace headroom {
namespace {

constexpr std::uint64_t kFilesPerLayer = 5000;
constexpr std::uint64_t kCopies = 5;

/// Each run of `kCopies` layers has the same files.
std::vector<Layer> fill(Index& index, std::uint64_t file_count) {
  std::vector<Layer> layers;
  const Index::Batch batch{index};
  for (std::uint64_t layer = 0; layer < file_count / kFilesPerLayer; ++layer) {
    std::vector<FileRecord> files;
    for (std::uint64_t i = 0; i < kFilesPerLayer; ++i) {
      const std::uint64_t content = (layer / kCopies * kFilesPerLayer + i + 1) * 0x9e3779b97f4a7c15ULL;
      files.push_back({fmt::format("usr/lib/python3/site-packages/package-{}/module-{}.py", i / 50, i),
                       kib(4) + Bytes{content >> 46}, fmt::format("{:016x}", content)});
    }
    layers.push_back({.root = "/layers", .path = std::to_string(layer), .form = LayerForm::snapshot, .stamp = "1"});
    index.save_layer(layers.back().key(), "1", {}, files);
  }
  return layers;
}

Bytes peak_memory() {
  const std::string status = read_file("/proc/self/status").value();
  return kib(std::stoull(status.substr(status.find("VmHWM:") + 6)));
}

void measure(std::uint64_t file_count) {
  const test::Scratch scratch;
  Index index{scratch / "index.db"};
  const std::vector<Layer> layers = fill(index, file_count);
  Pool pool{index, {.block = kib(4)}};
  for (const Layer& layer : layers) pool.layers.push_back(&layer);

  std::uint64_t duplicates = 0;
  const auto count = [&](const SharingPlan& plan) { duplicates += plan.steps.size(); };
  const std::clock_t start = std::clock();
  plan_in_rounds(pool, count);
  const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  fmt::print("{} files: {} duplicates in {:.1f} s of CPU, peak memory {}\n", file_count, duplicates, seconds,
             to_string(peak_memory()));

  std::stop_source stop;
  pool.stop = stop.get_token();
  std::jthread run{[&] { plan_in_rounds(pool, count); }};
  std::this_thread::sleep_for(std::chrono::duration<double>{seconds / 2});
  const Stopwatch stopping;
  stop.request_stop();
  run.join();
  fmt::print("  stopped half way in {:.0f} ms\n", to_seconds(stopping.elapsed()) * 1000);
}

}  // namespace
}  // namespace headroom

int main() {
  ::mallopt(M_ARENA_MAX, 1);  // Or the thread that is stopped would add a heap of its own to the next peak.
  for (const std::uint64_t files : {1'000'000, 5'000'000}) headroom::measure(files);
}
