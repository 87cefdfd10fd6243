#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "core/config/config.h"
#include "core/dedupe/dedupe.h"
#include "core/eviction/executor.h"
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
  Ledger ledger() const { return Ledger::in(state_folder_); }
  std::vector<std::string> pins() const;

  /// Asks every source what it has, and measures what the index does not know. `also` names folders whose
  /// filesystems are of interest too.
  Inventory scan(Purpose purpose, const std::vector<Path>& also = {});

  /// The sources of the last scan, in its order.
  const std::vector<std::shared_ptr<Source>>& sources() const { return sources_; }

  KeepRules keep_rules() const { return read_keep_rules(config_, state_folder_); }
  /// For showing, an unreadable ledger holds everything.
  KeepRules keep_rules_to_show() const;
  Holds holds(const Inventory& inventory) const { return find_holds(inventory, keep_rules()); }

  /// For a plan that was made from the last scan.
  Execution execute(const PrunePlan& plan, const Inventory& inventory, const std::stop_token& stop) const {
    return headroom::execute(plan, inventory, {config_, state_folder_, sources_, brake}, stop);
  }

  DedupeReport dedupe(bool dry_run, const std::stop_token& stop, XfsEstimate estimate = XfsEstimate::make) {
    return headroom::dedupe(scan(Purpose::account), index_, dry_run, stop, estimate);
  }

  BrakeLink brake;

  /// Notes a use that a source reported; the next scan matches it to an item. Safe from any thread.
  void note(const std::string& source, const Activity& activity);
  /// Notes a use of whatever has this name, in the sources that the user could have used it in. Anyone else could keep
  /// everything young for good.
  void note_use_by(uid_t user, const Activity& activity) { claimed_uses_.emplace_back(user, activity); }

 private:
  /// Those that can explain an item. None while the ledger cannot be read, which is told elsewhere.
  std::vector<Lease> recent_leases() const;

  Config config_;
  Path state_folder_;
  Index index_;
  std::vector<std::shared_ptr<Source>> sources_;
  std::vector<std::pair<uid_t, Activity>> claimed_uses_;
  std::set<std::string> stale_mounts_;
  std::mutex reported_mutex_;
  ReportedUses reported_;
};

}  // namespace headroom
