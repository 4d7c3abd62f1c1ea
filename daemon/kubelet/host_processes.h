// Which pod and container a process on the host belongs to, from the host's /proc. Knows cgroup v1
// and v2 and the names of both cgroup drivers, as seen from any cgroup namespace.
#pragma once

#include <optional>
#include <string>

#include "hal/host_root.h"

namespace accelslice {

// The pod's UID, from the process's cgroup, which a workload cannot leave. Empty for a process that
// has ended or is in no pod.
std::optional<std::string> PodOfProcess(const HostRoot& root, int pid);

// The container's name, from the termination log that the kubelet mounts into each container. A
// process can hide or imitate that mount, but only to pass for another container of its own pod.
std::optional<std::string> ContainerOfProcess(const HostRoot& root, int pid,
                                              const std::string& pod_uid);

}  // namespace accelslice
