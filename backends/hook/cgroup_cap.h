// Limits of device memory in the kernel's dmem controller, which end with their cgroup.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace accelslice {

// Lowers the limits of the container whose first process is `pid` to these bytes, by region. Passes
// over a region that the kernel does not list, and so does nothing under cgroup v1. Throws if the
// cgroup is not the container's own, or once all are tried if a limit was refused.
void CapCgroup(const std::string& container, int pid, const std::map<std::string, uint64_t>& caps);

}  // namespace accelslice
