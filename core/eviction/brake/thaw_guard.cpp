#include "core/eviction/brake/thaw_guard.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "base/error.h"
#include "base/process.h"
#include "os/freezer.h"
#include "os/host_cgroups.h"

namespace headroom {
namespace {

constexpr char kPausing = 'p';
constexpr char kIdle = 'i';
constexpr int kPatienceInMilliseconds = 2500;

}  // namespace

ThawGuard::~ThawGuard() { end(); }

void ThawGuard::end() {
  socket_ = {};
  if (pid_ <= 0) return;
  ::kill(pid_, SIGKILL);  // It may have been stopped, and has nothing left to do.
  ::waitpid(std::exchange(pid_, 0), nullptr, 0);
}

bool ThawGuard::send(char sign) const {
  return socket_ && ::send(socket_.get(), &sign, 1, MSG_NOSIGNAL | MSG_DONTWAIT) == 1;
}

void ThawGuard::report_pausing() {
  if (send(kPausing)) return;
  end();
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) throw errno_error("start", kName);
  socket_ = Fd{ends[0]};
  pid_ = start_detached({"/proc/self/exe", "thaw", "--guard", cgroups_}, Fd{ends[1]});
  try {
    if (is_in_pod()) move_to_host_cgroups(pid_);
  } catch (const Error& error) {
    end();
    throw error.within("nothing is paused, as the thaw guard would end with this container");
  }
  if (!send(kPausing)) throw errno_error("reach", kName);
}

void ThawGuard::report_idle() { send(kIdle); }

void run_thaw_guard(const std::string& cgroups) {
  for (const int number : {SIGTERM, SIGINT, SIGHUP}) std::signal(number, SIG_IGN);
  ::prctl(PR_SET_NAME, ThawGuard::kName);
  const Freezer freezer;
  for (bool pausing = true;;) {
    pollfd input{STDIN_FILENO, POLLIN};
    if (::poll(&input, 1, pausing ? kPatienceInMilliseconds : -1) <= 0) {
      freezer.release_abandoned(cgroups);
      continue;
    }
    std::array<char, 4096> signs{};
    const ssize_t count = ::read(STDIN_FILENO, signs.data(), signs.size());
    if (count <= 0) break;
    pausing = signs.at(count - 1) == kPausing;
  }
  freezer.release_abandoned(cgroups);
}

}  // namespace headroom
