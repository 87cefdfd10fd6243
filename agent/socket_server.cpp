#include "agent/socket_server.h"

#include <poll.h>
#include <sys/stat.h>

#include <algorithm>
#include <future>

#include "base/log.h"
#include "base/socket.h"
#include "commands/agent_client.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

/// For each user, so that one cannot lock out the others.
constexpr std::ptrdiff_t kMostConnections = 64;
constexpr Bytes kLargestRequest = mib(4);
constexpr Duration kTransferTime = 5s;
constexpr Duration kHangUpCheck = 100ms;

/// Closes the connection for a caller who takes too long over sending or reading, or when the agent ends.
class Deadline {
 public:
  Deadline(const Fd& socket, const std::stop_token& stop)
      : timer_{[&socket](const std::stop_token& done) {
          if (sleep_for(kTransferTime, done)) ::shutdown(socket.get(), SHUT_RDWR);
        }},
        on_stop_{stop, [&socket] { ::shutdown(socket.get(), SHUT_RD); }} {}

 private:
  std::jthread timer_;
  std::stop_callback<std::function<void()>> on_stop_;
};

/// Never waits for the caller.
void refuse(const Fd& socket, const Error& error) {
  const std::string answer = encode(error);
  ::send(socket.get(), answer.data(), answer.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
}

bool has_hung_up(const Fd& socket) {
  pollfd watched{.fd = socket.get()};
  return ::poll(&watched, 1, 0) > 0;
}

}  // namespace

SocketServer::SocketServer(Path path, std::optional<gid_t> group, Handler handler)
    : path_{std::move(path)}, handler_{std::move(handler)} {
  std::error_code ignored;
  std::filesystem::create_directories(path_.parent_path(), ignored);
  listener_ = listen_unix(path_);
  if (group && (::lchown(path_.c_str(), -1, *group) != 0 || ::chmod(path_.c_str(), 0660) != 0)) {
    log::warning("{}", errno_error("open to its group", path_.native()).what());
  }
  acceptor_ = std::jthread{[this](const std::stop_token& stop) { accept_all(stop); }};
}

SocketServer::~SocketServer() {
  ::unlink(path_.c_str());
  acceptor_.request_stop();
  ::shutdown(listener_.get(), SHUT_RDWR);
  acceptor_.join();
  for (Connection& connection : connections_) connection.thread.request_stop();
}

void SocketServer::accept_all(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    Fd socket{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)};
    connections_.remove_if([](const Connection& connection) { return connection.done.load(); });
    if (!socket) {
      sleep_for(100ms, stop);
      continue;
    }
    try {
      take(std::move(socket));
    } catch (const std::exception& error) {  // Such as a lack of threads.
      log::warning("a caller was dropped: {}", error.what());
    }
  }
}

void SocketServer::take(Fd socket) {
  const uid_t user = peer_of(socket).uid;
  if (std::ranges::count(connections_, user, &Connection::user) >= kMostConnections) {
    return refuse(socket, {ErrorKind::busy,
                           fmt::format("the agent has {} requests of this user, which is the limit", kMostConnections),
                           Hint{"try again when some have ended"}});
  }
  std::list<Connection> added(1);
  Connection& connection = added.front();
  connection.user = user;
  connection.thread = std::jthread{[this, &connection, owned = std::move(socket)](const std::stop_token& ending) {
    try {
      serve(owned, ending);
    } catch (const std::exception& error) {
      log::debug("a caller was dropped: {}", error.what());
    }
    ::shutdown(owned.get(), SHUT_RDWR);
    connection.done = true;
  }};
  connections_.splice(connections_.end(), added);
}

void SocketServer::serve(const Fd& socket, const std::stop_token& stop) const {
  std::string text;
  try {
    const Deadline deadline{socket, stop};
    text = read_all(socket, "the request", kLargestRequest);
  } catch (const Error& error) {
    return refuse(socket, {error.kind(), error.what()});
  }

  std::stop_source cancel;
  const std::stop_callback follow{stop, [&] { cancel.request_stop(); }};
  std::future<std::string> answer = std::async(std::launch::async, [&] {
    try {
      return encode(handler_(decode_request(text), peer_of(socket), cancel.get_token()));
    } catch (const std::exception& error) {
      return encode(Error::of(error));
    }
  });
  for (Stopwatch silent; answer.wait_for(kHangUpCheck) != std::future_status::ready;) {
    if (has_hung_up(socket)) cancel.request_stop();
    if (silent.elapsed() < kHeartbeat) continue;
    ::send(socket.get(), " ", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    silent = {};
  }
  const Deadline deadline{socket, stop};
  write_all(socket, "the answer", answer.get());
}

}  // namespace headroom
