#include "core/planner/learning.h"

#include <algorithm>

#include "core/planner/sizes/footprint.h"

namespace headroom {
namespace {

bool was_estimated(const Payload& payload) {
  return payload.kind == Payload::Kind::built && payload.unpacked.evidence >= Evidence::history;
}

void take_sizes_from_records(Demand& demand, const Plan& after) {
  const std::vector<CacheRecord>& records = after.runner.builder.records;
  for (const Plan::Build& build : after.builds) {
    for (const Payload& now : build.demand.payloads) {
      const auto record = std::ranges::find(records, now.record, &CacheRecord::id);
      const auto payload = std::ranges::find(demand.payloads, now.key, &Payload::key);
      if (record == records.end() || payload == demand.payloads.end() || !was_estimated(*payload)) continue;
      const double change = record->size.bytes.real() / std::max(payload->unpacked.expected.bytes.real(), 1.0);
      payload->unpacked.expected = record->size;
      payload->compressed = record->compressed.count > 0 ? Estimate::exactly({record->compressed, 1})
                                                         : payload->compressed.scaled(change);
      payload->passing = payload->passing.scaled(change);
    }
  }
}

std::vector<Demand> with_steps_scaled(std::vector<Demand> demands, double factor) {
  for (Demand& demand : demands) {
    for (Payload& payload : demand.payloads) {
      if (!was_estimated(payload) || !payload.record.empty()) continue;
      for (Estimate* size : {&payload.unpacked, &payload.compressed, &payload.passing}) *size = size->scaled(factor);
    }
  }
  return demands;
}

/// The factor on the estimated steps at which the copy rules give the peak.
double fit(const std::vector<Demand>& demands, const Runner& runner, Bytes peak) {
  double low = 0;
  double high = 1 << 20;
  for (int halving = 0; halving < 40; ++halving) {
    const double middle = (low + high) / 2;
    const std::vector<Demand> tried = with_steps_scaled(demands, middle);
    std::vector<const Demand*> all;
    all.reserve(tried.size());
    for (const Demand& demand : tried) all.push_back(&demand);
    (footprint(all, runner).total().expected.bytes < peak ? low : high) = middle;
  }
  return high;
}

}  // namespace

std::vector<BuildRecord> learn(const Plan& plan, const MeasuredRun& run, const Plan* after) {
  std::vector<Demand> demands;
  for (const Plan::Build& build : plan.builds) {
    demands.push_back(build.demand);
    if (after != nullptr) take_sizes_from_records(demands.back(), *after);
  }
  const double factor = fit(demands, plan.runner, run.peak);
  // A run that was cut short says nothing of the steps that it did not reach.
  demands = with_steps_scaled(std::move(demands), run.filled_disk ? std::max(factor, 1.0) : factor);

  std::vector<BuildRecord> records;
  for (std::size_t i = 0; i < demands.size(); ++i) {
    const Demand& demand = demands[i];
    if (demand.is_pull) continue;
    BuildRecord record{.key = BuildKey::of(plan.specs[plan.builds[i].spec]),
                       .platform = demand.platform,
                       .time = run.time,
                       .peak = run.peak,
                       .duration = run.duration,
                       .at_least = run.filled_disk};
    if (run.memory) record.memory = Bytes{run.memory->count / demands.size()};
    record.emulated =
        !std::ranges::all_of(demand.executes, [&](const Platform& p) { return plan.runner.runs_natively(p); });
    for (const Payload& payload : demand.payloads) {
      // Where a base's size was unknown, the peak cannot be shared out.
      if (!was_estimated(payload) || !plan.peak) continue;
      record.steps.push_back(
          {payload.text, payload.fingerprint, payload.unpacked.expected, payload.compressed.expected.bytes});
    }
    records.push_back(std::move(record));
  }
  return records;
}

}  // namespace headroom
