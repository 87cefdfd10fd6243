#include "os/service_manager.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>

#include "base/files.h"

namespace headroom {

void notify_service_manager(std::string_view state) {
  const std::string name = environment("NOTIFY_SOCKET").value_or("");
  sockaddr_un address{.sun_family = AF_UNIX};
  if (!(name.starts_with('/') || name.starts_with('@')) || name.size() > sizeof address.sun_path) return;
  name.copy(address.sun_path, name.size());
  if (name.starts_with('@')) address.sun_path[0] = '\0';  // A name outside the filesystem.
  const auto length = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + name.size());
  const Fd socket{::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  TEMP_FAILURE_RETRY(::sendto(socket.get(), state.data(), state.size(), MSG_NOSIGNAL,
                              reinterpret_cast<const sockaddr*>(&address), length));
}

}  // namespace headroom
