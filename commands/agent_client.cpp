#include "commands/agent_client.h"

#include <fmt/core.h>

#include <array>

#include "base/log.h"
#include "base/socket.h"
#include "base/text.h"

namespace headroom {
namespace {

constexpr Bytes kLargestAnswer = gib(1);

/// An agent that refuses a request does not read it, so its answer counts even where sending fails.
std::string converse(const Fd& socket, std::string_view request) {
  while (!request.empty()) {
    const ssize_t sent = TEMP_FAILURE_RETRY(::send(socket.get(), request.data(), request.size(), MSG_NOSIGNAL));
    if (sent < 0 && errno == EAGAIN) return {};
    request.remove_prefix(sent < 0 ? request.size() : sent);
  }
  ::shutdown(socket.get(), SHUT_WR);
  std::string answer;
  for (std::array<char, 65536> buffer; answer.size() < kLargestAnswer.count;) {
    const ssize_t got = TEMP_FAILURE_RETRY(::read(socket.get(), buffer.data(), buffer.size()));
    if (got <= 0) break;
    answer.append(buffer.data(), got);
  }
  return answer;
}

}  // namespace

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
  const std::string answer = converse(*connection, encode(request));
  if (!trim(answer).empty()) return decode_reply(answer);
  throw Error{ErrorKind::unreachable, fmt::format("the agent at {} stopped answering", socket.native()),
              Hint{"see its log, and restart it"}};
}

}  // namespace headroom
