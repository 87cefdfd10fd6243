#pragma once

#include <vector>

#include "core/inventory/inventory.h"
#include "model/measurement.h"

namespace headroom {

struct Sharing {
  std::vector<Share> shares;
  /// For each layer: it shares something with a file that no layer is known to have.
  std::vector<bool> unmatched;
};

/// Lays the layers' shared ranges over each other. `measurements` is by layer.
Sharing find_shares(const std::vector<Inventory::LayerFacts>& layers, const std::vector<Measurement>& measurements);

}  // namespace headroom
