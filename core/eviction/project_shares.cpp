#include "core/eviction/project_shares.h"

#include <algorithm>
#include <map>

#include "core/inventory/projects.h"

namespace headroom {

std::vector<Overdraft> find_overdrafts(const Inventory& inventory, const Usage& usage) {
  if (inventory.project_shares.empty()) return {};
  const std::vector<Portion> portions = find_portions(inventory, usage);
  std::map<std::pair<std::string_view, std::size_t>, Bytes> used;
  for (const Portion& portion : portions) {
    for (std::size_t i = 0; i < portion.projects.size(); ++i)
      used[{portion.projects[i], portion.filesystem}] += portion.part(i);
  }

  std::vector<Overdraft> overdrafts;
  for (const auto& [key, bytes] : used) {
    Overdraft over{std::string{key.first}, key.second};
    const auto share = inventory.project_shares.find(over.project);
    if (share != inventory.project_shares.end())
      over.size = bytes - share->second.of(inventory.filesystems[over.filesystem].size.bytes);
    if (over.size == Bytes{}) continue;
    over.chunks.resize(usage.chunks().size());
    for (const Portion& portion : portions) {
      if (portion.chunk && portion.filesystem == over.filesystem && portion.projects.size() == 1 &&
          portion.projects.front() == over.project)
        over.chunks[*portion.chunk] = true;
    }
    overdrafts.push_back(std::move(over));
  }
  std::ranges::stable_sort(overdrafts, std::greater{}, &Overdraft::size);
  return overdrafts;
}

}  // namespace headroom
