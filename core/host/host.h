#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "core/config/config.h"
#include "core/eviction/holds.h"
#include "core/inventory/inventory.h"
#include "core/inventory/scan.h"
#include "core/sources/source.h"
#include "store/state/index.h"
#include "store/state/ledger.h"

namespace headroom {

/// This machine as headroom works on it: the configuration, the sources and the state folder. Whoever makes one holds
/// the state folder's lock. For one thread at a time.
class Host {
 public:
  Host(Config config, Path state_folder);

  const Config& config() const { return config_; }
  const Path& state_folder() const { return state_folder_; }
  Index& index() { return index_; }
  /// Throws while the ledger is unreadable, which is what stops a prune then.
  Ledger& ledger();
  bool has_ledger() const;
  /// The next use opens it again.
  void close_ledger() { ledger_.reset(); }
  std::vector<std::string> pins();

  /// Asks every source what it has, and measures what the index does not know. `also` names folders whose
  /// filesystems are of interest too.
  Inventory scan(Purpose purpose, const std::vector<Path>& also = {});

  /// The sources of the last scan, in its order.
  const std::vector<std::shared_ptr<Source>>& sources() const { return sources_; }

  /// How prunes and the brake keep each other informed. Both may be empty.
  struct BrakeLink {
    std::function<bool()> steps_paused;       ///< See `Source::ask_brake_by`.
    std::function<void(bool)> note_removing;  ///< Called before and after each run of removals.
  } brake;

  Holds holds(const Inventory& inventory);

  /// Notes a use that a source reported; the next scan matches it to an item. Safe from any thread.
  void note(const std::string& source, const Activity& activity);

 private:
  Error unreadable_ledger(const Error& cause);

  Config config_;
  Path state_folder_;
  Index index_;
  std::optional<Ledger> ledger_;
  std::vector<std::shared_ptr<Source>> sources_;
  std::mutex reported_mutex_;
  ReportedUses reported_;
};

}  // namespace headroom
