#pragma once

#include "core/setup/plan.h"

namespace headroom {

/// What `cache setup` has added to which files. An edit is recorded before it is made.
class SetupJournal {
 public:
  explicit SetupJournal(const Path& state_folder);

  /// An engine's file that cannot be written, or has changed since it was read, moves from the plan's changes to its
  /// warnings. If that is so of headroom's own, this throws.
  void apply(SetupPlan& plan);

  /// Takes each edit out again, the engines' first, and keeps what others have changed since. Changes nothing.
  SetupPlan plan_undo() const;
  /// Carries out that plan. What it could not read stays on record.
  void undo(const SetupPlan& plan);

 private:
  struct Entry {
    SettingsFile file;
    std::optional<Path> made_below;  ///< If the file was new: the nearest folder that was there.
    std::vector<Edit> edits;
  };

  void make(const FileChange& change);
  void save() const;

  Path path_;
  std::vector<Entry> entries_;
};

}  // namespace headroom
