#include "base/socket.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/error.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

/// An address holds 107 bytes, so the socket is named through a descriptor of its folder.
int call_at(int (*call)(int, const sockaddr*, socklen_t), const Fd& socket, const Path& path) {
  const Fd folder{::open(std::filesystem::absolute(path).parent_path().c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)};
  if (!folder || !socket) return -1;
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::string name = path.native().size() < sizeof address.sun_path
                               ? path.native()
                               : fmt::format("/proc/self/fd/{}/{}", folder.get(), path.filename().native());
  name.copy(address.sun_path, sizeof address.sun_path - 1);
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address);
}

}  // namespace

std::optional<Fd> connect_unix(const Path& path) {
  Fd socket{::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  set_timeout(socket, 5s);  // Connecting waits while the listener's queue is full.
  if (call_at(::connect, socket, path) != 0) return std::nullopt;
  return socket;
}

Fd listen_unix(const Path& path) {
  Fd socket{::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  ::fchmod(socket.get(), 0600);
  if (std::error_code ignored; std::filesystem::is_socket(path, ignored)) ::unlink(path.c_str());
  if (call_at(::bind, socket, path) != 0 || ::listen(socket.get(), SOMAXCONN) != 0) {
    throw errno_error("listen on", path.native());
  }
  return socket;
}

ucred peer_of(const Fd& socket) {
  ucred peer{};
  socklen_t length = sizeof peer;
  if (::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &length) != 0) throw errno_error("identify", "a peer");
  return peer;
}

void set_timeout(const Fd& socket, Duration timeout) {
  const timeval limit{timeout / 1s, timeout % 1s / 1us};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    ::setsockopt(socket.get(), SOL_SOCKET, option, &limit, sizeof limit);
}

}  // namespace headroom
