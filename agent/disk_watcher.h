#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "core/eviction/brake/brake.h"
#include "core/eviction/collector_lead.h"
#include "core/eviction/room.h"
#include "model/lease.h"

namespace headroom {

/// Looks at the watched filesystems and keeps their ballast. It never waits for the host, so a long scan cannot
/// delay the release of ballast. Safe from any thread.
class DiskWatcher {
 public:
  enum class Pressure { none, low, urgent };

  static constexpr Duration kInterval = std::chrono::milliseconds{250};

  DiskWatcher(const Config& config, Brake& brake, bool dry_run) : config_{config}, brake_{brake}, dry_run_{dry_run} {}

  /// Takes the filesystems of a scan as those to watch, and its builders' collectors as those to stay ahead of.
  void adopt(const Inventory& inventory);
  /// The builders whose collectors may be near to acting.
  std::vector<CollectedCache> caches_near_collection();
  std::vector<Inventory::FilesystemFacts> filesystems();

  /// The worst pressure on any of them. A full one gets a slice of its ballast back. While `pruning`, pressure
  /// that has passed is still remembered, so that the prune goes on to the high watermark.
  Pressure look(bool pruning);

  /// What to make available: what the last look that found pressure asked for, or what `filesystem` calls for now.
  Room take_room(const Filesystem& filesystem);

  /// How long a prune takes, which is how far ahead the fill rate must look.
  void set_reaction_time(Duration time);

  /// What running jobs have reserved is kept available too.
  void set_leases(std::vector<Lease> leases);
  std::vector<Lease> leases();
  bool has_jobs();
  /// Those that have a process here, unlike a job in containers or in a pod.
  bool has_jobs_on_host();

  bool lacks_ballast();
  void restore_ballast();
  /// Deletes it, and makes none from now on.
  void give_up_ballast();

 private:
  struct Watched {
    Inventory::FilesystemFacts filesystem;
    FillRate rate;
    std::optional<Room> asked;
    std::string ballast_trouble;  ///< Logged once.
  };

  Bytes ballast_for(const Filesystem& filesystem) const;
  std::optional<Room> room_for(const Watched& watched, const Filesystem& now) const;

  const Config& config_;
  Brake& brake_;
  const bool dry_run_;
  const Stopwatch clock_;
  std::mutex mutex_;
  bool keeps_ballast_ = !dry_run_;
  std::map<std::string, Watched> watched_;
  std::vector<CollectedCache> caches_;
  std::vector<Lease> leases_;
  Duration reaction_time_ = std::chrono::milliseconds{500};
};

}  // namespace headroom
