// The names that the driver and the planner share.
#pragma once

#include "hal/device.h"

namespace accelslice::hip {

inline constexpr char kBackendName[] = "hip";
inline constexpr int kAmdVendorId = 0x1002;
inline constexpr int kHygonVendorId = 0x1d94;
inline constexpr char kKfdNode[] = "/dev/kfd";
inline constexpr char kKfdProcesses[] = "/sys/class/kfd/kfd/proc";
inline constexpr char kCurrentPartition[] = "current_compute_partition";

// Hygon's driver libraries and its toolkit. A DCU has an attribute of each name that the host has.
inline constexpr char kHyhal[] = "/opt/hyhal";
inline constexpr char kDtk[] = "/opt/dtk";

// A device's attribute: how many consecutive CUs are granted together.
inline constexpr char kCusPerStep[] = "cus_per_step";
// A device's attribute: its maker, which its resource does not tell once that has been renamed.
inline constexpr char kVendorId[] = "vendor_id";
// A device's attribute: what KFD calls it in the files of a process.
inline constexpr char kGpuId[] = "gpu_id";
// A device's attribute: the number of its KFD node. ROCm counts a container's GPUs in that order.
inline constexpr char kKfdNumber[] = "kfd_node";
// A compute partition's attribute: what ROCm reports as the function of its PCI address.
inline constexpr char kLocationFunction[] = "location_function";
// A device's attribute: how many slices it may hold, if the configuration says.
inline constexpr char kMaxSlices[] = "max_slices";
// An attribute of a device under `cores: shared`, and of the slices that it granted as such. Those
// have no claim to CUs of their own, and may lack kCus.
inline constexpr char kSharedCores[] = "shared_cores";
// A slice's attribute: the memory that it holds beyond its cap. A device has the configured amount.
inline constexpr char kReserveMib[] = "reserve_mib";
// A slice's attribute: the most scratch memory that a queue keeps between kernels. A device has
// ROCm's default, if that grows with the chip and the configuration lets slices lower it.
inline constexpr char kKeptScratchMib[] = "kept_scratch_mib";
// An attribute of a device under `cuCount: device`, and of the slices that it granted as such.
inline constexpr char kCountsAllCus[] = "counts_all_cus";
// A slice's or partition's attribute: its CUs, such as "0-25,52-77".
inline constexpr char kCus[] = "cus";
// A vDCU's attributes. Only a partition has the second.
inline constexpr char kPipe[] = "pipe";
inline constexpr char kMemoryMib[] = "memory_mib";

inline bool IsDcu(const Device& device) {
  return device.attributes.Number(kVendorId) == kHygonVendorId;
}

}  // namespace accelslice::hip
