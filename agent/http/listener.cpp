#include "agent/http/listener.h"

#include <fmt/core.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <array>
#include <memory>

#include "base/clock.h"
#include "base/error.h"

namespace headroom::http {
namespace {

using namespace std::chrono_literals;

void set_option(const Fd& socket, int level, int option, int value) {
  ::setsockopt(socket.get(), level, option, &value, sizeof value);
}

Fd listen_tcp(const ListenAddress& address) {
  const addrinfo wanted{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int code = ::getaddrinfo(address.ip.c_str(), std::to_string(address.port).c_str(), &wanted, &found)) {
    throw Error{ErrorKind::usage, fmt::format("cannot listen on {}: {}", address.string(), ::gai_strerror(code))};
  }
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> place{found, ::freeaddrinfo};
  Fd socket{::socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  if (socket) {
    set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
    set_option(socket, IPPROTO_TCP, TCP_DEFER_ACCEPT, 10);  // So that a connection comes with its first bytes.
    if (::bind(socket.get(), place->ai_addr, place->ai_addrlen) == 0 && ::listen(socket.get(), SOMAXCONN) == 0) {
      return socket;
    }
  }
  const Error cause = errno_error("listen on", address.string());
  throw Error{cause.kind(), cause.what(), Hint{"give listen a free port on one of this host's addresses"}};
}

std::uint16_t port_of(const Fd& socket) {
  sockaddr_in6 bound{};  // The port is at the same place in both families.
  socklen_t length = sizeof bound;
  if (::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&bound), &length) != 0) {
    throw errno_error("read", "the port of a socket");
  }
  return ntohs(bound.sin6_port);
}

bool speaks_otherwise(int connection, bool tls) {
  constexpr char kTlsHandshake = 0x16;
  char first = 0;
  return ::recv(connection, &first, 1, MSG_PEEK | MSG_DONTWAIT) == 1 && (first == kTlsHandshake) != tls;
}

void turn_away(const Fd& connection, bool tls) {
  std::array<char, 16384> unread{};  // Closing with unread bytes would reset the connection.
  ::recv(connection.get(), unread.data(), unread.size(), MSG_DONTWAIT);
  const std::string_view why = tls ? "This port needs TLS: use https.\n" : "This port has no TLS.\n";
  const std::string reply =
      fmt::format("HTTP/1.1 400 Bad Request\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{}", why.size(), why);
  ::send(connection.get(), reply.data(), reply.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
}

}  // namespace

Listener::Listener(ListenAddress address, bool tls, Admit admit)
    : address_{std::move(address)}, tls_{tls}, admit_{std::move(admit)}, socket_{listen_tcp(address_)} {
  address_.port = port_of(socket_);
  acceptor_ = std::jthread{[this](const std::stop_token& stop) { accept_all(stop); }};
}

void Listener::accept_all(const std::stop_token& stop) const {
  const std::stop_callback wake{stop, [this] { ::shutdown(socket_.get(), SHUT_RDWR); }};
  while (!stop.stop_requested()) {
    sockaddr_storage storage{};
    auto* const peer = reinterpret_cast<sockaddr*>(&storage);
    socklen_t length = sizeof storage;
    const int connection = ::accept4(socket_.get(), peer, &length, SOCK_CLOEXEC);
    if (connection < 0) {
      sleep_for(20ms, stop);  // Perhaps out of descriptors, which only time can mend.
    } else if (speaks_otherwise(connection, tls_)) {
      turn_away(Fd{connection}, tls_);
    } else {
      admit_(connection, peer, length);
    }
  }
}

}  // namespace headroom::http
