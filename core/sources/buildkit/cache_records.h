#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/folder.h"
#include "core/sources/containerd/store.h"
#include "model/listing.h"

namespace headroom {

/// The ids of the records that builds are using; nothing if the builder would not say, which holds them all.
using RecordsInUse = std::optional<std::set<std::string>>;

/// A builder's cache records, read from its `metadata_v2.db` and added to a listing as items.
///
/// BuildKit commits a step lazily: the result gets a record of its own, which shares the folder of the mutable one
/// until a later step needs it. The two are one item here, under the mutable one's id, which is the one to prune.
class CacheRecords {
 public:
  CacheRecords(const Folder& folder, std::string_view database, Listing& listing);

  /// The ids of the items, with the snapshot that each names.
  struct Record {
    std::string id;
    std::string snapshot;
  };
  const std::vector<Record>& all() const { return records_; }

  /// Gives a record the layers that it keeps alive, of which `own` holds its result. False for an unknown id.
  bool hold(const std::string& id, const std::vector<std::size_t>& layers, std::optional<std::size_t> own);
  /// The same for a lease in a containerd store. False unless it is a record's.
  bool hold(const ContainerdHolder& lease);

  /// Says when a record's data came to this host. One from `--cache-from` carries the date of the original build.
  void note_arrival(const std::string& id, TimePoint time);

  /// Holds the records that a running build uses, and says whether there are any. Asking a builder is slow, so
  /// `ask` is called only if there are records.
  bool mark_in_use(const std::function<RecordsInUse()>& ask);

  /// After `mark_in_use`, for BuildKit before 0.23: holds the stages that those builds may have copied from.
  void hold_source_stages();

  /// For Docker's containerd store, after `mark_in_use`: whether removing any record now could fail a running build.
  ///
  /// After a prune, BuildKit checks its other results with a cancelled context. For a record that found its layer
  /// already unpacked, as by `docker pull`, the check fails, and BuildKit forgets every result built on it. Before
  /// BuildKit 0.23, a build that has run its last step and is exporting then fails with "not found".
  bool prune_may_fail_a_build(TimePoint now) const;

  /// When a build last read a snapshot, by itself or beneath a later step.
  TimePoint last_read(std::size_t layer) const;
  /// How often builds have read a snapshot, as far as BuildKit has counted.
  std::uint64_t read_count(std::size_t layer) const {
    return read_counts_.contains(layer) ? read_counts_.at(layer) : 0;
  }

 private:
  struct Entry {
    std::size_t item = 0;
    std::string lazy_commit;  ///< The id of the immutable record that shares this one's folder.
    bool committed = false;
    bool blob_only = false;  ///< BuildKit has not unpacked it itself.
  };

  /// These items, and all that they are built on.
  std::set<std::size_t> with_ancestors(std::vector<std::size_t> items) const;

  Listing& listing_;
  std::vector<Record> records_;
  std::set<std::string> in_use_;
  std::unordered_map<std::string, Entry> entries_;  ///< Under both ids.
  std::unordered_map<std::size_t, TimePoint> reads_;
  std::unordered_map<std::size_t, std::uint64_t> read_counts_;
};

/// A filter for BuildKit's `id`, which is an unanchored regular expression, that matches just these records.
/// With none, it matches nothing.
std::string id_pattern(const std::vector<const Item*>& records);

}  // namespace headroom
