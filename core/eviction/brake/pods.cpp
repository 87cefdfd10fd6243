#include "core/eviction/brake/pods.h"

#include <algorithm>

#include "base/text.h"
#include "core/jobs/pod_jobs.h"
#include "core/kubernetes/ci_pods.h"
#include "core/kubernetes/pod_cgroups.h"

namespace headroom {
namespace {

/// Half of the shortest timeout that a probe can have.
constexpr Duration kHarmlessPause = std::chrono::milliseconds{500};
constexpr std::size_t kMostPlaces = 10000;

bool has_opted_out(const Pod& pod) {
  return to_lower(pod.label("headroom.brake")) == "false" ||
         to_lower(trim(pod.annotation("headroom.brake"))) == "false";
}

}  // namespace

bool ProbeBudget::is_spent(const Pod& pod, bool paused, Duration now) {
  // A probe gets nowhere in a short gap between two pauses.
  if (!paused && now - last_paused_ >= kHarmlessPause) this_pause_.reset();
  if (paused) std::tie(this_pause_, last_paused_) = std::pair{this_pause_.value_or(now), now};
  if (paused && now - this_pause_.value_or(now) >= kHarmlessPause) {
    first_pause_ = first_pause_ ? first_pause_ : this_pause_;
    last_harmed_ = now;
  } else if (now - last_harmed_ >= pod.probe_round) {
    first_pause_.reset();
  }
  return pod.liveness && now - first_pause_.value_or(now) >= *pod.liveness - kMargin;
}

void PodWriters::set(std::shared_ptr<const NodePods> pods, const KubernetesConfig& config, std::string layers_on) {
  layers_on_ = std::move(layers_on);
  if (pods == pods_) return;
  pods_ = std::move(pods);
  config_ = config;
  places_.clear();
  std::erase_if(budgets_, [&](const auto& entry) { return !pods_->by_uid.contains(entry.first); });
}

PodWriters::Place PodWriters::place_of(const std::string& cgroup) {
  if (places_.size() >= kMostPlaces) places_.clear();
  const auto [entry, is_new] = places_.try_emplace(cgroup);
  if (!is_new) return entry->second;
  const Pod* const pod = pod_of_cgroup(cgroup, *pods_);
  return entry->second = {is_cgroup_of_a_pod(cgroup), pod != nullptr && as_ci_pod(*pod, config_) ? pod : nullptr};
}

PodWriters::Place PodWriters::place_of(const WriteCounters::Process& process, const WriteCounters& counters) {
  for (const auto* each = &process; pods_ && each != nullptr; each = counters.parent_of(*each)) {
    if (const Place place = place_of(each->cgroup); place.in_pod) return place;
  }
  return {};
}

std::string PodWriters::enter(const Pod& pod, Census& census) const {
  std::string key = run_of_pod(pod.uid);
  if (!census.writers.contains(key))
    census.writers[key] = {.kind = Writer::Kind::pod, .name = pod.full_name(), .layers_on = layers_on_};
  return key;
}

void PodWriters::follow(Census& census, const std::vector<Lease>& leases,
                        const std::function<bool(const std::string&)>& is_paused) {
  if (!pods_) return;
  for (const auto& [uid, pod] : pods_->by_uid) {
    const auto found = census.writers.find(run_of_pod(uid));
    if (found == census.writers.end()) continue;
    Writer& writer = found->second;
    for (const Lease& lease : leases) {
      if (is_of_pod(lease) && lease.run == found->first) writer.job = lease.id;
    }
    const bool is_spent = budgets_[uid].is_spent(pod, is_paused(found->first), clock_.elapsed());
    writer.must_run = is_spent ? "a longer pause could fail the pod's liveness or startup probe" : "";
    // One that is being deleted has only its grace period to end in.
    writer.exempt = is_spent || pod.deleting || has_opted_out(pod);
  }
}

}  // namespace headroom
