// Replays the made-up workloads, or these traces, under each policy, and prints the time lost as a Markdown table.
//
//   policy_benchmark [FIRST_SEED [SEEDS]]
//   policy_benchmark TRACE.jsonl...

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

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
  /// A run in which neither loses anything has no ratio.
  void add(double ours, double theirs) {
    if (ours > 0 || theirs > 0) all_.push_back(std::max(ours, 1.0) / std::max(theirs, 1.0));
  }

  void print(std::string_view what) const {
    if (all_.empty()) return;
    const auto count = static_cast<double>(all_.size());
    double logarithms = 0;
    for (const double ratio : all_) logarithms += std::log(ratio);
    fmt::print("{}: mean {:.3f}, geometric mean {:.3f}, worst {:.3f}, of {} runs\n", what,
               std::accumulate(all_.begin(), all_.end(), 0.0) / count, std::exp(logarithms / count),
               std::ranges::max(all_), all_.size());
  }

 private:
  std::vector<double> all_;
};

class Results {
 public:
  Results() {
    fmt::print(
        "| Workload | Disk | First time | headroom | LRU | Prune all | One LRU queue | Foresight | headroom / LRU |\n"
        "|---|--:|--:|--:|--:|--:|--:|--:|--:|\n");
  }

  /// Prints the mean of the traces.
  void add_row(const std::string& name, const std::vector<Trace>& traces, Bytes disk) {
    enum Column { ours, lru, prune_all, one_queue, foresight, columns };
    const double to_hours = 1 / (3600 * static_cast<double>(traces.size()));
    std::array<double, columns> hours{};
    double first_hours = 0;
    for (const Trace& trace : traces) {
      std::vector<ReplayOutcome> outcomes = compare_policies(trace, disk, {}).outcomes;
      outcomes.push_back(replay(trace, disk, {}, one_queue_cleaner()));
      outcomes.push_back(replay(trace, disk, {}, foresight_cleaner(trace)));
      const auto lost = [&](int column) { return outcomes[column].again.seconds; };
      const double first = outcomes[ours].first_time.seconds;
      to_lru_.add(lost(ours), lost(lru));
      to_one_queue_.add(lost(ours), lost(one_queue));
      foresight_.add(lost(foresight), lost(lru));
      to_lru_in_all_.add(first + lost(ours), first + lost(lru));
      foresight_in_all_.add(first + lost(foresight), first + lost(lru));
      for (int column = 0; column < columns; ++column) hours[column] += lost(column) * to_hours;
      first_hours += first * to_hours;
    }
    fmt::print("| {} | {:.0f} GB | {:.1f} |", name, disk.real() / 1e9, first_hours);
    for (const double each : hours) fmt::print(" {:.2f} |", each);
    fmt::print(" {} |\n", hours[lru] > 0 ? fmt::format("{:.2f}", hours[ours] / hours[lru]) : "");
    std::fflush(stdout);
  }

  void print_ratios() const {
    fmt::print("\nThe figures are hours. These ratios are over single runs:\n");
    to_lru_.print("headroom / LRU");
    to_one_queue_.print("headroom / one LRU queue");
    foresight_.print("foresight / LRU");
    to_lru_in_all_.print("headroom / LRU, with first times");
    foresight_in_all_.print("foresight / LRU, with first times");
  }

 private:
  Ratios to_lru_;
  Ratios to_one_queue_;
  Ratios foresight_;
  Ratios to_lru_in_all_;
  Ratios foresight_in_all_;
};

void run_workloads(std::uint64_t first_seed, std::uint64_t seeds) {
  Results results;
  for (const test::TraceMaker& workload : test::workloads()) {
    std::vector<Trace> traces;
    while (traces.size() < seeds) traces.push_back(workload.make(first_seed + traces.size()));
    for (const Bytes disk : workload.disks) results.add_row(workload.name, traces, disk);
  }
  results.print_ratios();
}

/// Each on half of its own disk, on all of it, and on twice that.
void run_traces(const std::vector<Path>& files) {
  Results results;
  for (const Path& file : files) {
    const std::optional<std::string> text = read_file(file, gib(1));
    if (!text) throw std::invalid_argument{"there is no file " + file.native()};
    const std::vector traces{parse_trace(*text, file.native())};
    if (!traces[0].disk) throw std::invalid_argument{file.native() + " names no disk"};
    for (const double share : {0.5, 1.0, 2.0}) results.add_row(file.stem(), traces, traces[0].disk->scaled(share));
  }
  results.print_ratios();
}

}  // namespace
}  // namespace headroom

int main(int argc, char** argv) try {
  using namespace headroom;
  if (argc > 1 && std::string_view{argv[1]}.ends_with(".jsonl")) {
    run_traces({argv + 1, argv + argc});
    return 0;
  }
  const std::optional<std::uint64_t> first_seed = argc > 1 ? parse_unsigned(argv[1]) : kFirstSeed;
  const std::optional<std::uint64_t> seeds = argc > 2 ? parse_unsigned(argv[2]) : kSeeds;
  if (!first_seed || seeds.value_or(0) == 0)
    throw std::invalid_argument{"usage: policy_benchmark [FIRST_SEED [SEEDS]], or policy_benchmark TRACE.jsonl..."};
  run_workloads(*first_seed, *seeds);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
