#include "base/process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>

#include "base/error.h"
#include "base/log.h"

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

std::vector<char*> pointers_to(const std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1, nullptr);
  for (std::size_t i = 0; i < strings.size(); ++i) pointers[i] = const_cast<char*>(strings[i].c_str());
  return pointers;
}

/// What a child gets a new one of.
enum Apart : short { kNothing = 0, kGroup = POSIX_SPAWN_SETPGROUP, kSession = POSIX_SPAWN_SETSID };

/// The child's id, or -1 with errno set. `streams` replace its standard ones in order; -1 stands for /dev/null.
pid_t spawn(const Invocation& invocation, Apart apart, const std::vector<int>& streams, const sigset_t& blocked = {}) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int number = 0; number < std::ssize(streams); ++number) {
    if (streams[number] < 0) posix_spawn_file_actions_addopen(&actions, number, "/dev/null", O_RDWR, 0);
    if (streams[number] >= 0) posix_spawn_file_actions_adddup2(&actions, streams[number], number);
  }
  if (apart == kSession) posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  if (invocation.folder) posix_spawn_file_actions_addchdir_np(&actions, invocation.folder->c_str());

  // SIGPIPE is ignored by this program's own choice. What its caller ignores, as nohup does, holds for the others.
  sigset_t reset{};
  apart == kGroup ? sigfillset(&reset) : sigaddset(&reset, SIGPIPE);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &blocked);
  posix_spawnattr_setsigdefault(&attributes, &reset);
  posix_spawnattr_setflags(&attributes, static_cast<short>(apart | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF));

  pid_t child = -1;
  const int problem = posix_spawnp(&child, invocation.arguments.at(0).c_str(), &actions, &attributes,
                                   pointers_to(invocation.arguments).data(),
                                   pointers_to(merged_environment(invocation.environment)).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  errno = problem;
  return problem == 0 ? child : -1;
}

int exit_code_of(int status) { return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status); }

}  // namespace

Process::Process(const Invocation& invocation)
    : program_{invocation.arguments.at(0)}, timeout_{invocation.timeout}, out_{memory_file()}, err_{memory_file()} {
  const Fd input = memory_file(invocation.input);
  pid_ = spawn(invocation, kGroup, {input.get(), out_.get(), err_.get()});
  if (pid_ > 0) return;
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
  if (!exit_code_ && ::waitpid(pid_, &status, WNOHANG) == pid_) exit_code_ = exit_code_of(status);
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

Foreground::Foreground() {
  sigemptyset(&passed_on_);
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGCHLD}) sigaddset(&passed_on_, number);
  pthread_sigmask(SIG_BLOCK, &passed_on_, &before_);
  std::signal(SIGCHLD, SIG_DFL);  // Where it is ignored, no exit code can be had.
}

Foreground::~Foreground() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

int Foreground::run(const std::vector<std::string>& arguments, Duration interval, const std::function<void()>& tick) {
  const pid_t child = spawn({arguments}, kNothing, {}, before_);
  if (child < 0) {
    const int code = errno == ENOENT ? 127 : 126;
    log::write(log::Level::error, errno_error("run", arguments.front()).what());
    return code;
  }
  const timespec limit{interval / 1s, (interval % 1s).count()};
  int status = 0;
  while (::waitpid(child, &status, WNOHANG) == 0) {
    siginfo_t signal{};
    const int number = sigtimedwait(&passed_on_, &signal, &limit);
    // What the terminal sends, the child gets by itself.
    if (number > 0 && number != SIGCHLD && signal.si_code != SI_KERNEL) ::kill(child, number);
    interrupted_ = interrupted_ || number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM;
    tick();
  }
  return exit_code_of(status);
}

pid_t start_detached(const std::vector<std::string>& arguments, const Fd& input) {
  const pid_t child = spawn({arguments}, kSession, {input.get(), -1, -1});
  if (child < 0) throw errno_error("run", arguments.front());
  return child;
}

}  // namespace headroom
