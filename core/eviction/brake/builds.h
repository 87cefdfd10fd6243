#pragma once

#include <list>
#include <set>
#include <string>

#include "core/eviction/brake/writer.h"

namespace headroom {

/// A chain of steps, each on the layer of the one before, with the export that follows.
struct RunningBuild {
  std::uint64_t id = 0;
  std::string step;  ///< The key of the writer that runs in it now, if one does.
  std::string disk;
  EngineKind engine = EngineKind::containerd;
  std::set<std::string> layers;
  /// No engine says which client a step is for, so these are the ones that it may be for.
  std::set<Party> parties;
  Space made;
  Space exported;
  Space peak;
  Duration step_ended{};
  bool exporting = false;  ///< Or about to start its next step, which cannot be told apart.
  bool over = false;

  /// What its export may still write.
  Bytes owed() const;
  /// Zero unless there is just one.
  Party party() const { return parties.size() == 1 ? *parties.begin() : 0; }
};

/// Follows the builds on a host through the steps and clients in each census. Touches neither disk nor clock.
class Builds {
 public:
  /// `now` is on a steady clock. A build that is `over` stays until the next call.
  void follow(const Census& census, Duration now);

  std::list<RunningBuild>& all() { return builds_; }
  const std::list<RunningBuild>& all() const { return builds_; }
  /// Null for a writer that is no step.
  RunningBuild* of_step(const std::string& key);

 private:
  void begin_step(const std::string& key, const Writer& step, const Census& census);
  std::set<Party> parties_for_new_build(const Census& census) const;
  void note_departure(Party party);

  std::list<RunningBuild> builds_;
  std::set<Party> building_;
  Duration engines_wrote_{};
  std::uint64_t last_id_ = 0;
};

}  // namespace headroom
