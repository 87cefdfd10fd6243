#include "commands/cache_setup.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "base/socket.h"
#include "commands/agent_client.h"
#include "commands/cache_grants.h"
#include "core/host/configuration.h"
#include "core/setup/engines.h"
#include "core/setup/journal.h"
#include "os/groups.h"
#include "os/networks.h"
#include "render/setup.h"
#include "store/state/state_folder.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;
using Reader = SettingsFile::Reader;
using Notes = std::vector<std::string>;

/// A reload waits for the scan or the prune that is under way.
constexpr Duration kLongestReload = 1min;

bool changes(const SetupPlan& plan, Reader reader) {
  return std::ranges::any_of(plan.changes, [&](const FileChange& change) { return change.file.reader == reader; });
}

/// Engines must not be pointed at another program's port.
void check_ports(const SetupPlan& plan) {
  for (const std::uint16_t port : plan.new_ports) {
    if (is_loopback_port_free(port)) continue;
    throw Error{ErrorKind::failed, fmt::format("port {} of 127.0.0.1 is in use, so nothing was changed", port),
                Hint{"name free ports with listen, in [http] and in an [[http.mirror]] table for docker.io"}};
  }
}

/// False if none answers.
bool reload_agent(const Arguments& arguments) {
  std::optional<Fd> socket = arguments.has("--state") ? std::nullopt : connect_unix(agent_socket({}));
  if (!socket) socket = connect_unix(agent_socket(state_folder_of(arguments)));
  const pid_t pid = socket ? peer_of(*socket).pid : 0;
  return pid > 0 && ::kill(pid, SIGHUP) == 0;
}

bool serves_builds(const Arguments& arguments) try {
  ask_for_cache(arguments, {.project = "setup", .ref = "no-branch"});
  return true;
} catch (const Error& error) {
  return error.kind() == ErrorKind::denied;  // Only this caller gets no cache.
}

/// Returns whether a build that starts now gets its cache, as far as an agent runs.
bool start_serving(const Arguments& arguments, const SetupPlan& plan, Notes& notes) {
  if (!changes(plan, Reader::headroom) && serves_builds(arguments)) return true;
  if (!reload_agent(arguments)) {
    notes.emplace_back("The agent does not run. Start it with: systemctl enable --now headroom");
    return true;
  }
  for (const Stopwatch waited; !serves_builds(arguments); sleep_for(100ms)) {
    if (waited.elapsed() > kLongestReload) return false;
  }
  notes.emplace_back("The agent has been reloaded. Builds under headroom run now keep their cache in it.");
  return true;
}

void tell_engines(const SetupPlan& plan, bool undone, Notes& notes) {
  if (changes(plan, Reader::docker) && reload_docker()) {
    notes.emplace_back(undone ? "Docker may go on trying the mirror until it is restarted, and then pulls without it."
                              : "Docker has been reloaded, which stops no container.");
  }
  if (changes(plan, Reader::builder))
    notes.emplace_back("Container builders keep the settings that they were made with.");
  if (changes(plan, Reader::buildkitd)) notes.emplace_back("buildkitd reads its file when it is next started.");
  if (changes(plan, Reader::containerd) && !undone) {
    notes.emplace_back("Kubernetes uses the mirror if containerd's registry.config_path is /etc/containerd/certs.d.");
  }
}

void name_outsiders(const Path& config_file, const std::vector<User>& users, Notes& notes) {
  if (users.empty()) return;
  const std::optional<Group> group =
      socket_group(parse_config(read_file(config_file).value_or(""), config_file.native()).group);
  for (const User& user : users) {
    if (user.id == 0 || !group || group->has(user.id)) continue;
    notes.push_back(fmt::format("The builds of {0} get the cache after: usermod -aG {1} {0}", user.name, group->name));
  }
}

}  // namespace

Reply run_cache_setup(const Arguments& arguments) {
  const bool dry_run = arguments.has("--dry-run");
  const bool undo = arguments.has("--undo");
  if (!dry_run && ::geteuid() != 0 && !arguments.has("--config"))
    throw Error{ErrorKind::denied, "only root may change this host's settings", Hint{"run it with sudo"}};
  if (!undo) load_config(arguments.value("--config"));  // A file that is named must exist.
  const Path config_file = arguments.value("--config").value_or("/etc/headroom/config.toml");
  const Path state = state_folder_of(arguments);
  SetupJournal journal{state};
  EngineFiles engines;
  SetupPlan plan = undo ? journal.plan_undo() : plan_setup(config_file, [&] { return engines = find_engine_files(); });
  check_ports(plan);

  Notes notes;
  ExitCode exit_code = ExitCode::done;
  if (!dry_run && undo) {
    journal.undo(plan);
    if (changes(plan, Reader::headroom) && reload_agent(arguments))
      notes.emplace_back("The agent has been told to reload. What is in the cache stays there.");
  } else if (!dry_run) {
    StateLock::try_take(state);  // Makes the folder, or says why it cannot be used.
    journal.apply(plan);
    if (!start_serving(arguments, plan, notes)) {
      plan.warnings.emplace_back("the agent has not taken the new configuration; see journalctl -u headroom");
      exit_code = ExitCode::failed;
    }
  }
  if (!dry_run) tell_engines(plan, undo, notes);
  name_outsiders(config_file, engines.docker_users, notes);
  return {arguments.has("--json") ? setup_json(plan, dry_run, notes) : setup_text(plan, dry_run, notes), plan.warnings,
          exit_code};
}

}  // namespace headroom
