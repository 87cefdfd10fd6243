#include "core/jobs/job_roster.h"

#include "os/processes.h"

namespace headroom {
namespace {

std::vector<ProcessFacts> visible_lineage(const Caller& caller) {
  std::vector<ProcessFacts> lineage = lineage_of(caller.pid);
  if (!lineage.empty()) return lineage;
  throw Error{ErrorKind::failed, "the job's process cannot be seen from here", Hint{"run it on the agent's own host"}};
}

std::string cgroup_of(const ProcessFacts& process) { return RunningProcess{.pid = process.id.pid}.read("cgroup"); }

bool belongs_to(uid_t user, const ProcessFacts& process) {
  return RunningProcess{.pid = process.id.pid}.read("status").find(fmt::format("\nUid:\t{}\t", user)) !=
         std::string::npos;
}

/// The last of the caller's ancestors that is in its cgroup, other than the one that adopts all orphans.
const ProcessId& top_of(const std::vector<ProcessFacts>& lineage, const std::string& cgroup) {
  const auto is_outside = [&](const ProcessFacts& each) { return each.id.pid == 1 || cgroup_of(each) != cgroup; };
  return std::prev(std::find_if(lineage.begin() + 1, lineage.end(), is_outside))->id;
}

Error contradiction() {
  return {ErrorKind::denied, "this job has named two different projects or branches",
          Hint{"give each job a process of its own, and leave its CI system's variables as they are"}};
}

}  // namespace

JobRoster::JobRoster(const Path& state_folder)
    : jobs_{state_folder, "job identities"}, runners_{state_folder, "runner identities"} {}

ProcessId JobRoster::fix(const Caller& caller, pid_t process, const JobOrigin& origin) {
  const Lineage lineage = visible_lineage(caller);
  const std::scoped_lock lock{mutex_};
  if (const auto* const job = job_above(lineage)) {
    if (job->value.origin == origin) return job->process;
    // If this is a later job under the same process, it must not go on as the earlier one either.
    jobs_.replace(job->process, {});
    throw contradiction();
  }
  refuse_stray(caller.user, lineage);
  const auto job = std::ranges::find(lineage, process, [](const ProcessFacts& each) { return each.id.pid; });
  if (job == lineage.end() || process == 1 || (caller.user != 0 && !belongs_to(caller.user, *job))) {
    throw Error{ErrorKind::denied, "the job has no process of its own above the hook",
                Hint{"run the hook as the job's user, and in the agent's namespace of processes"}};
  }
  jobs_.add({job->id, caller.user, {origin}});
  note_runner(caller.user, lineage, job->id);
  return job->id;
}

JobOrigin JobRoster::origin_of(const Caller& caller, const JobOrigin& claimed) {
  const Lineage lineage = visible_lineage(caller);
  const std::scoped_lock lock{mutex_};
  if (const auto* const job = job_above(lineage)) {
    if (!job->value.origin) throw contradiction();
    return *job->value.origin;
  }
  refuse_stray(caller.user, lineage);
  return claimed;
}

const ProcessRecords<JobRoster::Job>::Record* JobRoster::job_above(const Lineage& lineage) const {
  return jobs_.find([&](const auto& job) { return std::ranges::count(lineage, job.process, &ProcessFacts::id) > 0; });
}

/// A process can leave its parent, but only root can take it out of a service's cgroup.
void JobRoster::refuse_stray(uid_t user, const Lineage& lineage) const {
  const std::string cgroup = cgroup_of(lineage.front());
  const ProcessId& top = top_of(lineage, cgroup);
  const auto was_left = [&](const auto& runner) {
    return runner.user == user && runner.value.cgroup == cgroup && runner.process != top &&
           top.start >= runner.value.first_job;
  };
  if (runners_.find(was_left) == nullptr) return;
  throw Error{ErrorKind::denied, "this process is in a runner's cgroup, but does not descend from that runner",
              Hint{"do not detach builds from their job, and give each runner a service of its own"}};
}

void JobRoster::note_runner(uid_t user, const Lineage& lineage, const ProcessId& job) {
  const std::string cgroup = cgroup_of(lineage.front());
  const ProcessId& top = top_of(lineage, cgroup);
  const auto place = [&](const ProcessId& process) { return std::ranges::find(lineage, process, &ProcessFacts::id); };
  const auto is_known = [&](const auto& runner) { return runner.process == top && runner.user == user; };
  if (user == 0 || place(top) <= place(job) || runners_.find(is_known) != nullptr) return;
  runners_.add({top, user, {cgroup, job.start}});
}

Json JobRoster::Job::to_json() const { return origin ? headroom::to_json(*origin) : Json{}; }

JobRoster::Job JobRoster::Job::from(const Json& json) { return json.is_null() ? Job{} : Job{job_origin_from(json)}; }

Json JobRoster::Runner::to_json() const { return Json::object({{"cgroup", cgroup}, {"first_job", first_job}}); }

JobRoster::Runner JobRoster::Runner::from(const Json& json) {
  return {json["cgroup"].string(), static_cast<std::uint64_t>(json["first_job"].integer())};
}

}  // namespace headroom
