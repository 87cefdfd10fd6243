#pragma once

#include <sys/socket.h>

#include <mutex>

#include "base/rate_limit.h"
#include "core/jobs/job_origin.h"
#include "core/jobs/process_records.h"
#include "core/kubernetes/ci_pods.h"
#include "core/kubernetes/pod_cgroups.h"

namespace headroom {

/// Which job a pod is. The API server says whose a token is, and the pod's labels say the rest. Safe from any thread.
class PodRoster {
 public:
  struct Job {
    JobOrigin origin;
    ProcessId process;  ///< One that lasts as long as the pod.
  };

  using FindProcess = std::function<std::optional<ProcessId>(const std::string& uid, const NodePods&)>;

  PodRoster(KubernetesConfig config, std::shared_ptr<PodWatch> watch, const Path& state_folder,
            FindProcess find_process = first_process_of);

  /// Whether a connection comes from this node itself, or from one of its CI pods.
  bool admits(const sockaddr& peer) const;

  /// The job of the pod that `token` is bound to. What the pod leaves open is fixed by the first that it has `claimed`.
  /// Throws `denied` for any other token, and `unreachable` or `busy` if that cannot be told now.
  Job identify(const std::string& token, const JobOrigin& claimed);

  /// Makes every call that waits end.
  void stop() { stop_.request_stop(); }

 private:
  struct Fixed {
    JobOrigin origin;

    Json to_json() const { return headroom::to_json(origin); }
    static Fixed from(const Json& json) { return {job_origin_from(json)}; }
  };

  std::string uid_of(const std::string& token);
  void pay_for_call();
  std::pair<Pod, ProcessId> await_pod(const std::string& uid) const;
  void ask_arc(const Pod& pod, CiPod& job);

  const KubernetesConfig config_;
  const std::shared_ptr<PodWatch> watch_;
  const FindProcess find_process_;
  const Stopwatch clock_;
  std::stop_source stop_;
  std::mutex mutex_;
  RateLimit calls_;                          ///< To the API server, which pods must not flood through the agent.
  std::map<std::string, std::string> uids_;  ///< By the digest of a token that was found good.
  ProcessRecords<Fixed> origins_;
};

}  // namespace headroom
