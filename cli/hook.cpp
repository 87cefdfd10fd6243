#include <fmt/core.h>

#include <future>

#include "base/child.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "commands/job_client.h"
#include "commands/learning.h"
#include "commands/planning.h"
#include "core/host/configuration.h"
#include "core/jobs/hook_scripts.h"
#include "render/jobs.h"
#include "render/table.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;
using Takes = Option::Takes;

const Option kTimeout{"--timeout", "Let the job go on after this long, beyond any --wait (default: 2m)", Takes::one,
                      "TIME"};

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
  } catch (const Error& error) {
    on_trouble(error.describe());
  } catch (const std::exception& error) {
    on_trouble(error.what());
  }
  return {};
}

/// This program with the global options that it was given, then `words`.
std::vector<std::string> own_command(const Arguments& arguments, std::initializer_list<std::string> words) {
  std::vector<std::string> command{std::filesystem::read_symlink("/proc/self/exe")};
  for (const char* option : {"--config", "--state"}) {
    if (arguments.has(option))
      command.insert(command.end(), {option, std::filesystem::absolute(*arguments.value(option))});
  }
  command.insert(command.end(), words);
  return command;
}

Reply job_started(const Arguments& arguments) {
  const JobIdentity identity = identify_job();
  JobStart start = read_job_start(arguments, identity);
  if (start.job.empty()) start.job = start.workspace;
  start.process = job_process(identity.system, lineage_of(::getpid()));
  const auto work = [&]() -> Reply {
    JobClient client{arguments};
    const Admission admission = client.start(start);
    if (!client.has_agent()) log::warning("no agent answers, so this job is looked after by a process of its own");
    log_admission(admission);
    if (!admission.lease) return {arguments.has("--json") ? admission_json(admission) : "", {}, ExitCode::no_room};
    if (!client.has_agent())
      start_detached(own_command(arguments, {"hook", "attend", std::to_string(admission.lease->id)}));
    return {arguments.has("--json") ? admission_json(admission)
                                    : printable(describe_admission(*admission.lease, admission.basis)) + ".\n"};
  };
  return shielded(start.wait + timeout_of(arguments), work,
                  [&](const std::string& trouble) { warn_and_check_space(trouble, start); });
}

Reply job_completed(const Arguments& arguments) {
  const auto work = [&]() -> Reply {
    const JobIdentity identity = identify_job();
    JobClient client{arguments};
    const std::optional<Lease> lease =
        client.end({.runner = identity.runner, .process = job_process(identity.system, lineage_of(::getpid()))});
    if (!lease) return {.warnings = {"this job has no lease, so there is nothing to record"}};
    const std::vector<JobAccount> accounts{judge(*lease, client.list(), {}, {})};
    if (!arguments.has("--no-summary")) publish_summary(report_markdown(accounts));
    Reply reply{arguments.has("--json") ? report_json(accounts) : report_text(accounts), describe_full_disk(*lease)};
    if (const std::optional<std::string> file = arguments.value("--history"))
      learn_afterwards(arguments, *lease, *file);
    return reply;
  };
  return shielded(timeout_of(arguments), work, [](const std::string& trouble) {
    log::warning("{}; the job's lease ends with its process", trouble);
  });
}

Reply attend_job(const Arguments& arguments) {
  JobClient client{arguments};
  attend(client.own_context(), static_cast<std::int64_t>(*arguments.parsed("LEASE", parse_whole)), {});
  return {};
}

Reply install(const Arguments& arguments) {
  read_job_start(arguments, {});  // A bad value is refused now, not in every job.
  HookCommands commands{own_command(arguments, {"hook", "job-started"}),
                        own_command(arguments, {"hook", "job-completed"})};
  for (const Option& option : need_options()) {
    if (arguments.has(option.name))
      commands.started.insert(commands.started.end(), {option.name, *arguments.value(option.name)});
  }
  const auto folder = [&](const char* fallback) {
    return std::filesystem::absolute(arguments.value("--dir").value_or(fallback)).lexically_normal();
  };
  const std::string system = to_lower(*arguments.value("CI"));
  const std::vector<std::string> runners = arguments.all("--runner");
  std::string text;
  if (system == "github")
    text = install_github_hooks(commands, folder("/etc/headroom/hooks"), {runners.begin(), runners.end()},
                                socket_group(load_config(arguments.value("--config")).group));
  if (system == "buildkite") text = install_buildkite_hooks(commands, folder("/etc/buildkite-agent/hooks"));
  if (system == "gitlab") text = gitlab_hook_settings(commands);
  if (text.empty())
    throw Error{ErrorKind::usage, fmt::format("\"{}\" is no CI system", system),
                Hint{"use github, gitlab or buildkite"}};
  return {arguments.has("--json") ? json_output({{"instructions", text}}) : text};
}

std::vector<Option> plus(std::vector<Option> options, const std::vector<Option>& more) {
  options.insert(options.begin(), more.begin(), more.end());
  return options;
}

}  // namespace

Command hook_command() {
  return {
      .name = "hook",
      .summary = "Make room for a CI job and account for it, from a runner's hooks or from steps",
      .example = "headroom hook install github --runner /opt/actions-runner",
      .subcommands = {
          {"job-started", "Make room for the job, and take a lease", "headroom hook job-started --need 20GB",
           plus(need_options(), {kTimeout}), job_started},
          {"job-completed", "Record the job, and release its lease",
           "headroom hook job-completed --history history.json --platform linux/arm64 --push .",
           plus(build_options(), {{"--history", "Add the build that the other options describe to this file, for plan",
                                   Takes::one, "FILE"},
                                  {"--no-summary", "Write no step summary or annotation"},
                                  kTimeout}),
           job_completed},
          {"install", "Write the hooks, or print the settings, that a CI system needs",
           "headroom hook install github --runner /opt/actions-runner",
           plus(
               need_options(),
               {{.name = "CI", .help = "github, gitlab or buildkite", .takes = Takes::one, .required = true},
                {"--dir", "Where the scripts go (default: /etc/headroom/hooks, or Buildkite's own)", Takes::one, "DIR"},
                {"--runner", "A GitHub runner's folder, whose .env gets the settings", Takes::many, "DIR"}}),
           install},
          {"attend",
           "Sample one job and keep room for it; job-started runs this where there is no agent",
           "headroom hook attend 1",
           {{.name = "LEASE", .help = "The lease's number", .takes = Takes::one, .required = true}},
           attend_job}}};
}

}  // namespace headroom
