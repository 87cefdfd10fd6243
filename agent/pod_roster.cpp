#include "agent/pod_roster.h"

#include <fmt/core.h>

#include "base/text.h"
#include "core/jobs/cache_grant.h"
#include "core/jobs/pod_origin.h"
#include "oci/digest.h"
#include "os/networks.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

/// A pod's first step may run before the watch or ARC has caught up with it.
constexpr Duration kLongestLag = 8s;
constexpr std::size_t kMostTokens = 1024;

/// Empty unless the token is good, is meant for headroom and is bound to a pod.
std::string review(const KubernetesApi& api, const std::string& token, const std::stop_token& stop) {
  const Json spec = Json::object({{"token", token}, {"audiences", std::vector<std::string>{kPodAudience}}});
  const Json status =
      api.post("/apis/authentication.k8s.io/v1/tokenreviews", Json::object({{"spec", spec}}), stop)["status"];
  const std::vector<std::string> uids = status["user"]["extra"]["authentication.kubernetes.io/pod-uid"].strings();
  const bool is_good =
      status["authenticated"].boolean() && std::ranges::count(status["audiences"].strings(), kPodAudience) > 0;
  return is_good && uids.size() == 1 ? uids.front() : "";
}

}  // namespace

PodRoster::PodRoster(KubernetesConfig config, std::shared_ptr<PodWatch> watch, const Path& state_folder,
                     FindProcess find_process)
    : config_{std::move(config)},
      watch_{std::move(watch)},
      find_process_{std::move(find_process)},
      calls_{60, 1s},
      origins_{state_folder, "pod identities"} {}

bool PodRoster::admits(const sockaddr& peer) const {
  const std::string address = ip_text(peer);
  const auto has_it = [&](const auto& entry) {
    const Pod& pod = entry.second;
    return !pod.ended() && std::ranges::count(pod.addresses, address) > 0 && as_ci_pod(pod, config_);
  };
  const std::shared_ptr<const NodePods> pods = watch_->pods();
  return std::ranges::any_of(pods->by_uid, has_it) || is_own_address(address);
}

void PodRoster::pay_for_call() {
  const std::scoped_lock lock{mutex_};
  if (!calls_.allows(clock_.elapsed()))
    throw Error{ErrorKind::busy, "this node's pods have asked too often", Hint{"try again in a minute"}};
}

std::string PodRoster::uid_of(const std::string& token) {
  const std::string digest = Digest::of(token).string();
  {
    const std::scoped_lock lock{mutex_};
    if (const auto known = uids_.find(digest); known != uids_.end()) return known->second;
  }
  if (!token.empty()) pay_for_call();
  std::string uid = token.empty() ? "" : review(watch_->api(), token, stop_.get_token());
  if (uid.empty()) {
    throw Error{ErrorKind::denied, "the token is not that of a running pod",
                Hint{fmt::format("give the pod a projected serviceAccountToken with the audience {}", kPodAudience)}};
  }
  const std::scoped_lock lock{mutex_};
  if (uids_.size() >= kMostTokens) uids_.clear();
  return uids_[digest] = uid;
}

std::pair<Pod, ProcessId> PodRoster::await_pod(const std::string& uid) const {
  const Stopwatch waited;
  for (std::shared_ptr<const NodePods> pods = watch_->pods();; pods = watch_->next(pods, 1s, stop_.get_token())) {
    const auto found = pods->by_uid.find(uid);
    const bool is_known = found != pods->by_uid.end();
    if (is_known ? found->second.ended() : std::ranges::count(pods->deleted, uid) > 0)
      throw Error{ErrorKind::denied, "the token's pod has ended"};
    if (is_known && !as_ci_pod(found->second, config_)) {
      throw Error{ErrorKind::denied, fmt::format("the pod {} is no CI job", found->second.full_name()),
                  Hint{"it needs the labels of its CI system, and a namespace in kubernetes.job_namespaces"}};
    }
    if (const std::optional<ProcessId> process = is_known ? find_process_(uid, *pods) : std::nullopt)
      return {found->second, *process};
    if (waited.elapsed() < kLongestLag && !stop_.stop_requested()) continue;
    if (is_known) throw Error{ErrorKind::failed, "the pod's processes cannot be seen", Hint{"give the agent hostPID"}};
    throw Error{ErrorKind::denied, "the token's pod is not on this node",
                Hint{"ask the agent at the pod's status.hostIP"}};
  }
}

void PodRoster::ask_arc(const Pod& pod, CiPod& job) {
  const std::string path = fmt::format("/apis/actions.github.com/v1alpha1/namespaces/{}/ephemeralrunners/{}",
                                       url_encode(pod.name_space), url_encode(pod.name));
  for (const Stopwatch waited; waited.elapsed() < kLongestLag;) {
    pay_for_call();
    try {
      const Json status = watch_->api().get(path, stop_.get_token())["status"];
      if (!status["jobRepositoryName"].string().empty()) return add_runner_status(status, job);
    } catch (const Error& error) {
      // Where there is no such object, or no right to it, the labels are all that there will be.
      if (error.kind() == ErrorKind::unreachable || error.kind() == ErrorKind::busy) throw;
      return log::debug("{}", error.what());
    }
    if (!sleep_for(1s, stop_.get_token())) throw Error{ErrorKind::unreachable, "the agent is stopping"};
  }
}

PodRoster::Job PodRoster::identify(const std::string& token, const JobOrigin& claimed) {
  const std::pair<Pod, ProcessId> found = await_pod(uid_of(token));
  const Pod& pod = found.first;
  const ProcessId& process = found.second;
  const auto is_its = [&](const auto& record) { return record.process == process; };
  std::unique_lock lock{mutex_};
  if (origins_.find(is_its) == nullptr) {
    lock.unlock();
    CiPod job = as_ci_pod(pod, config_).value();
    if (job.system == CiPod::System::arc) ask_arc(pod, job);
    const JobOrigin origin = origin_of_pod(pod, job, claimed);
    lock.lock();
    if (origins_.find(is_its) == nullptr) origins_.add({process, 0, {origin}});
  }
  const auto* const fixed = origins_.find(is_its);
  if (fixed == nullptr) throw Error{ErrorKind::denied, "the token's pod has ended"};
  return {fixed->value.origin, process};
}

}  // namespace headroom
