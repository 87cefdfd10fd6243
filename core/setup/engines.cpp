#include "core/setup/engines.h"

#include <algorithm>
#include <csignal>
#include <cstring>

#include "base/text.h"
#include "os/process_tree.h"

namespace headroom {
namespace {

bool is_installed(const char* program) {
  return std::ranges::any_of(
      split("/usr/local/sbin /usr/local/bin /usr/sbin /usr/bin /sbin /bin", ' '),
      [&](std::string_view folder) { return ::access((Path{folder} / program).c_str(), X_OK) == 0; });
}

/// systemd may own Docker's socket, so that does not say which process it is.
std::optional<pid_t> running_dockerd() {
  if (::access("/run/docker.pid", R_OK) != 0) return std::nullopt;
  const auto pid = static_cast<pid_t>(parse_unsigned(trim(read_file("/run/docker.pid").value_or(""))).value_or(0));
  const std::optional<ProcessFacts> process = read_process(pid);
  return process && process->name == "dockerd" ? std::optional{pid} : std::nullopt;
}

/// The words of the files from which dockerd's service takes its options.
std::vector<std::string> words_of_service() {
  std::error_code absent;
  std::vector<Path> files{std::filesystem::directory_iterator{"/etc/systemd/system/docker.service.d", absent}, {}};
  files.insert(files.end(), {"/etc/systemd/system/docker.service", "/etc/default/docker", "/etc/sysconfig/docker"});
  std::vector<std::string> words{"dockerd"};
  for (const Path& file : files) {
    std::string text = is_regular_file(file, absent) ? read_file(file).value_or("") : "";
    std::ranges::replace_if(
        text, [](char letter) { return std::strchr("\"'=\t", letter) != nullptr; }, ' ');
    for (const std::string_view line : split(text, '\n')) {
      if (trim(line).starts_with('#')) continue;
      for (const std::string_view word : split(line, ' ')) words.emplace_back(word);
    }
  }
  return words;
}

void add_docker(EngineFiles& files) {
  files.docker = "/etc/docker/daemon.json";
  const std::optional<pid_t> running = running_dockerd();
  const std::vector<std::string> words = running ? command_line_of(*running) : words_of_service();
  for (std::size_t i = 1; i < words.size(); ++i) {
    if (words[i - 1] == "--config-file") files.docker = words[i];
    if (words[i].starts_with("--config-file=")) files.docker = words[i].substr(words[i].find('=') + 1);
    files.docker_has_mirror_flag |= words[i].starts_with("--registry-mirror");
  }
  files.docker = "/" / *files.docker;
  for (const User& user : local_users()) {
    if (may_write(user.id, "/run/docker.sock") && may_write(user.id, user.home)) files.docker_users.push_back(user);
  }
}

}  // namespace

EngineFiles find_engine_files() {
  EngineFiles files;
  if (is_installed("dockerd")) add_docker(files);
  if (is_installed("buildkitd")) files.buildkitd = "/etc/buildkit/buildkitd.toml";
  if (is_installed("containerd")) files.containerd = "/etc/containerd/certs.d";
  if (is_installed("podman")) files.podman = "/etc/containers";
  return files;
}

bool reload_docker() {
  const std::optional<pid_t> pid = running_dockerd();
  return pid && ::kill(*pid, SIGHUP) == 0;
}

}  // namespace headroom
