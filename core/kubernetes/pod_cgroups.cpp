#include "core/kubernetes/pod_cgroups.h"

#include <algorithm>

#include "base/text.h"
#include "os/freezer.h"
#include "os/processes.h"

namespace headroom {
namespace {

/// From "podUID", or from systemd's "kubepods-burstable-podUID.slice", where the uid has underscores. Else empty.
std::string uid_in(std::string_view name) {
  constexpr std::size_t kShortestUid = 32;
  name = name.substr(0, name.find(".slice"));
  const std::size_t start = name.starts_with("pod") ? 0 : name.rfind("-pod");
  if (start == std::string_view::npos) return {};
  std::string uid{name.substr(name.find("pod", start) + 3)};
  std::ranges::replace(uid, '_', '-');
  return uid.size() >= kShortestUid && uid.find_first_not_of("0123456789abcdef-") == std::string::npos ? uid : "";
}

/// From "ID" or "cri-containerd-ID.scope". Else empty.
std::string_view container_in(std::string_view name) {
  constexpr std::size_t kLengthOfId = 64;
  if (name.ends_with(".scope")) name.remove_suffix(6);
  name = name.substr(name.find_last_of(":-") + 1);
  return name.size() == kLengthOfId ? name : "";
}

}  // namespace

bool is_cgroup_of_a_pod(std::string_view cgroup) {
  // A kubelet that makes no cgroups leaves that to containerd, which names them after its namespace.
  return cgroup.find("kubepods") != std::string_view::npos || cgroup.find("/k8s.io/") != std::string_view::npos;
}

const Pod* pod_of_cgroup(std::string_view cgroup, const NodePods& pods) {
  if (!is_cgroup_of_a_pod(cgroup)) return nullptr;
  const std::size_t top = std::min(cgroup.find("kubepods"), cgroup.find("/k8s.io/"));
  for (const std::string_view name : split(cgroup.substr(top), '/')) {
    if (const std::string uid = uid_in(name); !uid.empty()) {
      const auto found = pods.by_uid.find(uid);
      return found == pods.by_uid.end() ? nullptr : &found->second;
    }
    const std::string_view id = container_in(name);
    if (id.empty()) continue;
    for (const auto& [uid, pod] : pods.by_uid) {
      if (std::ranges::count(pod.containers, id, &Pod::Container::id) > 0) return &pod;
    }
    break;
  }
  return nullptr;
}

std::optional<ProcessId> first_process_of(const std::string& uid, const NodePods& pods) {
  const Freezer freezer;
  std::vector<RunningProcess> processes = running_processes();
  std::ranges::sort(processes, {}, &RunningProcess::start);
  for (const RunningProcess& process : processes) {
    const Pod* const pod = pod_of_cgroup(freezer.cgroup_of(process.pid), pods);
    if (pod == nullptr || pod->uid != uid) continue;
    if (const std::optional<ProcessFacts> facts = read_process(process.pid)) return facts->id;
  }
  return std::nullopt;
}

}  // namespace headroom
