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

using Interfaces = std::unique_ptr<ifaddrs, decltype(&::freeifaddrs)>;

Interfaces interfaces() {
  ifaddrs* first = nullptr;
  return {::getifaddrs(&first) == 0 ? first : nullptr, ::freeifaddrs};
}

std::vector<Subnet> subnets() {
  const Interfaces all = interfaces();
  std::vector<Subnet> found;
  for (const ifaddrs* each = all.get(); each != nullptr; each = each->ifa_next) {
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

std::string ip_text(const sockaddr& address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (address.sa_family == AF_INET)
    ::inet_ntop(AF_INET, &reinterpret_cast<const sockaddr_in&>(address).sin_addr, text.data(), text.size());
  if (address.sa_family == AF_INET6)
    ::inet_ntop(AF_INET6, &reinterpret_cast<const sockaddr_in6&>(address).sin6_addr, text.data(), text.size());
  const std::string_view ip{text.data()};
  return std::string{ip.find('.') == std::string_view::npos ? ip : ip.substr(ip.rfind(':') + 1)};
}

bool is_own_address(const std::string& ip) {
  if (ip.starts_with("127.")) return true;
  const Interfaces all = interfaces();
  for (const ifaddrs* each = all.get(); each != nullptr && !ip.empty(); each = each->ifa_next) {
    if (each->ifa_addr != nullptr && ip_text(*each->ifa_addr) == ip) return true;
  }
  return false;
}

bool is_behind_bridge(const sockaddr& peer, const std::string& bridge) {
  return peer.sa_family == AF_INET && std::ranges::any_of(subnets(), [&](const Subnet& subnet) {
           return (subnet.interface == bridge || is_dockers(subnet.interface)) &&
                  ((subnet.address ^ ip_of(peer)) & subnet.mask) == 0;
         });
}

}  // namespace headroom
