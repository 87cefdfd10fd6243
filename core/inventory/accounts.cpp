#include "core/inventory/accounts.h"

#include <algorithm>

namespace headroom {

std::map<std::string, Bytes> Account::by_kind() const {
  std::map<std::string, Bytes> sums;
  for (const Owner& owner : owners) sums[owner.kind] += owner.size.bytes;
  return sums;
}

std::vector<Account> draw_accounts(const Inventory& inventory) {
  std::vector<Account> accounts(inventory.filesystems.size());
  for (const Inventory::LayerFacts& layer : inventory.layers) {
    if (layer.size.empty()) continue;
    const std::string name = layer.source ? inventory.sources[*layer.source].name : "headroom";
    std::vector<Account::Owner>& owners = accounts[layer.filesystem].owners;
    auto owner =
        std::ranges::find_if(owners, [&](const auto& it) { return it.kind == layer.owner && it.name == name; });
    if (owner == owners.end()) owner = owners.insert(owner, {layer.owner, name});
    owner->size += layer.size;
    owner->estimated = owner->estimated || layer.estimate;
  }
  for (const Share& share : inventory.shares) {
    accounts[inventory.layers[share.layers.front()].filesystem].shared += share.size.bytes * (share.layers.size() - 1);
  }
  for (std::size_t i = 0; i < accounts.size(); ++i) {
    Account& account = accounts[i];
    const Inventory::FilesystemFacts& filesystem = inventory.filesystems[i];
    if (!filesystem.ballast.empty()) account.owners.push_back({"ballast", "headroom", filesystem.ballast});
    std::ranges::stable_sort(account.owners, std::greater{}, [](const auto& owner) { return owner.size.bytes; });
    account.unaccounted = static_cast<std::int64_t>((filesystem.used.bytes + account.shared).count);
    for (const Account::Owner& owner : account.owners) {
      account.unaccounted -= static_cast<std::int64_t>(owner.size.bytes.count);
    }
  }
  return accounts;
}

std::optional<EngineKind> main_engine(const Inventory& inventory) {
  std::optional<EngineKind> found;
  for (const Inventory::SourceFacts& source : inventory.sources) {
    if (source.engine && (!found || found == EngineKind::buildkit)) found = source.engine->kind;
  }
  return found;
}

}  // namespace headroom
