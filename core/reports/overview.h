#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/host/host.h"
#include "core/inventory/accounts.h"
#include "core/reports/benefit.h"
#include "core/reports/tiles.h"
#include "core/reports/trend.h"
#include "model/lease.h"
#include "os/resources.h"
#include "store/cache/cache.h"

namespace headroom {

/// What the registry was asked for since the agent started.
struct CacheTraffic {
  struct Lookups {
    std::uint64_t hits = 0;
    std::uint64_t misses = 0;  ///< Not found, or fetched from a mirror's upstream.
  };

  Lookups manifests;
  Lookups blobs;
  Bytes served;
};

/// The host at a glance: all that the page and the metrics show. It is small, however many items there are.
struct Overview {
  struct Disk {
    Inventory::FilesystemFacts filesystem;
    Account account;
    Space low;
    Space high;
    Space reclaimable;  ///< What a prune may free without `min_age` yielding.
    Space reserved;     ///< What running jobs may still write.
    std::vector<DiskSample> timeline;
    std::vector<PruneMark> prunes;
  };

  /// An item, as a list shows it.
  struct Entry {
    std::string kind;
    std::string name;
    std::vector<std::string> projects;
    Bytes size;
    Duration idle{};
    std::string note;
  };

  struct Removed {
    std::uint64_t items = 0;
    Bytes planned;
  };

  struct Paused {
    std::uint64_t times = 0;
    Duration length{};
  };

  TimePoint time;  ///< Of the scan.
  std::string host;
  std::vector<std::string> labels;
  Resources resources;
  std::optional<EngineKind> engine;  ///< The one that `plan` would take.
  std::vector<Disk> disks;
  std::vector<Inventory::SourceFacts> sources;
  std::vector<ProjectTiles> projects;
  std::vector<Entry> next;    ///< The first items to go, each with what its going frees.
  std::vector<Entry> debris;  ///< The largest, with its cause.
  std::vector<Lease> open_jobs;
  std::vector<Lease> past_jobs;            ///< The latest, newest first.
  std::vector<RemovalRecord> removals;     ///< Likewise.
  std::map<std::string, Removed> removed;  ///< By kind, since the time that was asked for.
  std::vector<Pause> pauses;               ///< The brake's latest, oldest first.
  std::map<std::string, Paused> paused;    ///< By kind of writer, since the agent started.
  std::optional<CacheStats> cache;
  std::optional<CacheTraffic> traffic;
  std::optional<std::string> ledger_problem;
  std::vector<std::string> warnings;
  /// Replays the host's history, which can take seconds. Safe from any thread, also after the host has gone.
  std::function<Benefit()> find_benefit;

  /// Takes these as the open jobs, and reads the disks' figures again.
  void bring_up_to_date(std::vector<Lease> leases);
};

/// Trouble with the ledger or the cache costs only the parts that come from there.
Overview draw_overview(Host& host, const Inventory& inventory, TimePoint removed_since = TimePoint::max());

}  // namespace headroom
