#include "base/log.h"
#include "commands/operations.h"

namespace headroom {
namespace {

/// The running jobs as they are now, then the history.
Json list_jobs(const JobContext& context, const std::string& job, const std::stop_token& stop) {
  Ledger ledger = Ledger::in(context.state_folder);
  if (!ledger.unmeasured_leases().empty())
    context.with_host(stop, [](Host& host) { observe_jobs(host, host.scan(Purpose::catch_up)); });
  std::vector<Lease> jobs = ledger.past_jobs(job, {});
  for (const Lease& lease : ledger.open_leases()) {
    if (lease.running()) jobs.insert(jobs.begin(), lease);
  }
  return Json::array(jobs, [](const Lease& lease) { return to_json(lease); });
}

/// A usage error would end the job, and what is amiss here, such as state from a newer version, is not its doing.
Admission admit_or_fail(const JobContext& context, const JobStart& start, const Caller& caller,
                        const std::stop_token& stop) {
  try {
    return admit(context, start, caller, stop);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::usage) throw;
    throw Error{ErrorKind::failed, error.what(), Hint{error.hint()}};
  }
}

}  // namespace

bool is_about_jobs(const Request& request) {
  return request.operation == kStartJob || request.operation == kEndJob || request.operation == kListJobs;
}

Reply carry_out(const JobContext& context, const Request& request, const Caller& caller, const std::stop_token& stop) {
  if (request.operation == kListJobs) return {list_jobs(context, request.arguments["job"].string(), stop).dump()};
  if (request.operation == kStartJob) {
    const JobStart start = job_start_from(request.arguments);
    const Admission admission = admit_or_fail(context, start, caller, stop);
    log::debug("the job {} was {}", start.job, admission.lease ? "admitted" : "refused");
    return {to_json(admission).dump()};
  }
  const std::optional<Lease> lease = complete(context, job_end_from(request.arguments), caller, stop);
  return {(lease ? to_json(*lease) : Json{}).dump()};
}

}  // namespace headroom
