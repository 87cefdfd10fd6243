#pragma once

#include <mutex>

#include "core/jobs/job_origin.h"
#include "core/jobs/messages.h"
#include "core/jobs/process_records.h"

namespace headroom {

/// Which job a process belongs to. A hook says so before the job's code runs, and from then on nothing below the job's
/// process is believed. Safe from any thread.
class JobRoster {
 public:
  explicit JobRoster(const Path& state_folder);

  /// Fixes the origin of `process`, which is the caller's ancestor, and of all below it. Returns the process that the
  /// origin is fixed to. If that has another origin already, it has none from now on, and this throws a `denied` error.
  ProcessId fix(const Caller& caller, pid_t process, const JobOrigin& origin);

  /// That of the caller's job, or `claimed` outside any. Throws a `denied` error for a process that has left its job.
  JobOrigin origin_of(const Caller& caller, const JobOrigin& claimed);

 private:
  struct Job {
    std::optional<JobOrigin> origin;

    Json to_json() const;
    static Job from(const Json& json);
  };
  /// Is kept for the topmost process in the cgroup of a job, such as the main one of the runner's service.
  struct Runner {
    std::string cgroup;
    std::uint64_t first_job = 0;  ///< When that started, in clock ticks after boot.

    Json to_json() const;
    static Runner from(const Json& json);
  };
  using Lineage = std::vector<ProcessFacts>;

  const ProcessRecords<Job>::Record* job_above(const Lineage& lineage) const;
  void refuse_stray(uid_t user, const Lineage& lineage) const;
  void note_runner(uid_t user, const Lineage& lineage, const ProcessId& job);

  std::mutex mutex_;
  ProcessRecords<Job> jobs_;
  ProcessRecords<Runner> runners_;
};

}  // namespace headroom
