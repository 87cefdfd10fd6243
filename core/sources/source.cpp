#include "core/sources/source.h"

namespace headroom {

std::vector<Removal> Source::remove_all(const std::vector<const Item*>& items) {
  std::vector<Removal> removals;
  removals.reserve(items.size());
  for (const Item* item : items) removals.push_back(remove(*item));
  return removals;
}

bool may_use(uid_t user, const std::string& source) {
  constexpr std::string_view kScheme = "unix://";
  const std::size_t scheme = source.find(kScheme);
  return user == 0 || may_write(user, source.substr(scheme == std::string::npos ? 0 : scheme + kScheme.size()));
}

}  // namespace headroom
