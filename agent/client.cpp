#include "agent/client.h"

#include <fmt/core.h>

#include "base/log.h"
#include "base/socket.h"
#include "base/text.h"

namespace headroom {

Path agent_socket(const std::optional<Path>& state_folder) {
  return state_folder.value_or("/run/headroom") / "agent.sock";
}

std::optional<Reply> ask_agent(const Path& socket, const Request& request, Duration patience) {
  const std::optional<Fd> connection = connect_unix(socket);
  if (!connection) {
    log::debug("{}", errno_error("reach an agent at", socket.native()).what());
    return std::nullopt;
  }
  set_timeout(*connection, patience);
  std::string answer;
  try {
    write_all(*connection, socket.native(), encode(request));
    ::shutdown(connection->get(), SHUT_WR);
    answer = read_all(*connection, socket.native(), gib(1));
  } catch (const Error& error) {
    log::debug("{}", error.what());
  }
  if (!trim(answer).empty()) return decode_reply(answer);
  throw Error{ErrorKind::unreachable, fmt::format("the agent at {} stopped answering", socket.native()),
              Hint{"see its log, and restart it"}};
}

}  // namespace headroom
