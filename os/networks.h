#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <optional>
#include <string>

namespace headroom {

/// The first IPv4 address of one of this host's network interfaces. Nothing if it is absent, or has none.
std::optional<std::string> address_of_interface(const std::string& name);

/// Whether a server could listen on this port of 127.0.0.1 now.
bool is_loopback_port_free(std::uint16_t port);

/// "10.0.0.7" or "fd00::7". An IPv4 peer of an IPv6 socket is written as IPv4.
std::string ip_text(const sockaddr& address);
/// Whether that is on loopback, or is the address of one of this host's interfaces.
bool is_own_address(const std::string& ip);

/// Whether `peer` lies in the subnet of the interface `bridge`, or of a bridge of one of Docker's further networks.
bool is_behind_bridge(const sockaddr& peer, const std::string& bridge);

}  // namespace headroom
