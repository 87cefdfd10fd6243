#pragma once

#include <sys/socket.h>

#include <functional>
#include <thread>

#include "base/files.h"
#include "core/config/http_config.h"

namespace headroom::http {

/// Accepts TCP connections on a thread of its own, and turns away at once those that open in the wrong protocol.
/// Engines try TLS first on a plain port, and an HTTP parser would leave them waiting for the end of a line.
class Listener {
 public:
  /// Owns the socket that it is given.
  using Admit = std::function<void(int socket, const sockaddr* peer, socklen_t peer_length)>;

  Listener(ListenAddress address, bool tls, Admit admit);

  /// With the port that was taken.
  const ListenAddress& address() const { return address_; }

 private:
  void accept_all(const std::stop_token& stop) const;

  ListenAddress address_;
  bool tls_;
  Admit admit_;
  Fd socket_;
  std::jthread acceptor_;
};

}  // namespace headroom::http
