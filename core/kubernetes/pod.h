#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/json.h"

namespace headroom {

/// A pod, as far as headroom cares. Its labels and annotations are the word of whoever made it.
struct Pod {
  enum class Phase { pending, running, succeeded, failed };

  struct Container {
    std::string name;
    std::string id;  ///< The runtime's, without "containerd://". Empty until it is made.
    bool running = false;
    std::optional<int> exit_code;

    bool operator==(const Container&) const = default;
  };

  /// As the kubelet names its folder and its cgroup. For a static pod, that is not its mirror's.
  std::string uid;
  std::string name_space;
  std::string name;
  std::map<std::string, std::string> labels;
  std::map<std::string, std::string> annotations;  ///< Without those of more than 1 KiB.
  TimePoint created;
  Phase phase = Phase::pending;
  bool evicted = false;
  bool deleting = false;
  std::set<std::string> images;  ///< Of all its containers and image volumes, as its spec has them.
  std::vector<Container> containers;
  std::vector<std::string> addresses;  ///< The node's own, with `host_network`. An ended pod's may be another's by now.
  bool host_network = false;
  /// The shortest standstill after which a liveness or startup probe can have the kubelet kill one of its containers.
  std::optional<Duration> liveness;
  Duration probe_round{};  ///< The longest that it must run for each of those probes to succeed once.

  bool operator==(const Pod&) const = default;

  bool ended() const { return phase == Phase::succeeded || phase == Phase::failed; }
  /// "namespace/name"
  std::string full_name() const { return name_space + "/" + name; }
  /// Empty if absent.
  std::string label(const std::string& key) const;
  std::string annotation(const std::string& key) const;
};

/// From the API's object.
Pod pod_from(const Json& object);

/// An object of labels or annotations, without the values that are too long to keep.
std::map<std::string, std::string> short_texts_in(const Json& object);

}  // namespace headroom
