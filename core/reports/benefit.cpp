#include "core/reports/benefit.h"

#include <algorithm>
#include <set>

#include "base/log.h"
#include "core/eviction/replay/replay.h"
#include "store/state/index.h"
#include "store/state/ledger.h"

namespace headroom {
namespace {

/// An admission that takes less has not waited for anything.
constexpr Duration kLeastWait = std::chrono::seconds{1};
constexpr std::size_t kJobsReplayed = 500;

}  // namespace

Benefit count_benefit(const std::vector<Lease>& jobs) {
  Benefit benefit;
  std::set<std::int64_t> all;
  std::set<std::int64_t> waited;
  std::set<std::int64_t> paused;
  std::set<std::int64_t> had_room_made;
  std::set<TimePoint> pauses;  // A command's pause is its job's too.
  for (const Lease& job : jobs) {
    all.insert(job.family());
    if (const Duration wait = job.admitted.value_or(job.asked) - job.asked; wait >= kLeastWait) {
      waited.insert(job.family());
      benefit.time_waited += wait;
    }
    for (const Pause& pause : job.pauses) {
      paused.insert(job.family());
      if (pauses.insert(pause.since).second) benefit.time_paused += pause.length;
    }
    if (job.pruned_bytes > Bytes{}) had_room_made.insert(job.family());
    benefit.room_made += job.pruned_bytes;
  }
  benefit.jobs = all.size();
  benefit.waited = waited.size();
  benefit.paused = paused.size();
  benefit.had_room_made = had_room_made.size();
  return benefit;
}

std::optional<Benefit::Replayed> replay_against_lru(Trace trace, const Config& config, TimePoint since) {
  std::erase_if(trace.jobs, [&](const Trace::Job& job) { return job.time < since; });
  trace.jobs.erase(trace.jobs.begin(),
                   trace.jobs.end() - static_cast<std::ptrdiff_t>(std::min(trace.jobs.size(), kJobsReplayed)));
  const Bytes disk = trace.disk.value_or(Bytes{});
  if (trace.jobs.empty() || disk == Bytes{}) return std::nullopt;
  return Benefit::Replayed{trace.jobs.size(), replay(trace, disk, config, headroom_cleaner()).again.seconds,
                           replay(trace, disk, config, lru_cleaner()).again.seconds};
}

Benefit find_benefit(const Path& state_folder, const Config& config, Bytes room) {
  Benefit benefit;
  try {
    const std::vector<Lease> jobs =
        Ledger::exists_in(state_folder) ? Ledger::in(state_folder).past_jobs({}, {}) : std::vector<Lease>{};
    benefit = count_benefit(jobs);
    const std::string trace = trace_text(Index::history_in(state_folder / "index.db"), jobs, room);
    benefit.replayed = replay_against_lru(parse_trace(trace, "this host's history"), config);
  } catch (const Error& error) {
    log::debug("{}", error.what());  // The page says what is wrong with the state.
  }
  return benefit;
}

}  // namespace headroom
