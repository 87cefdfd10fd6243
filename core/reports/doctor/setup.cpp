#include <fmt/core.h>
#include <sys/stat.h>

#include "base/folder.h"
#include "base/socket.h"
#include "base/text.h"
#include "core/host/configuration.h"
#include "core/jobs/hook_scripts.h"
#include "core/reports/doctor/checks.h"
#include "os/groups.h"
#include "os/processes.h"

namespace headroom {
namespace {

std::vector<RunningProcess> runner_listeners() {
  std::vector<RunningProcess> processes = running_processes();
  std::erase_if(processes, [](const RunningProcess& process) { return process.name != "Runner.Listener"; });
  return processes;
}

/// A listener is HOME/bin/Runner.Listener. Those of other users show only to root.
std::map<Path, std::optional<RunningProcess>> find_runners(const Surroundings& surroundings, bool discover) {
  std::map<Path, std::optional<RunningProcess>> runners;
  for (const Path& folder : surroundings.runners) runners[weakly_canonical(absolute(folder))];
  for (const RunningProcess& listener : runner_listeners()) {
    std::error_code hidden;
    const Path home = read_symlink(listener.entry("exe"), hidden).parent_path().parent_path();
    if (!hidden && (discover || runners.contains(home))) runners[home] = listener;
  }
  return runners;
}

Finding judge_runner(const Path& home, const std::optional<RunningProcess>& listener, const Config& config) {
  const std::string install = "Run: sudo headroom hook install github --runner " + shell_word(home);
  const std::optional<Folder> folder = Folder::open(home);
  if (!folder) return problem(fmt::format("There is no runner in {}.", home.native()));
  for (const std::optional<Path>& script : github_hooks_of(*folder)) {
    if (!script)
      return advice(fmt::format("The runner in {} lacks a hook, so its jobs get no lease.", home.native()), {install});
    std::error_code ignored;
    if (!is_regular_file(*script, ignored)) {
      return problem(
          fmt::format("The runner in {} fails every job, as {} does not exist.", home.native(), script->native()),
          {install});
    }
    if (read_file(*script, mib(1)).value_or("").find(" hook job-") == std::string::npos) {
      return advice(fmt::format("{}, a hook of the runner in {}, does not call headroom itself.", script->native(),
                                home.native()),
                    {"headroom hook install github writes two scripts; run each from the hook for the same event."});
    }
  }
  const std::optional<Group> group = socket_group(config.group);
  const uid_t user = folder->stat(".")->st_uid;
  if (user != 0 && (!group || !group->has(user))) {
    return problem(
        fmt::format("The user of the runner in {} may not use the agent's socket.", home.native()),
        {group ? install
               : "Make the group with groupadd --system headroom, restart the agent, and install the hooks again."});
  }
  if (listener && time_of_tick(listener->start) < modified_at(*folder->stat(".env"))) {
    return advice(fmt::format("The runner in {} started before its .env last changed.", home.native()),
                  {"Restart it: sudo systemctl restart 'actions.runner.*'"});
  }
  return {.summary = fmt::format("The runner in {} has both hooks.", home.native())};
}

}  // namespace

Findings check_configuration(const Surroundings& surroundings) {
  const Config config = load_config(surroundings.config_file);
  socket_group(config.group);
  const HttpConfig http = config.http.value_or(HttpConfig{});
  for (const UserConfig& user : http.users) {
    if (::access(user.password_file.c_str(), R_OK) == 0) read_password(user.password_file);
  }
  return {{.summary = "It can be read, and has no unknown key or bad value."}};
}

Findings check_agent(const Surroundings& surroundings) {
  const std::string& socket = surroundings.socket;
  if (connect_unix(socket)) return {{.summary = fmt::format("It listens on {}.", socket)}};
  if (errno == EACCES) {
    return {problem(fmt::format("This user may not use {}.", socket),
                    {"Run: sudo usermod --append --groups headroom \"$USER\"", "Then log in again."})};
  }
  return {advice(fmt::format("None listens on {}, so nothing watches the disk between commands.", socket),
                 {"Run: sudo systemctl enable --now headroom"})};
}

Findings check_hooks(const Surroundings& surroundings) {
  const Config config = load_config(surroundings.config_file);
  Findings findings;
  for (const auto& [home, listener] : find_runners(surroundings, config.discover)) {
    findings.push_back(judge_runner(home, listener, config));
  }
  if (!config.discover) return findings;
  for (const auto& [system, file] : {std::pair{"gitlab", "/etc/gitlab-runner/config.toml"},
                                     std::pair{"buildkite", "/etc/buildkite-agent/hooks/pre-checkout"}}) {
    if (::access(Path{file}.parent_path().c_str(), X_OK) != 0) continue;
    const std::string text = read_file(file, mib(1)).value_or("");
    // GitLab's other executors need no hooks.
    if (text.find("job-started") != std::string::npos ||
        (system == std::string_view{"gitlab"} && text.find("\"shell\"") == std::string::npos))
      continue;
    findings.push_back(advice(fmt::format("{} does not call headroom, so those jobs get no lease.", file),
                              {fmt::format("Run: sudo headroom hook install {}", system)}));
  }
  return findings;
}

}  // namespace headroom
