#include "base/child.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.h"
#include "base/log.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

/// The child's id, or -1 with errno set.
pid_t spawn(std::vector<std::string>& arguments, const sigset_t& mask, short flags,
            const posix_spawn_file_actions_t* actions) {
  std::vector<char*> pointers(arguments.size() + 1, nullptr);
  for (std::size_t i = 0; i < arguments.size(); ++i) pointers[i] = arguments[i].data();
  sigset_t ignored_here;
  sigemptyset(&ignored_here);
  sigaddset(&ignored_here, SIGPIPE);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &mask);
  posix_spawnattr_setsigdefault(&attributes, &ignored_here);
  posix_spawnattr_setflags(&attributes, static_cast<short>(flags | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF));
  pid_t child = -1;
  const int problem = posix_spawnp(&child, pointers.front(), actions, &attributes, pointers.data(), environ);
  posix_spawnattr_destroy(&attributes);
  errno = problem;
  return problem == 0 ? child : -1;
}

}  // namespace

Foreground::Foreground() {
  sigemptyset(&passed_on_);
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGCHLD}) sigaddset(&passed_on_, number);
  pthread_sigmask(SIG_BLOCK, &passed_on_, &before_);
  std::signal(SIGCHLD, SIG_DFL);  // Where it is ignored, no exit code can be had.
}

Foreground::~Foreground() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

int Foreground::run(std::vector<std::string> arguments, Duration interval, const std::function<void()>& tick) {
  const pid_t child = spawn(arguments, before_, 0, nullptr);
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
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

pid_t start_detached(std::vector<std::string> arguments, const Fd& input) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
  }
  if (input) posix_spawn_file_actions_adddup2(&actions, input.get(), STDIN_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  sigset_t none;
  sigemptyset(&none);
  const pid_t child = spawn(arguments, none, POSIX_SPAWN_SETSID, &actions);
  posix_spawn_file_actions_destroy(&actions);
  if (child < 0) throw errno_error("run", arguments.front());
  return child;
}

}  // namespace headroom
