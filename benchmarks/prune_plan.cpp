// The CPU time to plan a prune over 10,000 and 100,000 items: who holds what, the holds, the policy and the plan.
//
//   prune_plan_benchmark

#include <fmt/core.h>

#include <ctime>
#include <random>

#include "benchmarks/timing.h"
#include "tests/support/inventories.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;

constexpr int kRounds = 11;

/// Builds of one to eight steps on twenty bases, so that a base's holders grow with the host. A third of the builds
/// go on from an earlier one's first step, and a third leave an image. Each item holds all the layers beneath it.
Sketch host_with(std::size_t item_count) {
  constexpr std::size_t kBases = 20;
  std::mt19937_64 random{1};
  Sketch host;
  const auto add_step = [&](std::optional<std::size_t> parent, Duration idle) {
    std::vector<std::size_t> layers = parent ? host.items[*parent].layers : std::vector<std::size_t>{};
    layers.push_back(host.layer(kib(1 + random() % 200'000), 1 + random() % 5000));
    host.layers.back().took = 1s * (1 + random() % 100);
    Item& step = host.image(fmt::format("{:025x}", random()), std::move(layers), idle);
    step.kind = ItemKind::build_cache;
    step.restore = parent ? Restore::rebuild : Restore::pull;
    step.recent_uses = static_cast<double>(1 + random() % 5);
    if (parent) step.parents = {*parent};
    return host.items.size() - 1;
  };
  while (host.items.size() < kBases) add_step({}, 1h);
  for (std::vector<std::size_t> first_steps; host.items.size() < item_count;) {
    const Duration idle = 1min * (random() % 40'000);
    const bool goes_on = !first_steps.empty() && random() % 3 == 0;
    std::size_t last = goes_on ? first_steps[random() % first_steps.size()] : add_step(random() % kBases, idle);
    if (!goes_on) first_steps.push_back(last);
    for (std::uint64_t more = random() % 8; more > 0; --more) last = add_step(last, idle);
    if (random() % 3 == 0) host.image(fmt::format("app:{}", last), host.items[last].layers, idle);
  }
  return host;
}

double cpu_seconds_to_plan(const Sketch& host, double share) {
  Bytes used;
  for (const Inventory::LayerFacts& layer : host.layers) used += layer.size.bytes;
  const std::clock_t start = std::clock();
  if (!host.plan({{{used.scaled(share)}}}, {10min}).reaches_goal()) throw std::logic_error{"the plan misses its goal"};
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

void run() {
  const Sketch small = host_with(10'000);
  const Sketch large = host_with(100'000);
  for (const double share : {0.1, 0.9}) {
    std::vector<double> small_times;
    std::vector<double> large_times;
    for (int round = 0; round < kRounds; ++round) {
      small_times.push_back(cpu_seconds_to_plan(small, share));
      large_times.push_back(cpu_seconds_to_plan(large, share));
    }
    fmt::print("freeing {:.0f}%: 10,000 items {:.1f} ms, 100,000 items {:.1f} ms, ratio {:.1f}\n", share * 100,
               median(small_times) * 1e3, median(large_times) * 1e3, median(large_times) / median(small_times));
  }
}

}  // namespace
}  // namespace headroom::test

int main() try { headroom::test::run(); } catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
