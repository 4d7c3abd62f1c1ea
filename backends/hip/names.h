// The names that the driver and the planner share.
#pragma once

namespace accelslice::hip {

inline constexpr char kBackendName[] = "hip";
inline constexpr char kAmdResource[] = "amd.com/gpu";
inline constexpr int kAmdVendorId = 0x1002;
inline constexpr char kKfdNode[] = "/dev/kfd";

// A device's attribute: how many consecutive CUs are granted together.
inline constexpr char kCusPerStep[] = "cus_per_step";
// A slice's attribute: its CUs, such as "0-25,52-77".
inline constexpr char kCus[] = "cus";

}  // namespace accelslice::hip
