#include "commands/job_client.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/process.h"
#include "base/text.h"
#include "commands/agent_client.h"
#include "commands/operations.h"
#include "core/host/configuration.h"
#include "store/state/state_folder.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

constexpr Duration kPatience = kHeartbeat * 5;
constexpr Duration kLongestLockWait = 1min;
/// GitHub drops a larger summary whole, and Buildkite refuses it.
constexpr Bytes kLargestSummary = kib(1000);

void append_to_summary(const std::string& path, const std::string& markdown) {
  const Fd file{::open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666)};
  struct stat summary {};
  struct stat output {};
  if (!file || ::fstat(file.get(), &summary) != 0) throw errno_error("write", path);
  const bool redirected_there =
      ::fstat(STDOUT_FILENO, &output) == 0 && output.st_dev == summary.st_dev && output.st_ino == summary.st_ino;
  if (redirected_there) return;
  const std::string_view fitting = std::string_view{markdown}.substr(0, excess(kLargestSummary.count, summary.st_size));
  write_all(file, path, fitting.substr(0, fitting.rfind('\n') + 1));
}

}  // namespace

const JobContext& JobClient::own_context() {
  if (context_) return *context_;
  // This user's own ledger knows none of the host's pins and leases.
  if (!arguments_.has("--state") && ::geteuid() != 0 && Ledger::exists_in("/var/lib/headroom")) {
    throw Error{ErrorKind::unreachable, "this host's agent does not answer",
                Hint{"start it, and put this user in the group of its socket"}};
  }
  if (!config_) config_ = load_config(arguments_.value("--config"));
  const Path state = state_folder_of(arguments_);
  StateLock::try_take(state);  // Makes the folder, or says why it cannot be used.
  const auto with_host = [this, state](const std::stop_token& stop, const std::function<void(Host&)>& action) {
    for (const Stopwatch waited; waited.elapsed() < kLongestLockWait;) {
      if (const std::optional<StateLock> lock = StateLock::try_take(state)) {
        Host host{*config_, state};
        return action(host);
      }
      if (!sleep_for(20ms, stop)) return;
    }
    throw Error{ErrorKind::unreachable, fmt::format("another headroom holds {}", state.native())};
  };
  return context_.emplace(JobContext{*config_, state, with_host});
}

Json JobClient::call(const char* operation, const Json& parameters) {
  const Request request{operation, parameters, true};
  std::optional<Reply> reply =
      arguments_.has("--state") ? std::nullopt : ask_agent(agent_socket({}), request, kPatience);
  if (!reply) reply = ask_agent(agent_socket(state_folder_of(arguments_)), request, kPatience);
  has_agent_ = reply.has_value();
  if (!reply) reply = carry_out(own_context(), request, {::geteuid(), ::getpid()}, {});
  return Json::parse(reply->output, "the answer on jobs");
}

Admission JobClient::start(const JobStart& start) { return admission_from(call(kStartJob, to_json(start))); }

std::optional<Lease> JobClient::end(const JobEnd& end) {
  const Json lease = call(kEndJob, to_json(end));
  return lease.is_null() ? std::nullopt : std::optional{lease_from(lease)};
}

std::vector<Lease> JobClient::list(const std::string& job) {
  std::vector<Lease> leases;
  for (const Json& lease : call(kListJobs, Json::object({{"job", job}})).elements())
    leases.push_back(lease_from(lease));
  return leases;
}

std::vector<std::string> own_command(const Arguments& arguments, std::initializer_list<std::string> words) {
  std::vector<std::string> command{std::filesystem::read_symlink("/proc/self/exe")};
  for (const char* option : {"--config", "--state"}) {
    if (arguments.has(option))
      command.insert(command.end(), {option, std::filesystem::absolute(*arguments.value(option))});
  }
  command.insert(command.end(), words);
  return command;
}

std::vector<Option> need_options() {
  using Takes = Option::Takes;
  return {{"--need", "The room that the job must have, or it fails (default: an estimate, which never fails it)",
           Takes::one, "SIZE"},
          {"--need-inodes", "The inodes that it must have", Takes::one, "N"},
          {"--need-memory", "The memory that other jobs must not have reserved", Takes::one, "SIZE"},
          {"--wait", "How long to wait for room that other jobs hold (default: 5m)", Takes::one, "TIME"},
          {"--job", "The name under which its history is kept (default: from the CI system)", Takes::one, "NAME"},
          {"--project", "Whose the images and cache are (default: the CI system's repository)", Takes::one, "NAME"}};
}

JobStart read_job_start(const Arguments& arguments, const JobIdentity& identity) {
  arguments.parsed("--need", parse_size);
  arguments.parsed("--need-inodes", parse_count);
  std::error_code gone;
  return {.job = arguments.value("--job").value_or(identity.job),
          .run = identity.run,
          .runner = identity.runner,
          .workspace = identity.workspace.empty() ? std::filesystem::current_path(gone) : identity.workspace,
          .need = arguments.value("--need"),
          .need_inodes = arguments.value("--need-inodes"),
          .need_memory = arguments.parsed("--need-memory", parse_bytes),
          .wait = arguments.parsed("--wait", parse_duration).value_or(5min),
          .project = arguments.value("--project").value_or(identity.project)};
}

void log_admission(const Admission& admission) {
  for (const std::string& warning : admission.warnings) log::write(log::Level::warning, warning);
  if (admission.shortages.empty()) return;
  const std::string shortages = join(admission.shortages, "; ");
  if (admission.lease) return log::warning("the job starts, but may run out of room: {}", shortages);
  log::error("there is no room for the job: {}; ask for less, or free what is named", shortages);
}

void warn_and_check_space(const std::string& trouble, const JobStart& start) {
  log::warning("{}; the job goes on without a lease", trouble);
  try {
    Filesystems filesystems;
    filesystems.add(start.workspace.empty() ? "/" : start.workspace);
    for (const char* root : {"/var/lib/docker", "/var/lib/containerd"}) {
      if (::access(root, F_OK) == 0) filesystems.add(root);
    }
    for (const Filesystem& filesystem : filesystems.all()) {
      const Bytes need = parse_size(start.need.value_or("0")).of(filesystem.size.bytes);
      log::warning("{} has {} available{}", filesystem.mount.native(), to_string(filesystem.available.bytes),
                   need > filesystem.available.bytes ? ", less than the " + to_string(need) + " asked for" : "");
    }
  } catch (const std::exception& error) {
    log::write(log::Level::warning, error.what());
  }
}

void publish_summary(const std::string& markdown) {
  try {
    if (const std::optional<std::string> path = environment("GITHUB_STEP_SUMMARY")) {
      append_to_summary(*path, markdown);
    } else if (const std::optional<std::string> job = environment("BUILDKITE_JOB_ID")) {
      const ProcessResult result =
          run_process({.arguments = {"buildkite-agent", "annotate", "--style=info", "--context=headroom-" + *job},
                       .input = markdown.substr(0, kLargestSummary.count),
                       .timeout = 20s});
      if (result.exit_code != 0) throw Error{ErrorKind::failed, std::string{trim(result.err)}};
    }
  } catch (const Error& error) {
    log::warning("the report is not in the job's summary: {}", error.what());
  }
}

}  // namespace headroom
