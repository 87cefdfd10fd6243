#pragma once

#include <optional>
#include <vector>

#include "core/planner/python/python_steps.h"
#include "core/planner/sizes/writes.h"
#include "core/planner/steps/context.h"

namespace headroom {

/// Follows what a build's steps write where, and so sizes those that install Python packages, and those that copy what
/// earlier ones have made.
class WriteTracker {
 public:
  WriteTracker(const BuildGraph& graph, PythonSteps& python, Contexts& contexts)
      : graph_{graph}, python_{python}, contexts_{contexts} {}

  /// Nothing if no part of the step can be worked out. `base` is the size of its stage's image. The steps before it
  /// must have been noted.
  std::optional<StepWrites> work_out(std::size_t index, Bytes base);
  /// Takes the next step's writes, as they were worked out.
  void note(const StepWrites& writes);
  /// The same for a step of which only the whole size is known.
  void note(const Estimate& unpacked, const Estimate& compressed);

 private:
  struct Noted {
    std::vector<FilesLeft> added;
    bool place_is_guess = false;
  };

  std::optional<StepWrites> work_out_run(std::size_t index, Bytes base);
  std::optional<StepWrites> work_out_copy(const Step& step) const;
  std::optional<StepWrites> rewrites_of(const ShellCommand& command, const Step& step) const;
  /// What the steps of `root` have left in any of the folders, each part with its own place.
  StepWrites written_in(const RootFs& root, const std::vector<Path>& folders) const;
  std::optional<FilesLeft> part_in(std::size_t step, const FilesLeft& written, const Path& folder) const;

  const BuildGraph& graph_;
  PythonSteps& python_;
  Contexts& contexts_;
  std::vector<Noted> noted_;  ///< By step.
};

}  // namespace headroom
