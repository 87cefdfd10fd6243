#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/planner/python/install_command.h"
#include "core/planner/python/resolver.h"
#include "core/planner/steps/build_graph.h"

namespace headroom {

/// The commands of pip and uv in a build's steps, and what they come to. For one thread at a time.
class PythonSteps {
 public:
  struct Found {
    std::size_t command = 0;  ///< Among its step's.
    Install install;
    Resolution resolution;
  };

  /// `bases` is by the graph's images.
  PythonSteps(const BuildGraph& graph, std::vector<const Lookup*> bases, PackageLookups& lookups)
      : graph_{graph}, bases_{std::move(bases)}, lookups_{lookups} {}

  /// Asks the indexes, also for the steps below, since what those have installed is not installed again.
  const std::vector<Found>& installs_of(std::size_t step);
  /// Where a step's installs go. It asks no index.
  std::vector<Path> destinations_of(std::size_t step) const;
  /// Whether it reads what to install from a file, which can change while the step's text does not.
  bool reads_files(std::size_t step) const;
  /// As far as the base tells.
  Interpreter python_of(const Step& step) const;

 private:
  std::vector<Found> read(std::size_t index, bool* read_files = nullptr) const;
  bool may_hide_index(const Step& step) const;

  const BuildGraph& graph_;
  std::vector<const Lookup*> bases_;
  PackageLookups& lookups_;
  std::map<std::size_t, std::vector<Found>> resolved_;
};

}  // namespace headroom
