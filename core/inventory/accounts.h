#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/inventory/inventory.h"

namespace headroom {

/// Who fills one filesystem: used = the owners' sum - shared + unaccounted.
struct Account {
  struct Owner {
    std::string kind;  ///< "images", "logs"
    std::string name;  ///< Its source.
    Space size;
    bool estimated = false;
  };

  std::vector<Owner> owners;  ///< Largest first.
  Bytes shared;
  std::int64_t unaccounted = 0;

  std::map<std::string, Bytes> by_kind() const;
};

/// By filesystem. A layer that several kinds of item hold counts once, for the owner that its source gave it.
std::vector<Account> draw_accounts(const Inventory& inventory);

/// The first engine that keeps images, as `plan` takes it, or else BuildKit on its own.
std::optional<EngineKind> main_engine(const Inventory& inventory);

}  // namespace headroom
