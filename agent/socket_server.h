#pragma once

#include <sys/socket.h>

#include <atomic>
#include <functional>
#include <list>
#include <optional>
#include <thread>

#include "base/files.h"
#include "commands/message.h"

namespace headroom {

/// The agent's socket. Callers are untrusted: what they send, how long they take and how many they are is bounded.
class SocketServer {
 public:
  /// Runs on a thread for each caller. Its token asks it to stop when the caller hangs up or the agent ends.
  using Handler = std::function<Reply(const Request&, const ucred& caller, const std::stop_token&)>;

  /// Open to the owner, and to `group` if one is given.
  SocketServer(Path path, std::optional<gid_t> group, Handler handler);
  SocketServer(const SocketServer&) = delete;
  SocketServer& operator=(const SocketServer&) = delete;
  ~SocketServer();

 private:
  struct Connection {
    uid_t user = 0;
    std::atomic<bool> done{false};
    std::jthread thread;
  };

  void accept_all(const std::stop_token& stop);
  void take(Fd socket);
  void serve(const Fd& socket, const std::stop_token& stop) const;

  Path path_;
  Handler handler_;
  Fd listener_;
  std::list<Connection> connections_;
  std::jthread acceptor_;
};

}  // namespace headroom
