// Replays the made-up workloads under each policy, and prints the time lost as a Markdown table.
//
//   policy_benchmark [FIRST_SEED [SEEDS]]

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "core/eviction/replay/replay.h"
#include "tests/support/workloads.h"

namespace headroom {
namespace {

/// The policy's constants were chosen on seeds below 100.
constexpr std::uint64_t kFirstSeed = 1001;
constexpr std::uint64_t kSeeds = 5;

/// One queue for images and cache records alike. No engine has this; it shows how much is gained by one budget alone.
Cleaner one_queue_cleaner() {
  const auto make_room = [](SimulatedDisk& disk, const CleaningRules& /*rules*/) { remove_oldest(disk, {}); };
  const auto tidy = [](SimulatedDisk& disk, const CleaningRules& rules) {
    if (disk.short_of(rules.low) == Bytes{}) return;
    remove_oldest(disk, rules.high,
                  [&](std::size_t item) { return disk.now() - disk.state(item).last_used >= rules.min_age; });
  };
  return {"one LRU queue", make_room, tidy};
}

/// The times at which each layer is needed.
std::vector<std::vector<TimePoint>> needs_of(const Trace& trace) {
  std::vector<std::vector<TimePoint>> needs(trace.layers.size());
  for (const Trace::Job& job : trace.jobs) {
    for (std::vector<std::size_t> pending = job.uses; !pending.empty();) {
      const Trace::Item& item = trace.items[pending.back()];
      pending.pop_back();
      for (const std::size_t layer : item.layers) needs[layer].push_back(job.time);
      pending.insert(pending.end(), item.parents.begin(), item.parents.end());
    }
  }
  return needs;
}

/// headroom's planning, told each layer's true time to come back and when it is next needed. It is greedy, and so a
/// mark to aim at rather than a bound.
Cleaner foresight_cleaner(const Trace& trace) {
  const auto make_policy = [needs = needs_of(trace)](const SimulatedDisk& disk, const SimulatedDisk::Scan& scan,
                                                     const Usage& usage) {
    std::vector<Policy::Stake> stakes(usage.chunks().size());
    for (std::size_t i = 0; i < scan.layers.size(); ++i) {
      const std::vector<TimePoint>& times = needs[scan.layers[i]];
      const auto next = std::ranges::upper_bound(times, disk.now());
      if (next == times.end()) continue;
      stakes[usage.chunk_of_layer(i).value()].loss +=
          disk.trace().layers[scan.layers[i]].seconds / to_seconds(*next - disk.now());
    }
    return Policy{std::move(stakes)};
  };
  return planning_cleaner("foresight", make_policy);
}

/// The ratios of one policy's time to another's.
class Ratios {
 public:
  void add(double ours, double theirs) { all_.push_back(std::max(ours, 1.0) / std::max(theirs, 1.0)); }

  void print(std::string_view what) const {
    double logarithms = 0;
    for (const double ratio : all_) logarithms += std::log(ratio);
    fmt::print("{}: geometric mean {:.3f}, worst {:.3f}\n", what,
               std::exp(logarithms / static_cast<double>(all_.size())), std::ranges::max(all_));
  }

 private:
  std::vector<double> all_;
};

void run(std::uint64_t first_seed, std::uint64_t seeds) {
  enum Column { ours, lru, prune_all, one_queue, foresight, columns };
  Ratios to_lru;
  Ratios to_lru_in_all;
  Ratios to_one_queue;
  Ratios foresight_in_all;
  fmt::print(
      "| Workload | Disk | First time | headroom | LRU | Prune all | One LRU queue | Foresight | headroom / LRU |\n"
      "|---|--:|--:|--:|--:|--:|--:|--:|--:|\n");
  for (const test::TraceMaker& workload : test::workloads()) {
    std::vector<Trace> traces;
    while (traces.size() < seeds) traces.push_back(workload.make(first_seed + traces.size()));
    for (const Bytes disk : workload.disks) {
      std::array<double, columns> hours{};
      double first_hours = 0;
      for (const Trace& trace : traces) {
        std::vector<ReplayOutcome> outcomes = compare_policies(trace, disk, {}).outcomes;
        outcomes.push_back(replay(trace, disk, {}, one_queue_cleaner()));
        outcomes.push_back(replay(trace, disk, {}, foresight_cleaner(trace)));
        const auto lost = [&](int column) { return outcomes[column].again.seconds; };
        const double first = outcomes[ours].first_time.seconds;
        to_lru.add(lost(ours), lost(lru));
        to_lru_in_all.add(first + lost(ours), first + lost(lru));
        to_one_queue.add(lost(ours), lost(one_queue));
        foresight_in_all.add(first + lost(foresight), first + lost(lru));
        for (int column = 0; column < columns; ++column)
          hours[column] += lost(column) / 3600 / static_cast<double>(seeds);
        first_hours += first / 3600 / static_cast<double>(seeds);
      }
      fmt::print("| {} | {:.0f} GB | {:.1f} |", workload.name, disk.real() / 1e9, first_hours);
      for (const double each : hours) fmt::print(" {:.2f} |", each);
      fmt::print(" {:.2f} |\n", hours[ours] / hours[lru]);
    }
  }
  fmt::print("\nHours, as the mean of seeds {} to {}. The ratios below are over single runs.\n", first_seed,
             first_seed + seeds - 1);
  to_lru.print("headroom / LRU");
  to_lru_in_all.print("headroom / LRU, with first times");
  to_one_queue.print("headroom / one LRU queue");
  foresight_in_all.print("foresight / LRU, with first times");
}

}  // namespace
}  // namespace headroom

int main(int argc, char** argv) try {
  using namespace headroom;
  const std::optional<std::uint64_t> first_seed = argc > 1 ? parse_unsigned(argv[1]) : kFirstSeed;
  const std::optional<std::uint64_t> seeds = argc > 2 ? parse_unsigned(argv[2]) : kSeeds;
  if (!first_seed || seeds.value_or(0) == 0)
    throw std::invalid_argument{"usage: policy_benchmark [FIRST_SEED [SEEDS]]"};
  run(*first_seed, *seeds);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
