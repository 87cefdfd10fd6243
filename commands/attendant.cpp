#include "commands/attendant.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>

#include "base/error.h"
#include "base/process.h"
#include "commands/job_client.h"

namespace headroom {

void start_attendant(const Arguments& arguments, std::int64_t lease, const std::vector<std::string>& options) {
  constexpr int kLongestStartInMilliseconds = 5000;
  std::vector<std::string> command = own_command(arguments, {"hook", "attend", std::to_string(lease)});
  command.insert(command.end(), options.begin(), options.end());
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) throw errno_error("start", "hook attend");
  const Fd own{ends[0]};
  start_detached(command, Fd{ends[1]});
  pollfd hang_up{own.get(), POLLIN};
  ::poll(&hang_up, 1, kLongestStartInMilliseconds);
}

void report_attending() { ::shutdown(STDIN_FILENO, SHUT_WR); }

}  // namespace headroom
