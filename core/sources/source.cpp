#include "core/sources/source.h"

namespace headroom {

std::vector<Removal> Source::remove_all(const std::vector<const Item*>& items) {
  std::vector<Removal> removals;
  removals.reserve(items.size());
  for (const Item* item : items) removals.push_back(remove(*item));
  return removals;
}

}  // namespace headroom
