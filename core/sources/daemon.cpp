#include "core/sources/daemon.h"

#include <fmt/core.h>

#include "base/socket.h"
#include "base/text.h"
#include "os/processes.h"

namespace headroom {

Daemon::Daemon(const Path& socket) {
  const std::optional<Fd> connection = connect_unix(socket);
  if (connection) inspect(fmt::format("/proc/{}", peer_of(*connection).pid));
}

void Daemon::inspect(const Path& process) {
  const std::string line = read_file(process / "cmdline").value_or("");
  const std::vector<std::string_view> words = split(line, '\0');
  arguments.assign(words.begin(), words.end());
  descriptors = process / "fd";
}

bool Daemon::is(std::string_view program) const {
  return !arguments.empty() && Path{arguments.front()}.filename() == program;
}

std::string Daemon::option(const std::string& name) const {
  for (std::size_t i = 1; i < arguments.size(); ++i) {
    if (arguments[i] == name && i + 1 < arguments.size()) return arguments[i + 1];
    if (arguments[i].starts_with(name + "=")) return arguments[i].substr(name.size() + 1);
  }
  return {};
}

TimePoint Daemon::started() const {
  const std::optional<std::uint64_t> pid = parse_unsigned(descriptors.parent_path().filename().native());
  const std::optional<RunningProcess> process = pid ? find_process(static_cast<pid_t>(*pid)) : std::nullopt;
  return process ? time_of_tick(process->start) : TimePoint{};
}

std::optional<std::vector<std::string>> Daemon::open_files() const {
  std::error_code problem;
  const std::filesystem::directory_iterator entries{descriptors, problem};
  if (problem) return std::nullopt;
  std::vector<std::string> files;
  for (const auto& entry : entries) files.push_back(std::filesystem::read_symlink(entry.path(), problem));
  return files;
}

std::optional<Path> Daemon::folder_of(const std::string& relative) const {
  for (const std::string& target : open_files().value_or(std::vector<std::string>{})) {
    if (target.ends_with("/" + relative)) return target.substr(0, target.size() - relative.size() - 1);
  }
  return std::nullopt;
}

bool is_usable_socket(const Path& path) {
  std::error_code ignored;
  return std::filesystem::is_socket(path, ignored) && ::access(path.c_str(), W_OK) == 0;
}

}  // namespace headroom
