#include "commands/action.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/process.h"
#include "base/text.h"
#include "commands/action_room.h"
#include "commands/attendant.h"
#include "commands/cache_grants.h"
#include "commands/job_client.h"
#include "commands/planning.h"
#include "commands/prune.h"
#include "commands/report.h"
#include "core/action/job_history.h"
#include "core/sources/toolchain/hosted_runner.h"
#include "render/jobs.h"
#include "render/markup.h"
#include "render/table.h"

namespace headroom {
namespace {

/// What the job needs, and how that is known: "asked", "planned", "history" or "unknown".
struct Need {
  std::optional<Bytes> size;
  std::string basis = "unknown";
};

/// The Action's own trouble never fails the job.
template <typename Work>
void despite_trouble(std::string_view consequence, Work work) {
  try {
    work();
  } catch (const std::exception& error) {
    log::warning("{}: {}", consequence, Error::of(error).describe());
  }
}

/// `auto` is yes on a hosted runner only.
bool read_switch(const Arguments& arguments, const std::string& option, bool hosted) {
  const auto parse = [&](const std::string& text) {
    const std::string word = to_lower(trim(text));
    if (word == "true" || word == "false" || word == "auto") return word == "auto" ? hosted : word == "true";
    throw Error{ErrorKind::usage, fmt::format("\"{}\" is no choice", text), Hint{"use auto, true or false"}};
  };
  return arguments.parsed(option, parse).value_or(hosted);
}

JobHistory read_history(const Arguments& arguments) {
  JobHistory history;
  despite_trouble("the job's history is passed over", [&] {
    const std::optional<std::string> file = arguments.value("--history");
    if (const std::optional<std::string> text = file ? read_file(*file, mib(1)) : std::nullopt)
      history = JobHistory::parse(*text, "the cached file");
  });
  return history;
}

/// A container builder is usually made in a later step, so without one the plan is for whichever takes more.
std::optional<Estimate> planned_peak(const Arguments& arguments, BuildSpec spec) {
  if (spec.outputs.empty()) spec.outputs.push_back({{"type", "image"}, {"push", "true"}});
  PlanRequest request{.specs = {spec}, .builder = chosen_builder(arguments)};
  if (!spec.platforms.empty()) request.emulates = spec.platforms;  // So is an emulator.
  CallersPlanner planner{arguments};
  const Plan own = planner.plan(request);
  if (!own.peak) throw Error{ErrorKind::failed, join(own.reasons, "; ")};
  if (!request.builder.empty()) return own.peak;
  request.engine = EngineKind::buildkit;
  return larger_of(*own.peak, planner.plan(request).peak.value_or(*own.peak));
}

Need find_need(const Arguments& arguments, const std::optional<BuildSpec>& build, const JobHistory& history) {
  if (const std::optional<Bytes> asked = arguments.parsed("--need", parse_bytes)) return {asked, "asked"};
  Need need;
  if (history.need()) need = {history.need(), "history"};
  if (!build) return need;
  despite_trouble("the build could not be planned", [&] {
    const Estimate peak = planned_peak(arguments, *build).value();
    // What the job did take says more than what the plan assumes of its steps.
    const Bytes planned = need.size ? peak.firm.bytes : peak.high.bytes;
    if (planned > need.size) need = {planned, "planned"};
  });
  return need;
}

/// An engine cleans up so soon after a failed pull that the full disk may never be seen. A failed job that took nearly
/// all the room that it started with is taken to have died of that.
Lease with_shortages_as_full(Lease lease) {
  for (JobDisk& disk : lease.disks) disk.filled |= disk.peak.bytes > disk.available_before.scaled(0.9);
  return lease;
}

pid_t job_process_of(const Arguments& arguments) {
  return static_cast<pid_t>(arguments.parsed("--process", parse_whole).value_or(::getppid()));
}

/// The need is never one that the job must have, so the job is not refused.
std::optional<Lease> take_lease(const Arguments& arguments, const std::map<Path, Space>& planned,
                                const std::vector<std::string>& attend_options) {
  const JobIdentity identity = identify_job();
  JobStart start = read_job_start(Arguments{{}}, identity);
  if (start.job.empty()) start.job = start.workspace;
  start.planned = planned;
  start.process = job_process_of(arguments);

  JobClient client{arguments};
  // The runner's hook has given the job a lease already, which goes on after this one.
  const auto is_this_job = [&](const Lease& lease) {
    return lease.running() && !lease.is_command && lease.runner == start.runner && lease.run == start.run;
  };
  start.is_command = std::ranges::any_of(client.list(), is_this_job);
  const Admission admission = client.start(start);
  log_admission(admission);
  if (admission.lease && !client.has_agent()) start_attendant(arguments, admission.lease->id, attend_options);
  return admission.lease;
}

std::string describe_room(const Need& need, const Filesystem& filesystem, bool compressed) {
  const std::map<std::string, std::string> reasons{
      {"asked", "as asked"}, {"planned", "by the plan of its build"}, {"history", "by its earlier runs"}};
  const std::string has =
      fmt::format("{} is available{}", to_string(filesystem.available.bytes), compressed ? " before compression" : "");
  if (!need.size) return "It is not known what the job needs. " + has + ".";
  return fmt::format("The job needs {}, {}. {}.", to_string(*need.size), reasons.at(need.basis), has);
}

bool is_compressed(const Path& mount) {
  const Mount found = MountTable::own().holding(mount);
  return found.option("compress-force") || found.option("compress");
}

}  // namespace

std::vector<Option> action_start_options() {
  using Takes = Option::Takes;
  std::vector<Option> options = build_options();
  const std::set<std::string> wanted{"CONTEXT", "--file", "--platform", "--build-arg", "--target", "--tag"};
  std::erase_if(options, [&](const Option& option) { return !wanted.contains(option.name); });
  options.insert(
      options.end(),
      {{"--need", "The room to make (default: by the plan of the build, or by the history)", Takes::one, "SIZE"},
       {"--expand", "Whether the engine's data may move: auto, true or false", Takes::one, "CHOICE"},
       {"--toolchains", "Whether toolchains may go: auto, true or false", Takes::one, "CHOICE"},
       {"--keep", "A toolchain that stays", Takes::many, "NAME"},
       {"--history", "The job's earlier runs, as action finish wrote them", Takes::one, "FILE"},
       {"--process", "The ancestor that lasts as long as the job (default: the parent)", Takes::one, "PID"}});
  return options;
}

Reply run_action_start(const Arguments& arguments) {
  const bool hosted = environment("RUNNER_ENVIRONMENT") == "github-hosted";
  arguments.parsed("--need", parse_bytes);
  arguments.parsed("--process", parse_whole);
  RoomRequest request{.may_expand = read_switch(arguments, "--expand", hosted),
                      .may_remove_toolchains = read_switch(arguments, "--toolchains", hosted),
                      .keep = read_kept(arguments)};
  const bool names_build = arguments.has("CONTEXT") || arguments.has("--file") || arguments.has("--platform");
  const std::optional<BuildSpec> build = names_build ? std::optional{read_build(arguments)} : std::nullopt;
  if (::geteuid() != 0 && (request.may_expand || request.may_remove_toolchains)) {
    log::warning("without sudo, nothing is expanded and no toolchain is removed");
    request.may_expand = request.may_remove_toolchains = false;
  }
  if (const std::optional<std::string> why = request.may_remove_toolchains ? why_no_runner_image() : std::nullopt) {
    log::warning("no toolchain is removed: {}", *why);
    request.may_remove_toolchains = false;
  }

  open_cache_to_job(arguments, job_process_of(arguments));
  const JobHistory history = read_history(arguments);
  const Need need = find_need(arguments, build, history);
  request.need = need.size;
  request.for_engine = build || read_switch(arguments, "--expand", false) || !history.is_without_engine();

  RoomMade made;
  std::optional<Filesystem> filesystem;
  despite_trouble("no room was made", [&] {
    made = make_room(arguments, request);
    filesystem = job_filesystem(arguments, request.for_engine);
    made.lines.push_back(describe_room(need, *filesystem, is_compressed(filesystem->mount)));
  });

  std::optional<Lease> lease;
  despite_trouble("the job is not watched", [&] {
    std::map<Path, Space> planned;
    // A hosted runner has no other job to wait for, and nothing more to give. Any other keeps its own history, which,
    // unlike a plan, is no reason to empty its cache.
    if (need.size && filesystem && (hosted || need.basis != "history"))
      planned[filesystem->mount] = {hosted ? std::min(*need.size, filesystem->available.bytes) : *need.size};
    std::vector<std::string> attend_options;
    if (hosted && request.may_remove_toolchains) attend_options = {"--preset=github-hosted"};
    for (const std::string& name : request.keep) attend_options.push_back("--keep=" + name);
    lease = take_lease(arguments, planned, attend_options);
  });
  if (hosted && filesystem && need.size > filesystem->available.bytes && !is_compressed(filesystem->mount))
    log::warning("the job may run out of room: {}", made.lines.back());
  if (!made.means.empty()) publish_summary("### Room for this job\n\n" + markdown_text(join(made.lines, " ")) + "\n");

  if (!arguments.has("--json")) return {printable(join(made.lines, " ")) + "\n"};
  for (const std::string& line : made.lines) log::write(log::Level::info, line);
  return {json_output({{"lease", lease ? Json{lease->id} : Json{}},
                       {"need", need.size},
                       {"basis", need.basis},
                       {"available", filesystem ? Json{filesystem->available.bytes} : Json{}},
                       {"means", made.means}})};
}

Reply run_action_finish(const Arguments& arguments) {
  const auto id = static_cast<std::int64_t>(*arguments.parsed("LEASE", parse_whole));
  const std::optional<Bytes> need = arguments.parsed("--need", parse_bytes);
  std::optional<Lease> lease;
  std::vector<Lease> jobs;
  despite_trouble("the job was not measured, and no budget was checked", [&] {
    JobClient client{arguments};
    jobs = client.list();
    lease = client.end({.lease = id});
    if (!lease) throw Error{ErrorKind::failed, "its lease has ended"};
  });
  if (!lease) return {};

  JobHistory history = read_history(arguments);
  const bool compressed = std::ranges::any_of(lease->disks, is_compressed, &JobDisk::mount);
  // A host that has seen the job before knows more of it.
  const auto is_earlier_run = [&](const Lease& other) { return other.job == lease->job && other.run != lease->run; };
  if (std::ranges::none_of(jobs, is_earlier_run)) jobs = history.records_before(*lease, compressed);
  despite_trouble("the job's history is not kept", [&] {
    // A job that failed may never have come to the work that takes its room.
    const bool failed = arguments.has("--failed");
    const Lease run = failed ? with_shortages_as_full(*lease) : *lease;
    if (!failed || run.filled()) history.add(run, need, compressed);
    if (const std::optional<std::string> file = arguments.value("--history")) write_file(*file, history.text());
  });

  const Budgets budgets = read_budgets(arguments);
  Reply reply;
  despite_trouble("there is no report, and no budget was checked",
                  [&] { reply = report_on(arguments, {*lease}, jobs, budgets); });
  std::ranges::copy(describe_full_disk(*lease), std::back_inserter(reply.warnings));
  return reply;
}

}  // namespace headroom
