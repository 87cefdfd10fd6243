#include "cli/commands.h"
#include "commands/action.h"
#include "commands/commands.h"
#include "commands/job_client.h"
#include "commands/planning.h"
#include "commands/report.h"

namespace headroom {
namespace {

using Takes = Option::Takes;

const Option kTimeout{"--timeout", "Let the job go on after this long, beyond any --wait (default: 2m)", Takes::one,
                      "TIME"};

const Option kLease{.name = "LEASE", .help = "The lease's number", .takes = Takes::one, .required = true};

std::vector<Option> plus(std::vector<Option> options, const std::vector<Option>& more) {
  options.insert(options.begin(), more.begin(), more.end());
  return options;
}

std::vector<Option> hook_budget_options() {
  return plus(budget_options(),
              {{"--check-budgets", "Fail a job that is over its repository's budgets, as any of the following does"}});
}

Command measured_run_command() {
  std::vector<Option> options = need_options();
  options.insert(options.end(), {{"--serial", "Build one platform at a time and then merge, even if all fit together"},
                                 {"--no-serial", "Never do that, even if they do not"},
                                 {"--history", "Learn from the builds in this file, and add this one to the last",
                                  Takes::many, "FILE"},
                                 {"--offline", "Plan without the network"},
                                 {"--no-cache-flags", "Do not add headroom's cache to a build, although builds = true"},
                                 {"COMMAND", "After --, the command and its arguments", Takes::many}});
  return {"run", "Make room for a command, run it, and learn what it takes",
          "headroom run -- docker buildx build --platform linux/amd64,linux/arm64 -t example.com/app:1 --push .",
          options, run_command};
}

Command hook_command() {
  return {
      .name = "hook",
      .summary = "Make room for a CI job and account for it, from a runner's hooks or from steps",
      .example = "headroom hook install github --runner /opt/actions-runner",
      .subcommands = {
          {"job-started", "Make room for the job, and take a lease", "headroom hook job-started --need 20GB",
           plus(need_options(),
                {{"--before-checkout", "Keep the lease for this job's next job-started, as GitLab needs"}, kTimeout}),
           run_job_started},
          {"job-completed", "Record the job, and release its lease",
           "headroom hook job-completed --history history.json --platform linux/arm64 --push .",
           plus(plus(hook_budget_options(), build_options()),
                {{"--history", "Add the build that the other options describe to this file, for plan", Takes::one,
                  "FILE"},
                 {"--no-summary", "Write no step summary or annotation"},
                 kTimeout}),
           run_job_completed},
          {"install", "Write the hooks, or print the settings, that a CI system needs",
           "headroom hook install github --runner /opt/actions-runner",
           plus(
               plus(hook_budget_options(), need_options()),
               {{.name = "CI", .help = "github, gitlab or buildkite", .takes = Takes::one, .required = true},
                {"--dir", "Where the scripts go (default: /etc/headroom/hooks, or Buildkite's own)", Takes::one, "DIR"},
                {"--runner", "A GitHub runner's folder, whose .env gets the settings", Takes::many, "DIR"}}),
           run_hook_install},
          {"attend",
           "Sample one job and keep room for it; job-started runs this where there is no agent",
           "headroom hook attend 1",
           {kLease,
            {"--preset", "github-hosted: the toolchains of a hosted runner may go too", Takes::one, "NAME"},
            {"--keep", "With --preset: a toolchain that stays", Takes::many, "NAME"}},
           run_attend}}};
}

Command action_command() {
  return {.name = "action",
          .summary = "Do the work of the GitHub Action, which runs these",
          .example = "headroom action start --need 60GB",
          .subcommands = {
              {"start", "Make room for the job in the cheapest way, and watch it", "headroom action start --need 60GB",
               action_start_options(), run_action_start},
              {"finish",
               "End the watch, report, and check the budgets",
               "headroom action finish 1 --history history.json",
               {kLease,
                {"--history", "The job's earlier runs, to which this one is added", Takes::one, "FILE"},
                {"--need", "The need that action start found", Takes::one, "SIZE"},
                {"--failed", "The job failed or was cancelled, so it joins the history only if it filled the disk"},
                {"--budget", "A file of budgets (default: the repository's .headroom.toml)", Takes::one, "FILE"}},
               run_action_finish}}};
}

Command report_command() {
  return {
      "report", "Account for a job or a period, and check it against disk budgets",
      "headroom report --max-peak 30GB --max-image-size linux/arm64=600MB",
      plus(budget_options(),
           {{"--job", "The job's name, or a pattern (default: this CI job, else the latest)", Takes::one, "NAME"},
            {"--since", "Every job of this period", Takes::one, "TIME"},
            {"--format", "text, json, junit or markdown; or html, for the page about the whole host", Takes::one,
             "FORMAT"},
            {"--no-summary", "Write no step summary or annotation"},
            {"--image", "An image in a registry to check (default: those that the job built)", Takes::many, "REF"}}),
      run_report};
}

}  // namespace

std::vector<Command> job_commands() {
  return {measured_run_command(), hook_command(), action_command(), report_command()};
}

}  // namespace headroom
