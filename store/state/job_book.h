#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/lease.h"
#include "store/database.h"

namespace headroom {

/// The ledger's part on jobs. Unlike the rest of the state it is written without the state folder's lock, by any
/// number of threads and processes that each have a `JobBook` of their own, so that no admission waits for a scan.
class JobBook {
 public:
  static constexpr int kJobsKept = 2000;
  static constexpr int kBuiltImagesKept = 10000;

  explicit JobBook(const Path& ledger_file);

  /// The leases that have not ended, in the order in which they were asked for.
  std::vector<Lease> open();
  /// Those, and the ended ones that are unmeasured, ran beside one of these or ended within the last minute: all
  /// that can explain an item's hold.
  std::vector<Lease> relevant();

  /// Changes the open leases as one step that no other process can come between. A lease that `change` appends
  /// gets its id. One that ends without having been admitted is forgotten. Returns them as they are then.
  std::vector<Lease> update(const std::function<void(std::vector<Lease>&)>& change);
  /// Stores the last figures of an ended lease, which makes it the record of its job.
  void close(const Lease& lease);

  std::set<std::int64_t> unmeasured();

  std::optional<Lease> find(std::int64_t id);
  /// Measured jobs, newest first: of one name, or of all if that is empty.
  std::vector<Lease> history(const std::string& job, TimePoint since, int limit = kJobsKept);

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
  std::vector<Lease> select(std::string_view condition, std::initializer_list<Parameter> parameters = {});

  Database database_;
};

}  // namespace headroom
