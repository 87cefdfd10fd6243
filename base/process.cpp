#include "base/process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "base/error.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

constexpr off_t kOutputLimit = mib(256).count;

/// Memory, unlike a pipe, needs no reader, and unlike a temporary file it works on a full disk.
Fd memory_file(std::string_view content = {}) {
  Fd file{::memfd_create("headroom", MFD_CLOEXEC)};
  if (!file) throw errno_error("create", "a buffer for a child process");
  write_all(file, "a child's input", content);
  ::lseek(file.get(), 0, SEEK_SET);
  return file;
}

off_t length_of(const Fd& file) {
  struct stat status {};
  return ::fstat(file.get(), &status) == 0 ? status.st_size : 0;
}

std::string content_of(const Fd& file) {
  std::string content(std::min(length_of(file), kOutputLimit), '\0');
  content.resize(read_at(file, "a child's output", 0, content));
  return content;
}

std::vector<std::string> merged_environment(const std::map<std::string, std::string>& changes) {
  std::vector<std::string> merged;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text{*entry};
    if (!changes.contains(std::string{text.substr(0, text.find('='))})) merged.emplace_back(text);
  }
  for (const auto& [name, value] : changes) merged.push_back(fmt::format("{}={}", name, value));
  return merged;
}

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1, nullptr);
  for (std::size_t i = 0; i < strings.size(); ++i) pointers[i] = strings[i].data();
  return pointers;
}

}  // namespace

Process::Process(const Invocation& invocation)
    : program_{invocation.arguments.at(0)}, timeout_{invocation.timeout}, out_{memory_file()}, err_{memory_file()} {
  const Fd input = memory_file(invocation.input);
  std::vector<std::string> arguments = invocation.arguments;
  std::vector<std::string> variables = merged_environment(invocation.environment);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, out_.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, err_.get(), STDERR_FILENO);
  if (invocation.folder) posix_spawn_file_actions_addchdir_np(&actions, invocation.folder->c_str());

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  const int problem = posix_spawnp(&pid_, program_.c_str(), &actions, &attributes, pointers_to(arguments).data(),
                                   pointers_to(variables).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (problem == 0) return;
  errno = problem;
  const Error error = errno_error("run", program_);
  throw Error{error.kind(), error.what(), Hint{"check that it is installed and on PATH"}};
}

Process::~Process() {
  if (!running()) return;
  ::kill(-pid_, SIGKILL);
  TEMP_FAILURE_RETRY(::waitpid(pid_, nullptr, 0));
}

bool Process::running() {
  int status = 0;
  if (!exit_code_ && ::waitpid(pid_, &status, WNOHANG) == pid_) {
    exit_code_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return !exit_code_;
}

void Process::signal(int number) {
  if (running()) ::kill(pid_, number);
}

std::string Process::err() const { return content_of(err_); }

ProcessResult Process::wait() {
  for (const Stopwatch waited; running();) {
    if (waited.elapsed() > timeout_) {
      throw Error{ErrorKind::unreachable, fmt::format("{} did not finish within {}", program_, to_string(timeout_))};
    }
    if (length_of(out_) + length_of(err_) > kOutputLimit) {
      throw Error{ErrorKind::corrupt, fmt::format("{} printed more than the limit of 256 MiB", program_)};
    }
    sleep_for(std::clamp<Duration>(waited.elapsed() / 20, 500us, 20ms));
  }
  return {exit_code_.value_or(0), content_of(out_), content_of(err_)};
}

}  // namespace headroom
