#include "core/jobs/pod_jobs.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/jobs/leases.h"
#include "core/jobs/needs.h"
#include "core/kubernetes/ci_pods.h"
#include "core/kubernetes/pod_watch.h"

namespace headroom {
namespace {

constexpr int kRunsConsidered = 10;
constexpr Bytes kRequestStep = mib(10);

/// That of a container that failed, if any did. A sidecar is killed at the end of a pod that has succeeded.
std::optional<int> exit_code_of(const Pod& pod) {
  if (pod.phase == Pod::Phase::succeeded) return 0;
  if (!pod.ended()) return std::nullopt;
  // The job's own containers come after the sidecars.
  const auto failed = std::find_if(pod.containers.rbegin(), pod.containers.rend(),
                                   [](const Pod::Container& each) { return each.exit_code.value_or(0) != 0; });
  return failed == pod.containers.rend() ? 1 : failed->exit_code;
}

Lease lease_for(const Pod& pod, const CiPod& job, Ledger& ledger, const Config& config,
                const std::vector<Path>& mounts) {
  Lease lease{.job = job.job.empty() ? pod.name_space : job.job,
              .run = run_of_pod(pod.uid),
              .asked = wall_time(),
              .project = job.project};
  lease.disks = expected_disks(earlier_runs(ledger, lease.job, 0), config, mounts);
  for (JobDisk& disk : lease.disks) disk.apart = true;  // The kubelet's pulls and other pods grow the disk too.
  return lease;
}

}  // namespace

bool follow_pod_jobs(Ledger& ledger, const Config& config, const NodePods& pods, const std::vector<Path>& mounts) {
  if (!pods.listed) return false;  // Nothing has said that the pods of an earlier agent are gone.
  bool any_ended = false;
  ledger.update_leases([&](std::vector<Lease>& leases) {
    const TimePoint now = wall_time();
    std::set<std::string> leased;
    for (Lease& lease : leases) {
      if (!is_of_pod(lease)) continue;
      leased.insert(lease.run);
      const auto pod = pods.by_uid.find(lease.run.substr(run_of_pod("").size()));
      if (pod != pods.by_uid.end() && !pod->second.ended()) {
        // A runner may wait for days for its job.
        if (lease.expires - now < config.jobs.max_time / 2) lease.expires = now + config.jobs.max_time;
        continue;
      }
      if (pod != pods.by_uid.end()) lease.exit_code = exit_code_of(pod->second);
      end_lease(lease, now);
      any_ended = true;
    }
    for (const auto& [uid, pod] : pods.by_uid) {
      if (pod.ended() || leased.contains(run_of_pod(uid))) continue;
      const std::optional<CiPod> job = as_ci_pod(pod, config.kubernetes);
      if (!job) continue;
      leases.push_back(lease_for(pod, *job, ledger, config, mounts));
      begin_lease(leases.back(), leases, config);
      leases.back().asked = *leases.back().admitted;
    }
  });
  return any_ended;
}

std::string StorageRequest::quantity() const { return fmt::format("{}Mi", request.count / mib(1).count); }

std::vector<StorageRequest> storage_requests(const std::vector<Lease>& jobs) {
  std::map<std::string, StorageRequest> by_project;
  std::map<std::string, int> runs_of_job;
  for (const Lease& job : jobs) {
    if (!is_of_pod(job) || !job.ended || job.project.empty() || ++runs_of_job[job.job] > kRunsConsidered) continue;
    Bytes need;
    for (const JobDisk& disk : job.disks) need += with_margin(disk).bytes;
    StorageRequest& of = by_project.try_emplace(job.project, StorageRequest{job.project}).first->second;
    ++of.runs;
    of.peak = std::max(of.peak, job.total(&JobDisk::peak).bytes);
    of.request = std::max(of.request, kRequestStep * (need.count / kRequestStep.count + 1));
  }
  std::vector<StorageRequest> requests;
  requests.reserve(by_project.size());
  for (auto& [project, request] : by_project) requests.push_back(std::move(request));
  return requests;
}

}  // namespace headroom
