#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/listing.h"
#include "model/measurement.h"
#include "store/database.h"
#include "store/state/history.h"
#include "store/state/listing_rows.h"
#include "store/state/origins.h"
#include "store/state/timeline.h"

namespace headroom {

/// What is known about the host's layers and items. Scanning rebuilds it, so it never stands in the way: a damaged
/// file is set aside, and when a write fails the index goes on in memory. For one thread at a time.
class Index {
 public:
  /// Throws only for an index from a newer version, which is left untouched.
  explicit Index(Path file);

  /// By layer key.
  std::unordered_map<std::string, Measurement> measurements();
  std::vector<FileRecord> files(const std::string& layer_key);

  /// Groups the writes of its lifetime into one transaction. Batches may nest.
  class Batch {
   public:
    explicit Batch(Index& index) : index_{index} { ++index_.batches_; }
    Batch(const Batch&) = delete;
    Batch& operator=(const Batch&) = delete;
    ~Batch();

   private:
    Index& index_;
  };

  /// Records a layer's size and files; what it shares is taken from the files.
  void save_layer(const std::string& layer_key, const std::string& stamp, Space size,
                  const std::vector<FileRecord>& files);
  /// Replaces the files of a recorded layer, after they were hashed or their sharing changed.
  void save_files(const std::string& layer_key, const std::vector<FileRecord>& files);
  void forget_layer(const std::string& layer_key);

  /// A source's last listing, which stands in while the source does not answer.
  std::optional<Listing> listing(const std::string& source);
  void save_listing(const std::string& source, const Listing& listing);
  /// Forgets all other sources but the few that changed last, as each job may bring a builder of its own.
  void keep_sources(const std::vector<std::string>& present);

  EngineRecords engines();
  void save_engines(const EngineRecords& engines);

  /// By item id.
  UseRecords uses(const std::string& source);
  void save_use(const std::string& source, const std::string& item_id, const UseRecord& use);
  void forget_use(const std::string& source, const std::string& item_id);

  /// How long layers took to come, by key; nothing for one where that could not be told. They go with their layers.
  std::unordered_map<std::string, std::optional<Duration>> timings();
  void save_timing(const std::string& layer_key, std::optional<Duration> took);

  Origins origins(const std::string& source);
  /// Writes where `now` differs from `before`, which `origins` gave.
  void save_origins(const std::string& source, const Origins& before, const Origins& now);

  /// From another connection, for a thread that does not have the index. Throws if the file cannot be read.
  static UseHistory history_in(const Path& file);
  UseHistory history();
  void add_history(const UseHistory& more);

  std::vector<DiskSample> timeline();
  void add_sample(const DiskSample& sample);

  /// Why the index is in memory only, if it is.
  const std::optional<std::string>& trouble() const { return trouble_; }
  /// Moves an index that is in memory back to its file, if that can be written by now.
  void return_to_disk();

 private:
  void reading(const std::function<void(Database&)>& action);
  void writing(const std::function<void(Database&)>& action);
  void commit();
  void recover(const Error& cause);

  Path file_;
  std::unique_ptr<Database> database_;
  std::optional<std::string> trouble_;
  int batches_ = 0;
};

}  // namespace headroom
