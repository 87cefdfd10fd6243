#include "os/networks.h"

#include <arpa/inet.h>
#include <ifaddrs.h>

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "base/files.h"
#include "base/text.h"

namespace headroom {
namespace {

struct Subnet {
  std::string interface;
  in_addr_t address = 0;
  in_addr_t mask = 0;
};

in_addr_t ip_of(const sockaddr& address) { return reinterpret_cast<const sockaddr_in&>(address).sin_addr.s_addr; }

std::vector<Subnet> subnets() {
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) return {};
  const std::unique_ptr<ifaddrs, decltype(&::freeifaddrs)> owned{first, ::freeifaddrs};
  std::vector<Subnet> found;
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    if (each->ifa_addr != nullptr && each->ifa_netmask != nullptr && each->ifa_addr->sa_family == AF_INET)
      found.push_back({each->ifa_name, ip_of(*each->ifa_addr), ip_of(*each->ifa_netmask)});
  }
  return found;
}

/// Docker names it by the first 12 digits of the network's id.
bool is_dockers(std::string_view interface) {
  return interface.size() == 15 && interface.starts_with("br-") && parse_unsigned(interface.substr(3), 16);
}

}  // namespace

std::optional<std::string> address_of_interface(const std::string& name) {
  for (const Subnet& subnet : subnets()) {
    std::array<char, INET_ADDRSTRLEN> text{};
    if (subnet.interface == name) return ::inet_ntop(AF_INET, &subnet.address, text.data(), text.size());
  }
  return std::nullopt;
}

bool is_loopback_port_free(std::uint16_t port) {
  const Fd socket{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  const int on = 1;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  return ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 || errno != EADDRINUSE;
}

bool is_behind_bridge(const sockaddr& peer, const std::string& bridge) {
  return peer.sa_family == AF_INET && std::ranges::any_of(subnets(), [&](const Subnet& subnet) {
           return (subnet.interface == bridge || is_dockers(subnet.interface)) &&
                  ((subnet.address ^ ip_of(peer)) & subnet.mask) == 0;
         });
}

}  // namespace headroom
