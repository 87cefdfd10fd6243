#include "core/kubernetes/pod_watch.h"

#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

/// A pod's folder can outlast it for good, and only a later list shows that it is no new pod's. So the deleted pods are
/// forgotten only at a list, and one is made when there are this many.
constexpr std::size_t kMostDeleted = 512;
constexpr Bytes kLargestEvent = mib(8);
constexpr Duration kShortestWatch = 5min;
constexpr Duration kFirstPause = 500ms;
constexpr Duration kLongestPause = 15s;

/// Between `time` and twice that, so that a cluster's agents do not all ask at once.
Duration spread(Duration time) {
  std::random_device random;
  return time + Duration{std::uniform_int_distribution<Duration::rep>{0, time.count()}(random)};
}

}  // namespace

std::shared_ptr<PodWatch> PodWatch::shared(const KubernetesConfig& config) {
  static std::mutex mutex;
  static std::map<std::string, std::weak_ptr<PodWatch>> watches;
  std::optional<KubernetesApi> api = KubernetesApi::find(config);
  if (!api) return nullptr;
  const std::lock_guard lock{mutex};
  std::weak_ptr<PodWatch>& known = watches[join({config.api, api->node(), config.account}, "\n")];
  std::shared_ptr<PodWatch> watch = known.lock();
  if (!watch) known = watch = std::make_shared<PodWatch>(std::move(*api));
  return watch;
}

PodWatch::PodWatch(KubernetesApi api) : api_{std::move(api)}, thread_{std::bind_front(&PodWatch::run, this)} {}

std::shared_ptr<const NodePods> PodWatch::pods() const {
  const std::lock_guard lock{mutex_};
  return pods_;
}

std::shared_ptr<const NodePods> PodWatch::next(const std::shared_ptr<const NodePods>& seen, Duration limit,
                                               const std::stop_token& stop) const {
  std::unique_lock lock{mutex_};
  changed_.wait_for(lock, stop, limit, [&] { return pods_ != seen; });
  return pods_;
}

std::shared_ptr<const NodePods> PodWatch::first(Duration limit) const {
  std::unique_lock lock{mutex_};
  changed_.wait_for(lock, limit, [&] { return pods_->listed || pods_->problem; });
  return pods_;
}

void PodWatch::change(const std::function<void(NodePods&)>& edit) {
  auto changed = std::make_shared<NodePods>(*pods());
  edit(*changed);
  const std::lock_guard lock{mutex_};
  pods_ = std::move(changed);
  changed_.notify_all();
}

std::string PodWatch::path() const {
  return "/api/v1/pods?fieldSelector=" + url_encode("spec.nodeName=" + api_.node());
}

void PodWatch::run(const std::stop_token& stop) {
  for (Duration pause = kFirstPause; !stop.stop_requested(); pause = std::min(pause * 2, kLongestPause)) {
    const Stopwatch lasted;
    try {
      if (version_.empty()) list(stop);
      watch(stop);
    } catch (const std::exception& thrown) {
      if (stop.stop_requested()) return;
      const Error error = Error::of(thrown);
      if (error.kind() != ErrorKind::unreachable && error.kind() != ErrorKind::busy) version_.clear();
      log::debug("{}", error.what());
      change([&](NodePods& pods) { pods.problem = error.describe(); });
    }
    // Also a server that ends each watch at once is asked ever less often.
    if (lasted.elapsed() > 2 * KubernetesApi::kPatience) pause = kFirstPause;
    sleep_for(spread(pause), stop);
  }
}

void PodWatch::list(const std::stop_token& stop) {
  const TimePoint asked = wall_time();
  // With this version the server answers from its memory, where pods are indexed by node, and leaves etcd alone.
  const Json answer = api_.get(path() + "&resourceVersion=0", stop);
  const std::string version = answer["metadata"]["resourceVersion"].string();
  if (version.empty()) throw Error{ErrorKind::corrupt, "the API server's answer is no list of pods"};
  std::map<std::string, Pod> found;
  for (const Json& object : answer["items"].elements()) {
    const Pod pod = pod_from(object);
    found[pod.uid] = pod;
  }
  change([&](NodePods& pods) {
    for (const auto& [uid, pod] : pods.by_uid) {
      if (!found.contains(uid)) pods.deleted.push_back(uid);
    }
    while (pods.deleted.size() > kMostDeleted / 2) pods.deleted.pop_front();
    pods.by_uid = std::move(found);
    pods.listed = asked;
    pods.problem.reset();
  });
  version_ = version;
}

void PodWatch::watch(const std::stop_token& stop) {
  const auto length = std::chrono::duration_cast<std::chrono::seconds>(spread(kShortestWatch));
  HttpRequest request =
      api_.request(fmt::format("{}&watch=true&allowWatchBookmarks=true&resourceVersion={}&timeoutSeconds={}", path(),
                               url_encode(version_), length.count()),
                   stop);
  request.timeout = length + KubernetesApi::kPatience;
  std::string unread;
  request.on_data = [&](const HttpResponse&, std::string_view data) {
    unread += data;
    for (std::size_t end = 0; !version_.empty() && (end = unread.find('\n')) != std::string::npos;) {
      apply(Json::parse(std::string_view{unread}.substr(0, end), "an event from the API server"));
      unread.erase(0, end + 1);
    }
    if (unread.size() > kLargestEvent.count) throw Error{ErrorKind::corrupt, "an event from the API server has no end"};
    return !version_.empty();
  };
  KubernetesApi::exchange(request);
}

void PodWatch::apply(const Json& event) {
  const std::string type = event["type"].string();
  // An error has no version. It mostly says that the server no longer has the events since ours.
  version_ = event["object"]["metadata"]["resourceVersion"].string();
  if (type == "ERROR") return version_.clear();
  const std::shared_ptr<const NodePods> before = pods();
  const Pod pod = pod_from(event["object"]);
  const auto known = before->by_uid.find(pod.uid);
  const bool is_news =
      type == "DELETED" || (type != "BOOKMARK" && (known == before->by_uid.end() || known->second != pod));
  if (!is_news && !before->problem) return;
  change([&](NodePods& pods) {
    pods.problem.reset();
    if (type == "DELETED") {
      pods.by_uid.erase(pod.uid);
      pods.deleted.push_back(pod.uid);
      if (pods.deleted.size() >= kMostDeleted) version_.clear();
    } else if (is_news) {
      pods.by_uid[pod.uid] = pod;
    }
  });
}

}  // namespace headroom
