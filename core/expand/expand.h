#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/expand/plan.h"

/// Moves the engines' roots to where there is more room, and back. All of it needs root.
namespace headroom {

constexpr std::string_view kExpandFolder = "/var/lib/headroom-expand";

struct ExpandRequest {
  Path folder{kExpandFolder};  ///< Has the journal, and the pool's mount point.
  std::vector<Path> roots;     ///< If empty they are found, and their services are stopped and started.
  std::vector<Path> disks;     ///< If empty they are found.
  std::optional<Amount> keep;
};

struct ExpandReport {
  enum class Outcome { nothing, expanded, grown, attached, undone };

  Outcome outcome = Outcome::nothing;
  bool dry_run = false;
  ExpandPlan plan;                ///< With the parts' final sizes, once it has been carried out.
  std::optional<Bytes> measured;  ///< The engines' room afterwards, as the filesystem has it.
  std::vector<std::string> warnings;
};

/// What `expand` would do, or its refusal. Changes nothing.
ExpandReport preview_expansion(const ExpandRequest& request);

/// Throws the plan's refusal. After any other error the engines run as before, or else the error says what to do.
/// Finishes or takes back a run that was killed, and lets a pool that exists take the room that has come free.
ExpandReport expand(const ExpandRequest& request);

/// Puts the roots back, with what they hold by now, and removes the pool.
ExpandReport undo_expansion(const Path& folder, bool dry_run);

/// Makes the roots show their data, as after a reboot. Moves and deletes nothing.
ExpandReport attach_expansion(const Path& folder);

}  // namespace headroom
