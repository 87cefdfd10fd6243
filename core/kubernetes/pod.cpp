#include "core/kubernetes/pod.h"

#include <algorithm>
#include <array>

namespace headroom {
namespace {

/// Where each sort of container has its spec and its status.
constexpr std::array<std::pair<const char*, const char*>, 3> kContainerLists{{
    {"initContainers", "initContainerStatuses"},
    {"containers", "containerStatuses"},
    {"ephemeralContainers", "ephemeralContainerStatuses"},
}};

std::string value_in(const std::map<std::string, std::string>& texts, const std::string& key) {
  const auto found = texts.find(key);
  return found == texts.end() ? "" : found->second;
}

void add_probe(const Json& probe, Pod& pod) {
  const auto setting = [&](const char* key, std::int64_t usual) {
    constexpr std::int64_t kMost = 86400;
    return probe[key].integer() > 0 ? std::min(probe[key].integer(), kMost) : usual;
  };
  const Duration period = std::chrono::seconds{setting("periodSeconds", 10)};
  const Duration timeout = std::chrono::seconds{setting("timeoutSeconds", 1)};
  // At worst the first probe begins with the standstill, and the last one that may fail times out.
  const Duration allowed = period * (setting("failureThreshold", 3) - 1) + timeout;
  pod.liveness = std::min(pod.liveness.value_or(allowed), allowed);
  pod.probe_round = std::max(pod.probe_round, period + timeout);
}

void add_container(const Json& spec, const Json& status, Pod& pod) {
  pod.images.insert(spec["image"].string());
  const std::string id = status["containerID"].string();
  const Json end = status["state"]["terminated"];
  pod.containers.push_back({spec["name"].string(), id.substr(id.rfind('/') + 1), !status["state"]["running"].is_null(),
                            end.is_null() ? std::nullopt : std::optional{static_cast<int>(end["exitCode"].integer())}});
  // A startup probe fails until the container has started, and how many of its failures are left is not known.
  if (pod.containers.back().running && !status["started"].boolean() && !spec["startupProbe"].is_null())
    pod.liveness = Duration{};
  for (const Json& probe : {spec["livenessProbe"], status["started"].boolean() ? Json{} : spec["startupProbe"]}) {
    if (!probe.is_null()) add_probe(probe, pod);
  }
}

Pod::Phase phase_of(const std::string& text) {
  if (text == "Succeeded") return Pod::Phase::succeeded;
  if (text == "Failed") return Pod::Phase::failed;
  return text == "Running" ? Pod::Phase::running : Pod::Phase::pending;
}

}  // namespace

std::string Pod::label(const std::string& key) const { return value_in(labels, key); }

std::string Pod::annotation(const std::string& key) const { return value_in(annotations, key); }

std::map<std::string, std::string> short_texts_in(const Json& object) {
  std::map<std::string, std::string> texts;
  for (const auto& [key, value] : object.members()) {
    if (std::string text = value.string(); text.size() <= kib(1).count) texts.emplace(key, std::move(text));
  }
  return texts;
}

Pod pod_from(const Json& object) {
  const Json metadata = object["metadata"];
  const Json spec = object["spec"];
  const Json status = object["status"];
  Pod pod{.uid = metadata["uid"].string(),
          .name_space = metadata["namespace"].string(),
          .name = metadata["name"].string(),
          .labels = short_texts_in(metadata["labels"]),
          .annotations = short_texts_in(metadata["annotations"]),
          .created = parse_rfc3339(metadata["creationTimestamp"].string()).value_or(TimePoint{}),
          .phase = phase_of(status["phase"].string()),
          .evicted = status["reason"].string() == "Evicted",
          .deleting = !metadata["deletionTimestamp"].is_null(),
          .host_network = spec["hostNetwork"].boolean()};
  // A static pod's uid is a hash. Any other has dashes, so no annotation can make a pod pass for one of those.
  const std::string mirrored = pod.annotation("kubernetes.io/config.mirror");
  if (!mirrored.empty() && mirrored.find_first_not_of("0123456789abcdef") == std::string::npos) pod.uid = mirrored;

  for (const auto& [specs, statuses] : kContainerLists) {
    std::map<std::string, Json> by_name;
    for (const Json& each : status[statuses].elements()) by_name[each["name"].string()] = each;
    for (const Json& each : spec[specs].elements()) add_container(each, by_name[each["name"].string()], pod);
  }
  for (const Json& volume : spec["volumes"].elements()) pod.images.insert(volume["image"]["reference"].string());
  pod.images.erase("");
  for (const Json& address : status["podIPs"].elements()) pod.addresses.push_back(address["ip"].string());
  return pod;
}

}  // namespace headroom
