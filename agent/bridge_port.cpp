#include "agent/bridge_port.h"

#include "base/error.h"
#include "base/log.h"
#include "os/networks.h"

namespace headroom {
namespace {

constexpr Duration kLookInterval = std::chrono::seconds{10};

}  // namespace

BridgePort::BridgePort(std::string bridge, std::uint16_t port, http::Handler handler)
    : bridge_{std::move(bridge)}, port_{port}, handler_{std::move(handler)} {
  open();
}

std::optional<ListenAddress> BridgePort::open() {
  const std::optional<std::string> ip = address_of_interface(bridge_);
  if (!ip) return std::nullopt;
  const std::scoped_lock lock{mutex_};
  try {
    // Linux answers on any interface for any of its addresses, so a neighbour on the network could reach this one.
    const auto admits = [this](const sockaddr& peer) { return is_behind_bridge(peer, bridge_); };
    const auto [server, is_new] = servers_.try_emplace(*ip, ListenAddress{*ip, port_}, std::nullopt, handler_, admits);
    if (is_new) log::info("serving container builders at http://{}", server->second.address().string());
    return server->second.address();
  } catch (const Error& error) {
    if (!std::exchange(complained_, true)) log::warning("container builders get no cache: {}", error.describe());
    return std::nullopt;
  }
}

void BridgePort::tick() {
  if (since_look_.elapsed() < kLookInterval) return;
  since_look_ = {};
  open();
}

}  // namespace headroom
