#pragma once

#include <memory>
#include <optional>
#include <string>

#include "agent/http/listener.h"
#include "agent/http/message.h"

namespace headroom::http {

/// Each connection has a thread. Those past the limit are answered 429.
constexpr unsigned kMostConnections = 256;

/// In PEM.
struct TlsIdentity {
  std::string certificate;
  std::string key;
};

/// An HTTP/1.1 server on one port. It keeps libmicrohttpd's header in one source file.
class Server {
 public:
  /// Connections from peers that `admits` does not accept are closed.
  Server(const ListenAddress& address, std::optional<TlsIdentity> tls, Handler handler,
         std::function<bool(const sockaddr& peer)> admits = {});
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  /// Cuts all connections, and waits for the handlers that are running.
  ~Server();

  /// With the port that was taken.
  const ListenAddress& address() const { return listener_.address(); }

 private:
  class Daemon;
  std::unique_ptr<Daemon> daemon_;
  Listener listener_;
};

}  // namespace headroom::http
