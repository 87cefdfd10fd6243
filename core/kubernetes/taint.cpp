#include "core/kubernetes/taint.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

constexpr int kMostTries = 5;
/// Someone else may take the taint off or put it back, as by replacing the node's object.
constexpr Duration kLookWhileTainted = 1min;
constexpr Duration kLookOtherwise = 10min;
constexpr Duration kLongestRetryPause = 30s;

bool is_ours(const Json& taint) { return taint["key"].string() == kNoRoomTaint; }

}  // namespace

bool has_taint(const Json& node) { return std::ranges::any_of(node["spec"]["taints"].elements(), is_ours); }

bool set_taint(const KubernetesApi& api, const std::string& node, bool tainted, const std::stop_token& stop) {
  const std::string path = "/api/v1/nodes/" + url_encode(node);
  for (int tries = 1;; ++tries) {
    const Json object = api.get(path, stop);
    const std::string version = object["metadata"]["resourceVersion"].string();
    if (version.empty()) throw Error{ErrorKind::corrupt, "the API server's answer is no node"};
    if (has_taint(object) == tainted) return false;
    std::vector<Json> taints = object["spec"]["taints"].elements();
    std::erase_if(taints, is_ours);
    if (tainted) taints.push_back(Json::object({{"key", kNoRoomTaint}, {"effect", "NoSchedule"}}));
    try {
      // A patch replaces the whole list. With the version, the server refuses it if the node has changed since.
      api.patch(path,
                Json::object({{"metadata", Json::object({{"resourceVersion", version}})},
                              {"spec", Json::object({{"taints", Json::array(taints)}})}}),
                stop);
      return true;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::busy || tries == kMostTries || !sleep_for(50ms * tries, stop)) throw;
    }
  }
}

TaintKeeper::TaintKeeper(KubernetesApi api, std::function<void(const Shortage&)> changed)
    : api_{std::move(api)}, changed_{std::move(changed)}, thread_{std::bind_front(&TaintKeeper::run, this)} {}

void TaintKeeper::want(const Shortage& shortage) {
  const std::lock_guard lock{mutex_};
  shortage_ = shortage;
  if (std::exchange(wanted_, shortage.has_value()) != shortage.has_value()) woken_.notify_one();
}

void TaintKeeper::run(const std::stop_token& stop) {
  std::optional<bool> tried;
  Duration retry_pause{};
  for (Duration pause = kLookOtherwise; !stop.stop_requested();) {
    std::unique_lock lock{mutex_};
    woken_.wait_for(lock, stop, pause, [&] { return wanted_ != tried; });
    if (!wanted_ || stop.stop_requested()) continue;
    tried = wanted_;
    const Shortage shortage = shortage_;
    lock.unlock();
    try {
      if (set_taint(api_, api_.node(), shortage.has_value(), stop)) changed_(shortage);
      retry_pause = {};
      pause = shortage ? kLookWhileTainted : kLookOtherwise;
    } catch (const std::exception& error) {
      if (retry_pause == Duration{} && !stop.stop_requested())
        log::warning("the node's taint is not up to date: {}", Error::of(error).describe());
      pause = retry_pause = std::clamp<Duration>(retry_pause * 2, 1s, kLongestRetryPause);
    }
  }
}

void TaintKeeper::leave(Duration limit) {
  thread_ = {};
  std::stop_source time_is_up;
  const std::jthread timer{[&](const std::stop_token& done) {
    if (sleep_for(limit, done)) time_is_up.request_stop();
  }};
  try {
    if (set_taint(api_, api_.node(), false, time_is_up.get_token())) log::info("took the taint off the node");
  } catch (const Error& error) {
    log::warning("the node may keep the taint {}: {}", kNoRoomTaint, error.describe());
  }
}

}  // namespace headroom
