#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "core/kubernetes/api.h"
#include "os/filesystem.h"

namespace headroom {

/// The part of a kubelet's configuration that concerns disks.
struct KubeletSettings {
  /// The hard and soft thresholds of eviction for one of its two filesystems.
  struct Thresholds {
    std::vector<Amount> bytes;
    std::vector<Amount> inodes;
  };

  Thresholds node;    ///< For the filesystem of its root.
  Thresholds images;  ///< For that of the runtime's layers.
  std::int64_t collects_at_percent = 100;
  Path logs;  ///< Empty if it does not say.

  /// Those of a kubelet that nobody has configured. k3s has its own.
  static KubeletSettings defaults(bool is_k3s);
  /// From the answer at /configz. Throws if that is something else.
  static KubeletSettings from(const Json& configz);

  /// For a filesystem of this size, which may be both.
  KubeletLines lines(Space size, bool is_node, bool is_images) const;
};

/// Asks the kubelet for its settings on a thread of its own: soon again after a failure, and seldom otherwise.
class KubeletWatch {
 public:
  struct Answer {
    std::optional<KubeletSettings> settings;  ///< The last that could be read.
    std::string problem;                      ///< Why there are none.
  };

  /// `root` is the kubelet's, where it keeps a certificate that it has signed itself.
  KubeletWatch(KubernetesApi api, Path root);

  /// Waits until the first try has ended, but no longer than `limit`.
  Answer answer(Duration limit = {});

 private:
  void run(const std::stop_token& stop);
  Json ask(const std::stop_token& stop) const;
  Json ask_directly(const std::stop_token& stop) const;

  KubernetesApi api_;
  Path root_;
  std::mutex mutex_;
  std::condition_variable tried_;
  std::optional<Answer> answer_;
  std::jthread thread_;
};

}  // namespace headroom
