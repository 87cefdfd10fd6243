#include "core/jobs/hook_scripts.h"

#include <fcntl.h>
#include <fmt/core.h>

#include "base/error.h"
#include "base/folder.h"
#include "base/json.h"
#include "base/text.h"

namespace headroom {
namespace {

constexpr std::string_view kMark = "# Written by headroom hook install.";

/// Only exit code 3, no room for what was asked, fails the job; a missing or broken headroom does not. The line is
/// safe under `bash -e`, and where the script is sourced.
std::string start_line(const HookCommands& commands) {
  return fmt::format("{} || [ $? -ne 3 ] || exit 3", shell_line(commands.started));
}

std::string end_line(const HookCommands& commands) {
  return shell_line(commands.completed) + (commands.checks_budgets ? " || [ $? -ne 3 ] || exit 3" : " || true");
}

void check_is_ours(const Path& file, const std::string& line) {
  const std::optional<std::string> old = read_file(file);
  if (!old || old->find(kMark) != std::string::npos) return;
  throw Error{ErrorKind::failed, fmt::format("{} exists, and is not headroom's", file.native()),
              Hint{"add this line to it: " + line}};
}

void write_scripts(const HookCommands& commands, const Path& started, const Path& completed) {
  const std::array scripts{std::pair{started, start_line(commands)}, std::pair{completed, end_line(commands)}};
  for (const auto& [file, line] : scripts) check_is_ours(file, line);
  std::error_code ignored;
  const mode_t mask = ::umask(022);  // The runner's user reads them.
  std::filesystem::create_directories(started.parent_path(), ignored);
  ::umask(mask);
  for (const auto& [file, line] : scripts) {
    write_file(file, fmt::format("#!/bin/bash\n{}\n{}\n", kMark, line));
    if (::chmod(file.c_str(), 0755) != 0) throw errno_error("make executable", file.native());
  }
}

constexpr std::array<const char*, 2> kGithubKeys{"ACTIONS_RUNNER_HOOK_JOB_STARTED",
                                                 "ACTIONS_RUNNER_HOOK_JOB_COMPLETED"};

std::optional<std::string> value_in(std::string_view env_file, const std::string& key) {
  for (const std::string_view line : split(env_file, '\n')) {
    if (line.starts_with(key + "=")) return std::string{trim(line.substr(key.size() + 1))};
  }
  return std::nullopt;
}

using Settings = std::vector<std::pair<std::string, std::string>>;

/// The runner's folder is open to its jobs, and this may run as root: `.env` is never reached through a symlink.
/// Returns the owner of the folder.
uid_t set_in_env_file(const Path& runner, const Settings& settings) {
  const std::optional<Folder> folder = Folder::open(runner);
  struct stat owner {};
  const std::string name = runner / ".env";
  if (!folder || ::fstat(folder->fd(), &owner) != 0 || (folder->stat(".env") && !folder->open_file(".env"))) {
    throw Error{ErrorKind::usage, fmt::format("{} is not a file in a runner's folder", name),
                Hint{"name the folder that has run.sh"}};
  }
  std::string text = normalize_text(folder->read(".env").value_or(""));
  std::string added = text.empty() || text.ends_with('\n') ? "" : "\n";
  for (const auto& [key, value] : settings) {
    const std::optional<std::string> old = value_in(text, key);
    if (!old) {
      added += fmt::format("{}={}\n", key, value);
    } else if (old != value) {
      throw Error{ErrorKind::failed, fmt::format("{} already has {}={}", name, key, *old),
                  Hint{fmt::format("a runner takes one such hook; run {} from that one", value)}};
    }
  }
  const bool is_new = !folder->stat(".env");
  const Fd file{::openat(folder->fd(), ".env",
                         O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC | (is_new ? O_CREAT | O_EXCL : 0), 0644)};
  if (!file || (is_new && ::geteuid() == 0 && ::fchown(file.get(), owner.st_uid, owner.st_gid) != 0))
    throw errno_error("write", name);
  write_all(file, name, added);
  return owner.st_uid;
}

constexpr std::string_view kGroupAdvice =
    "The runner's user must be in the group of the agent's socket: usermod -aG headroom USER\n";

}  // namespace

std::array<std::optional<Path>, 2> github_hooks_of(const Folder& runner) {
  const std::string text = normalize_text(runner.read(".env", mib(1)).value_or(""));
  return {value_in(text, kGithubKeys[0]), value_in(text, kGithubKeys[1])};
}

std::string install_github_hooks(const HookCommands& commands, const Path& folder, const std::vector<Path>& runners,
                                 const std::optional<Group>& group) {
  // The runner puts the path on a command line unquoted, and picks the interpreter by its ending.
  if (shell_word(folder) != folder.native()) {
    throw Error{ErrorKind::usage, fmt::format("GitHub's runner cannot run a hook in {}", folder.native()),
                Hint{"name a --dir without spaces or other special characters"}};
  }
  const Settings settings{{kGithubKeys[0], folder / "job-started.sh"}, {kGithubKeys[1], folder / "job-completed.sh"}};
  write_scripts(commands, settings[0].second, settings[1].second);
  std::string text = runners.empty() ? "Add these lines to the .env file in each runner's folder:\n"
                                     : "These lines are now in each runner's .env:\n";
  for (const auto& [key, value] : settings) text += fmt::format("{}={}\n", key, value);
  bool all_in_group = !runners.empty();
  for (const Path& runner : runners) {
    const uid_t owner = set_in_env_file(runner, settings);
    if (owner == 0 || (group && group->has(owner))) continue;
    if (group && ::geteuid() == 0) {
      text += fmt::format("{} is now in the group {}, which may use the agent's socket.\n",
                          printable(group->add(owner)), printable(group->name));
    } else {
      all_in_group = false;
    }
  }
  return fmt::format("{}{}Then restart the runners: systemctl restart 'actions.runner.*'\n", text,
                     all_in_group ? "" : kGroupAdvice);
}

std::string install_buildkite_hooks(const HookCommands& commands, const Path& folder) {
  write_scripts(commands, folder / "pre-checkout", folder / "pre-exit");
  return fmt::format("Wrote pre-checkout and pre-exit in {}, which must be the agent's hooks-path.\n{}",
                     printable(folder.native()), kGroupAdvice);
}

std::string gitlab_hook_settings(const HookCommands& commands) {
  HookCommands early = commands;
  early.started.emplace_back("--before-checkout");
  // A JSON string is also a TOML string.
  return fmt::format(
      "# For the shell executor, add these to the [[runners]] table in GitLab Runner's config.toml.\n"
      "# The first makes room before the checkout. The second ties the lease to the job's shell, or takes one where\n"
      "# a job checks nothing out. After a failed job GitLab skips the third, and the lease ends with that shell.\n"
      "# The Docker executor needs neither: headroom's agent knows its jobs by their containers.\n"
      "# {}pre_get_sources_script = {}\npre_build_script = {}\npost_build_script = {}\n",
      kGroupAdvice, Json{start_line(early)}.dump(), Json{start_line(commands)}.dump(), Json{end_line(commands)}.dump());
}

}  // namespace headroom
