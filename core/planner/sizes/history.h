#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/planner/steps/build_spec.h"
#include "store/state/plan_store.h"

namespace headroom {

/// What makes two runs the same build. Tags have no part in it, as each run has its own.
struct BuildKey {
  std::string repository;  ///< "team/app": of the source where that is known, else of the image.
  std::string dockerfile;  ///< From the top of the checkout.
  std::string target;      ///< The stage.

  static BuildKey of(const BuildSpec& spec);
  bool operator==(const BuildKey&) const = default;
};

/// What one run of a build took on one platform.
struct BuildRecord {
  struct Step {
    std::string text;
    std::string fingerprint;
    Space size;  ///< Of its layer, unpacked.
    Bytes compressed;
  };

  BuildKey key;
  Platform platform;
  TimePoint time;
  std::vector<Step> steps;
  std::optional<Bytes> peak;  ///< Added to the disks by the whole run, which may have built other platforms too.
  std::optional<Bytes> memory;
  std::optional<Duration> duration;
  bool emulated = false;
  bool at_least = false;  ///< The run ended on a full disk, so it needs more than this.
};

/// Earlier builds, from the store and from files that carry them between machines. For one thread at a time.
class BuildHistory {
 public:
  /// For each build and platform.
  static constexpr std::size_t kRecordsKept = 8;

  /// A file that does not exist yet counts as empty; one that is no history throws a usage error.
  explicit BuildHistory(PlanStore& store, const std::vector<Path>& files = {});

  /// Of every platform, newest first.
  std::vector<BuildRecord> find(const BuildKey& key);
  void add(const BuildRecord& record);
  /// Writes what the files had, together with what was added.
  void write(const Path& file) const;

  /// Bytes per second, as a history file gives it for a registry.
  std::optional<Bytes> pull_rate(const std::string& registry);

 private:
  void read(const Path& file);
  std::vector<BuildRecord> stored(const BuildKey& key);

  PlanStore& store_;
  std::vector<BuildRecord> carried_;
  std::map<std::string, Bytes> carried_rates_;
};

}  // namespace headroom
