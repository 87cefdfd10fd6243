#include "core/kubernetes/events.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"

namespace headroom {
namespace {

constexpr std::size_t kLongestMessage = 900;

Json reference_to(const Pod* pod, const std::string& node) {
  // The kubelet gives a node's name as its uid too, and kubectl looks for that.
  if (pod == nullptr) return Json::object({{"apiVersion", "v1"}, {"kind", "Node"}, {"name", node}, {"uid", node}});
  return Json::object(
      {{"apiVersion", "v1"}, {"kind", "Pod"}, {"namespace", pod->name_space}, {"name", pod->name}, {"uid", pod->uid}});
}

}  // namespace

EventRecorder::EventRecorder(KubernetesApi api)
    : api_{std::move(api)}, sender_{std::bind_front(&EventRecorder::send_all, this)} {}

void EventRecorder::record(Type type, const std::string& reason, std::string message, const Pod* pod) {
  const std::lock_guard lock{mutex_};
  Reason& of_reason = reasons_[reason];
  if (!of_reason.limit.allows(clock_.elapsed())) return void(++of_reason.left_out);
  message = printable(message).substr(0, kLongestMessage);
  if (const int count = std::exchange(of_reason.left_out, 0); count > 0)
    message += fmt::format(" ({} left out before this one)", counted(count, "such event"));
  const std::string now = to_rfc3339(wall_time());
  const Json metadata =
      Json::object({{"generateName", "headroom-"}, {"namespace", pod == nullptr ? "default" : pod->name_space}});
  unsent_.push_back(Json::object({{"metadata", metadata},
                                  {"involvedObject", reference_to(pod, api_.node())},
                                  {"type", type == Type::warning ? "Warning" : "Normal"},
                                  {"reason", reason},
                                  {"message", message},
                                  {"source", Json::object({{"component", "headroom"}, {"host", api_.node()}})},
                                  {"firstTimestamp", now},
                                  {"lastTimestamp", now},
                                  {"count", 1}}));
  sender_.wake();
}

void EventRecorder::send_all(const std::stop_token& stop) {
  for (std::unique_lock lock{mutex_}; !unsent_.empty() && !stop.stop_requested(); lock.lock()) {
    const Json event = std::move(unsent_.front());
    unsent_.pop_front();
    lock.unlock();
    try {
      api_.post(fmt::format("/api/v1/namespaces/{}/events", url_encode(event["metadata"]["namespace"].string())), event,
                stop);
      complained_ = false;
    } catch (const Error& error) {
      if (!stop.stop_requested() && !std::exchange(complained_, true))
        log::warning("events are not recorded: {}", error.describe());
    }
  }
}

}  // namespace headroom
