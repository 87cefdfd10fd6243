#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "model/lease.h"
#include "model/listing.h"
#include "store/database.h"

namespace headroom {

/// What no scan can rebuild: pins, leases and history. Only this class opens the file. Any number of threads and
/// processes may each have one, without the state folder's lock, so that no admission waits for a scan. Keep none for
/// long that was opened on a full disk, as such a connection shuts out all others.
class Ledger {
 public:
  static constexpr std::string_view kFileName = "ledger.db";
  static constexpr int kRemovalsKept = 10000;
  static constexpr int kJobsKept = 2000;
  static constexpr int kBuiltImagesKept = 10000;
  static std::span<const std::string_view> migrations();

  /// An empty path gives a ledger in memory.
  explicit Ledger(const Path& file);
  static Ledger in(const Path& state_folder) { return Ledger{state_folder / kFileName}; }
  /// One that was never written holds nothing, and a full disk may not let one be made.
  static bool exists_in(const Path& state_folder);

  std::vector<std::string> pins();
  /// Whether that changed anything.
  bool pin(const std::string& pattern, TimePoint now);
  bool unpin(const std::string& pattern);

  void record(const std::vector<RemovalRecord>& removals);
  /// Newest first.
  std::vector<RemovalRecord> removals();

  /// The leases that have not ended, in the order in which they were asked for.
  std::vector<Lease> open_leases();
  /// Those, and the ended ones that are unmeasured, ran beside one of these or ended within the last minute: all
  /// that can explain an item's hold.
  std::vector<Lease> relevant_leases();

  /// Changes the open leases as one step that no other process can come between. A lease that `change` appends
  /// gets its id. One that ends without having been admitted is forgotten. Returns them as they are then.
  std::vector<Lease> update_leases(const std::function<void(std::vector<Lease>&)>& change);
  /// Stores the last figures of an ended lease, which makes it the record of its job.
  void close_lease(const Lease& lease);

  std::set<std::int64_t> unmeasured_leases();

  std::optional<Lease> find_lease(std::int64_t id);
  /// Measured jobs, newest first: of one name, or of all if that is empty.
  std::vector<Lease> past_jobs(const std::string& job, TimePoint since, int limit = kJobsKept);

  /// The ids of the images that jobs were seen to build.
  std::set<std::string> built_images();
  void add_built_image(const std::string& id);

  /// The brake's latest, whether of jobs or not, oldest first.
  std::vector<Pause> pauses();
  void keep_pauses(const std::vector<Pause>& pauses);

  /// Small facts that must outlive a process.
  std::optional<std::string> note(const std::string& key);
  void set_note(const std::string& key, const std::string& value);

 private:
  std::vector<Lease> select_leases(std::string_view condition, std::initializer_list<Parameter> parameters = {});
  /// A lease ends with the boot in which its process runs, so a power cut may lose the last commits. Pins and removals
  /// must survive one.
  Database& durable();

  Database database_;
};

}  // namespace headroom
