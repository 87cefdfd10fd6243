#include <fmt/core.h>

#include <future>

#include "base/log.h"
#include "base/process.h"
#include "base/text.h"
#include "commands/attendant.h"
#include "commands/cache_grants.h"
#include "commands/commands.h"
#include "commands/job_client.h"
#include "commands/learning.h"
#include "commands/prune.h"
#include "commands/report.h"
#include "core/host/configuration.h"
#include "core/host/preset.h"
#include "core/jobs/hook_scripts.h"
#include "render/jobs.h"
#include "render/table.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

Duration timeout_of(const Arguments& arguments) { return arguments.parsed("--timeout", parse_duration).value_or(2min); }

/// No trouble of headroom's fails a job or holds it up: after an error or the time limit, the hook ends well.
Reply shielded(Duration limit, const std::function<Reply()>& work,
               const std::function<void(const std::string&)>& on_trouble) {
  std::future<Reply> result = std::async(std::launch::async, work);
  if (result.wait_for(limit) != std::future_status::ready) {
    on_trouble(fmt::format("headroom did not finish within {}", to_string(limit)));
    std::_Exit(0);  // The work may be stuck in a call that never returns.
  }
  try {
    return result.get();
  } catch (const std::exception& error) {
    on_trouble(Error::of(error).describe());
  }
  return {};
}

/// The words of the options that ask for budgets to be checked.
std::vector<std::string> budget_words(const Arguments& arguments) {
  std::vector<std::string> words;
  if (arguments.has("--check-budgets")) words.emplace_back("--check-budgets");
  for (const Option& option : budget_options()) {
    for (const std::string& value : arguments.all(option.name))
      words.insert(words.end(),
                   {option.name, option.name == "--budget" ? std::filesystem::absolute(value).native() : value});
  }
  return words;
}

/// A repository's file that cannot be read must not switch off the operator's flags.
Budgets budgets_for(const Arguments& arguments, const Lease& lease) try {
  return read_budgets(arguments, lease.workspace);
} catch (const Error& error) {
  log::warning("{}", error.describe());
  return read_budgets(arguments, "/");
}

Reply account_for(const Arguments& arguments, const Lease& lease, const std::vector<Lease>& jobs) {
  if (!budget_words(arguments).empty()) return report_on(arguments, {lease}, jobs, budgets_for(arguments, lease));
  const std::vector<JobAccount> accounts{judge(lease, jobs, {}, {})};
  if (!arguments.has("--no-summary")) publish_summary(report_markdown(accounts));
  return {arguments.has("--json") ? report_json(accounts) : report_text(accounts)};
}

}  // namespace

Reply run_job_started(const Arguments& arguments) {
  const JobIdentity identity = identify_job();
  JobStart start = read_job_start(arguments, identity);
  if (start.job.empty()) start.job = start.workspace;
  start.process = job_process(identity.system, lineage_of(::getpid()));
  start.before_checkout = arguments.has("--before-checkout");
  const auto work = [&]() -> Reply {
    // Steps can run even after a refusal, so the job's origin is fixed first.
    if (!start.before_checkout) open_cache_to_job(arguments, start.process);
    if (agent_of_pod()) return {};  // The pod has its lease already.
    JobClient client{arguments};
    const Admission admission = client.start(start);
    if (admission.taken_over) return {arguments.has("--json") ? admission_json(admission) : ""};
    if (!client.has_agent()) log::warning("no agent answers, so this job is looked after by a process of its own");
    log_admission(admission);
    if (!admission.lease) return {arguments.has("--json") ? admission_json(admission) : "", {}, ExitCode::no_room};
    if (!client.has_agent()) start_attendant(arguments, admission.lease->id);
    return {arguments.has("--json") ? admission_json(admission)
                                    : printable(describe_admission(*admission.lease, admission.basis)) + ".\n"};
  };
  return shielded(start.wait + timeout_of(arguments), work,
                  [&](const std::string& trouble) { warn_and_check_space(trouble, start); });
}

Reply run_job_completed(const Arguments& arguments) {
  if (agent_of_pod()) return {};
  const auto work = [&]() -> Reply {
    const JobIdentity identity = identify_job();
    JobClient client{arguments};
    const std::optional<Lease> lease =
        client.end({.runner = identity.runner, .process = job_process(identity.system, lineage_of(::getpid()))});
    if (!lease) return {.warnings = {"this job has no lease, so there is nothing to record"}};
    Reply reply = account_for(arguments, *lease, client.list(lease->job));
    std::ranges::copy(describe_full_disk(*lease), std::back_inserter(reply.warnings));
    if (const std::optional<std::string> file = arguments.value("--history"))
      learn_afterwards(arguments, *lease, *file);
    return reply;
  };
  return shielded(timeout_of(arguments), work, [](const std::string& trouble) {
    log::warning("{}; the job's lease ends with its process", trouble);
  });
}

Reply run_attend(const Arguments& arguments) {
  const Config config = load_config(arguments.value("--config"));
  JobClient client{arguments, read_preset(arguments) ? for_hosted_job(config, read_kept(arguments)) : config};
  attend(client.own_context(), static_cast<std::int64_t>(*arguments.parsed("LEASE", parse_whole)), {},
         report_attending);
  return {};
}

Reply run_hook_install(const Arguments& arguments) {
  read_job_start(arguments, {});  // A bad value is refused now, not in every job.
  HookCommands commands{own_command(arguments, {"hook", "job-started"}),
                        own_command(arguments, {"hook", "job-completed"})};
  for (const Option& option : need_options()) {
    if (arguments.has(option.name))
      commands.started.insert(commands.started.end(), {option.name, *arguments.value(option.name)});
  }
  if (const std::vector<std::string> words = budget_words(arguments); !words.empty()) {
    read_budgets(arguments, "/");
    commands.checks_budgets = true;
    commands.completed.insert(commands.completed.end(), words.begin(), words.end());
  }
  const auto folder = [&](const char* fallback) {
    return std::filesystem::absolute(arguments.value("--dir").value_or(fallback)).lexically_normal();
  };
  const std::string system = to_lower(*arguments.value("CI"));
  std::string text;
  if (system == "github")
    text = install_github_hooks(commands, folder("/etc/headroom/hooks"), arguments.paths("--runner"),
                                socket_group(load_config(arguments.value("--config")).group));
  if (system == "buildkite") text = install_buildkite_hooks(commands, folder("/etc/buildkite-agent/hooks"));
  if (system == "gitlab") text = gitlab_hook_settings(commands);
  if (text.empty())
    throw Error{ErrorKind::usage, fmt::format("\"{}\" is no CI system", system),
                Hint{"use github, gitlab or buildkite"}};
  return {arguments.has("--json") ? json_output({{"instructions", text}}) : text};
}

}  // namespace headroom
