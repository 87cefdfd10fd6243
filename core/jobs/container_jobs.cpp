#include "core/jobs/container_jobs.h"

#include <algorithm>

#include "core/jobs/ci.h"
#include "core/jobs/leases.h"
#include "core/jobs/needs.h"
#include "core/jobs/pod_jobs.h"
#include "core/sources/docker/source.h"

namespace headroom {
namespace {

/// GitLab runs a job in several containers one after another, with gaps between them.
constexpr Duration kLongestGap = std::chrono::seconds{20};

}  // namespace

void follow_container_jobs(Ledger& ledger, const Config& config, const Inventory& inventory,
                           const std::vector<Path>& engine_roots) {
  std::map<std::string, std::pair<JobIdentity, std::vector<const ContainerFacts*>>> jobs;
  for (const Inventory::SourceFacts& source : inventory.sources) {
    if (source.owner) continue;  // Its user could make up jobs, past the limits on that user's leases.
    for (const ContainerFacts& container : source.containers) {
      const std::optional<JobIdentity> job = job_of(container);
      if (job && container.running) jobs.try_emplace(job->run, *job, 0).first->second.second.push_back(&container);
    }
  }
  if (jobs.empty() && ledger.open_leases().empty()) return;
  // An engine that did not answer has not said that a job's containers are gone.
  const bool saw_all = std::ranges::none_of(inventory.sources, [](const Inventory::SourceFacts& source) {
    return source.kind == &kDockerKind && source.problem && !source.owner;
  });
  ledger.update_leases([&](std::vector<Lease>& leases) {
    for (Lease& lease : leases) {
      if (saw_all && !lease.process && !is_of_pod(lease) && !jobs.contains(lease.run) &&
          inventory.time >= lease.expires)
        end_lease(lease, inventory.started);
    }
    for (const auto& [run, entry] : jobs) {
      const auto& [job, containers] = entry;
      auto lease =
          std::ranges::find_if(leases, [&run = run](const Lease& each) { return each.run == run && !each.process; });
      if (lease == leases.end()) {
        leases.push_back({.job = job.job,
                          .run = run,
                          .asked = inventory.time,
                          .disks = expected_disks(earlier_runs(ledger, job.job, 0), config, engine_roots),
                          .project = job.project});
        begin_lease(leases.back(), leases, config);
        lease = leases.end() - 1;
      }
      lease->expires = std::min(inventory.time + kLongestGap, lease->asked + config.jobs.max_time);
      for (const ContainerFacts* container : containers) lease->claims.images.insert(container->image_id);
    }
  });
}

}  // namespace headroom
