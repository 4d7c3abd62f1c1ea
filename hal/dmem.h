// For a driver that counts a device's memory through the kernel's dmem cgroup controller.
#pragma once

namespace accelslice {

// A Device's attribute: its name in a cgroup's dmem.max, in either letter case. Where the kernel
// lists it, a slice that the limiter caps is also capped there.
inline constexpr char kDmemRegion[] = "dmem_region";

}  // namespace accelslice
