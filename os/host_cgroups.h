#pragma once

#include <sys/types.h>

/// For a process in a container that sees the host's processes. Where PID 1 is the container's own, these do nothing.
namespace headroom {

/// The kubelet tells every container so.
bool is_in_pod();

/// Under cgroup v2 a container has a namespace of its own, from which it can neither name nor move the processes
/// outside. This joins that of PID 1, for the calling thread and those that it starts. Throws if it may not.
void join_host_cgroup_namespace();

/// Moves a process to the cgroups of PID 1, as a runtime kills all that is in a container's. Throws if it may not.
void move_to_host_cgroups(pid_t pid);

}  // namespace headroom
