#include "commands/report.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "commands/commands.h"
#include "commands/job_client.h"
#include "commands/operations.h"
#include "commands/planning.h"
#include "core/host/configuration.h"
#include "core/jobs/image_sizes.h"
#include "render/benefit.h"
#include "render/jobs.h"
#include "render/requests.h"

namespace headroom {
namespace {

using Renderer = std::string (*)(const std::vector<JobAccount>&);

Renderer parse_format(const std::string& text) {
  const std::map<std::string, Renderer> formats{
      {"text", report_text}, {"json", report_json}, {"junit", report_junit}, {"markdown", report_markdown}};
  if (const auto found = formats.find(to_lower(text)); found != formats.end()) return found->second;
  throw Error{ErrorKind::usage, fmt::format("\"{}\" is no format", text),
              Hint{"use text, json, junit, markdown or html"}};
}

/// A period's jobs; else, inside a CI job, that job or the commands that it ran; else the latest.
std::vector<Lease> choose_jobs(const Arguments& arguments, std::vector<Lease> jobs) {
  if (const std::optional<std::string> pattern = arguments.value("--job")) {
    std::erase_if(jobs,
                  [&](const Lease& lease) { return lease.job != *pattern && !matches_pattern(*pattern, lease.job); });
  }
  if (const std::optional<Duration> period = arguments.parsed("--since", parse_duration)) {
    std::erase_if(jobs, [&](const Lease& lease) { return lease.ended && *lease.ended < wall_time() - *period; });
    return jobs;
  }
  const JobIdentity here = identify_job();
  if (!arguments.has("--job") && here.system != CiSystem::none) {
    std::erase_if(jobs, [&](const Lease& lease) { return lease.run != here.run || lease.runner != here.runner; });
    const auto whole = std::ranges::find(jobs, false, &Lease::is_command);
    if (whole == jobs.end() && !jobs.empty()) return jobs;
    jobs.erase(jobs.begin(), whole);
  }
  if (jobs.empty()) {
    throw Error{ErrorKind::failed, "no such job has been recorded",
                Hint{"start jobs with headroom run or its hooks; --since lists them"}};
  }
  return {jobs.front()};
}

std::vector<ImageSize> measure_images(const Arguments& arguments, const Lease& lease,
                                      std::vector<std::string>& warnings) {
  RegistryClient client{registry_settings(arguments)};
  std::vector<ImageSize> sizes;
  for (const Reference& image : parse_each(arguments, "--image", Reference::parse)) {
    std::ranges::copy(sizes_in_registry(image, client), std::back_inserter(sizes));
  }
  if (arguments.has("--image")) return sizes;
  for (const std::string& name : lease.claims.built) {
    try {
      const bool pushed = lease.claims.pushed.contains(name);
      std::ranges::copy(pushed ? sizes_in_registry(Reference::parse(name), client) : std::vector{size_in_engine(name)},
                        std::back_inserter(sizes));
    } catch (const Error& error) {
      warnings.push_back(fmt::format("the size of {} is unknown: {}", name, error.describe()));
    }
  }
  return sizes;
}

/// The replay is of all the host's jobs of a period, as they share its disk. It runs in this process, so that the agent
/// is not kept from its work.
Benefit benefit_for(const Arguments& arguments, const std::vector<Lease>& chosen) {
  Benefit benefit = count_benefit(chosen);
  const std::optional<Duration> period = arguments.parsed("--since", parse_duration);
  try {
    if (!period) return benefit;
    benefit.replayed =
        replay_against_lru(parse_trace(perform(arguments, "history", Json::object({})).output, "this host's history"),
                           load_config(arguments.value("--config")), wall_time() - *period);
  } catch (const Error& error) {
    log::warning("the time saved is not estimated: {}", error.describe());
  }
  return benefit;
}

Reply report_page(const Arguments& arguments) {
  for (const char* option : {"--job", "--since", "--budget", "--max-peak", "--max-left-behind", "--max-growth",
                             "--max-image-size", "--image"}) {
    if (!arguments.has(option)) continue;
    throw Error{ErrorKind::usage, fmt::format("{} does not go with --format html", option),
                Hint{"the page shows the whole host; choose jobs and check budgets in a report of their own"}};
  }
  return perform(arguments, std::string{kPageOperation}, Json::object({}));
}

}  // namespace

std::vector<Option> budget_options() {
  using Takes = Option::Takes;
  return {{"--budget", "A file of budgets (default: the repository's .headroom.toml)", Takes::one, "FILE"},
          {"--max-peak", "The most that a job may add to the disks", Takes::one, "SIZE"},
          {"--max-left-behind", "The most that it may leave there", Takes::one, "SIZE"},
          {"--max-growth", "The most that its peak may exceed that of earlier runs, also as a percentage", Takes::one,
           "SIZE"},
          {"--max-image-size", "The largest that its images may be, on every platform or on one", Takes::many,
           "[PLATFORM=]SIZE"}};
}

Budgets read_budgets(const Arguments& arguments, const Path& folder) {
  const std::optional<Path> file = arguments.has("--budget")
                                       ? std::optional<Path>{arguments.value("--budget")}
                                       : find_budget_file(folder.empty() ? std::filesystem::current_path() : folder);
  const std::optional<std::string> text = file ? read_file(*file, mib(1)) : "";
  if (!text)
    throw Error{ErrorKind::usage, fmt::format("{} does not exist", file->native()), Hint{"check the path of --budget"}};
  Budgets budgets = parse_budgets(*text, file.value_or("").native());
  if (arguments.has("--max-peak")) budgets.peak = arguments.parsed("--max-peak", parse_bytes);
  if (arguments.has("--max-left-behind")) budgets.left_behind = arguments.parsed("--max-left-behind", parse_bytes);
  if (arguments.has("--max-growth")) budgets.growth = arguments.parsed("--max-growth", parse_size);
  std::ranges::copy(parse_each(arguments, "--max-image-size", Budgets::ImageLimit::parse),
                    std::back_inserter(budgets.image_size));
  return budgets;
}

Reply report_on(const Arguments& arguments, const std::vector<Lease>& chosen, const std::vector<Lease>& jobs,
                const Budgets& budgets, const std::optional<Benefit>& benefit) {
  const Renderer render =
      arguments.parsed("--format", parse_format).value_or(arguments.has("--json") ? report_json : report_text);
  Reply reply;
  std::vector<JobAccount> accounts;
  for (const Lease& lease : chosen) {
    // Over a period, tags have moved on since.
    const bool with_images = arguments.has("--image") ? accounts.empty() : !arguments.has("--since");
    accounts.push_back(judge(lease, jobs,
                             with_images ? measure_images(arguments, lease, reply.warnings) : std::vector<ImageSize>{},
                             budgets));
  }
  if (!budgets.image_size.empty() &&
      std::ranges::all_of(accounts, [](const auto& account) { return account.images.empty(); })) {
    reply.warnings.emplace_back("no image was checked against its budget; name one with --image");
  }
  if (!arguments.has("--no-summary")) publish_summary(report_markdown(accounts));
  reply.output = render(accounts);
  if (benefit && render == report_json) reply.output = with_benefit(reply.output, *benefit);
  if (benefit && render == report_text) reply.output += "\n" + benefit_text(*benefit);
  if (benefit && render == report_markdown) reply.output += benefit_markdown(*benefit);
  if (const std::vector<StorageRequest> requests = storage_requests(jobs); !requests.empty()) {
    if (render == report_json) reply.output = with_requests(reply.output, requests);
    if (render == report_text) reply.output += "\n" + requests_text(requests);
    if (render == report_markdown) reply.output += "\n" + requests_markdown(requests);
  }
  if (std::ranges::any_of(accounts, &JobAccount::over)) reply.exit_code = ExitCode::no_room;
  return reply;
}

Reply run_report(const Arguments& arguments) {
  if (to_lower(arguments.value("--format").value_or("")) == "html") return report_page(arguments);
  arguments.parsed("--format", parse_format);
  const Budgets budgets = read_budgets(arguments);
  const std::vector<Lease> jobs = JobClient{arguments}.list();
  const std::vector<Lease> chosen = choose_jobs(arguments, jobs);
  return report_on(arguments, chosen, jobs, budgets, benefit_for(arguments, chosen));
}

}  // namespace headroom
