#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "core/eviction/brake/writer.h"
#include "core/kubernetes/pod_watch.h"

namespace headroom {

/// Says when a pod must run so that its probes succeed. Short pauses in a row can fail probes in a row, so they count
/// as one until the pod has run for a whole round of probes. Touches no clock.
class ProbeBudget {
 public:
  /// What the thaw guard takes to find that the agent hangs, and a look of the brake.
  static constexpr Duration kMargin = std::chrono::seconds{3};

  /// Call it at each look, with whether the pod is paused now.
  bool is_spent(const Pod& pod, bool paused, Duration now);

 private:
  std::optional<Duration> this_pause_;  ///< When it began.
  Duration last_paused_{};
  std::optional<Duration> first_pause_;  ///< Of those that may have failed probes in a row.
  Duration last_harmed_{};               ///< When one of those last lasted.
};

/// A node's pods, as the brake sees them. Each that is a CI job is one writer, with all that runs in it.
class PodWriters {
 public:
  /// Where a process runs.
  struct Place {
    bool in_pod = false;
    const Pod* job = nullptr;  ///< Null in any other pod, and in one that is not known yet.
  };

  /// `layers_on` is the id of the filesystem that has the containers' writable layers.
  void set(std::shared_ptr<const NodePods> pods, const KubernetesConfig& config, std::string layers_on);

  /// A privileged pod's own containers may have cgroups outside the pod's, so a process's ancestors count too.
  Place place_of(const WriteCounters::Process& process, const WriteCounters& counters);

  /// Adds the pod to the writers if it is new, and returns its key.
  std::string enter(const Pod& pod, Census& census) const;
  /// After each census: gives the pods their leases, and exempts those that must run.
  void follow(Census& census, const std::vector<Lease>& leases,
              const std::function<bool(const std::string&)>& is_paused);

 private:
  Place place_of(const std::string& cgroup);

  std::shared_ptr<const NodePods> pods_;  ///< Null unless this is a node.
  KubernetesConfig config_;
  std::string layers_on_;
  std::unordered_map<std::string, Place> places_;  ///< By cgroup.
  std::map<std::string, ProbeBudget> budgets_;     ///< By the pod's uid.
  Stopwatch clock_;
};

}  // namespace headroom
