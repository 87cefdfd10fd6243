#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/engine.h"
#include "oci/platform.h"

namespace headroom {

/// Stands for a number that is not known to be a limit.
constexpr std::uint64_t kUnlimited = std::uint64_t{1} << 60;

struct Disk {
  std::string id;     ///< The filesystem's, on this host.
  std::string mount;  ///< Empty where a runner is described only by its free space.
  Space available;
  bool preallocates = false;  ///< xfs reserves ahead of a file that grows.
  bool compresses = false;
};

/// The result of a step in a builder's cache.
struct CacheRecord {
  std::string id;
  std::string text;                  ///< As `step_text` gives it.
  std::vector<std::string> parents;  ///< The record below it, by id and by chain ID. Empty: it lies on nothing.
  Space size;
  Bytes compressed;  ///< Zero unless it was exported.
  TimePoint last_used;
};

/// What an engine has, and on which of a runner's disks it puts what.
struct EngineState {
  struct Snapshot {
    std::string chain;
    Space size;
  };

  EngineKind kind = EngineKind::containerd;
  std::size_t snapshots = 0;
  std::size_t blobs = 0;
  std::size_t scratch = 0;
  std::set<std::string> present;                        ///< Chain IDs, blob digests and the ids of records.
  std::vector<CacheRecord> records;                     ///< Newest first.
  std::vector<Bytes> contexts;                          ///< The sizes of the build contexts that it has kept.
  std::map<std::string, std::vector<Snapshot>> images;  ///< By fully qualified name.
  bool copies_layers = false;                           ///< Each snapshot starts as a copy of the one below.
  bool push_unpacks = true;                             ///< As with buildx before 0.31.
  bool always_unpacks = false;                          ///< As Docker before 29.0.1 does, whatever it is asked.
};

/// A machine that could take a build: this host, a what-if, or an entry of a pool.
struct Runner {
  std::string name;
  std::vector<std::string> labels;
  Platform platform = Platform::native();
  std::vector<Platform> emulates;
  std::vector<Disk> disks;
  std::size_t work_disk = 0;  ///< That of the job's working folder.
  EngineState builder;
  EngineState image_store;  ///< Where pulls and `--load` go. The builder again, unless that is BuildKit on its own.
  std::optional<Bytes> memory;
  std::optional<double> cpus;
  std::uint64_t gpus = 0;
  std::uint64_t count = 1;
  std::optional<Bytes> pull_rate;  ///< Per second.

  /// An empty engine on one disk.
  static Runner empty(std::string name, EngineKind kind, Space available);
  /// Makes the builder an empty one of this kind, on the same disks.
  void use_empty_builder(EngineKind kind);

  bool runs_natively(const Platform& other) const;
  bool can_run(const Platform& other) const;
};

std::string_view engine_name(EngineKind kind);
/// Throws a usage error.
EngineKind parse_engine(std::string_view text);

/// Each throws a usage error for bad text.
std::uint64_t parse_whole(std::string_view text);
std::uint64_t parse_inodes(std::string_view text);
double parse_cpus(std::string_view text);

/// Reads a pool's `[[runner]]` tables.
std::vector<Runner> parse_pool(std::string_view text, std::string_view file_name);
std::vector<Runner> load_pool(const Path& file);

}  // namespace headroom
