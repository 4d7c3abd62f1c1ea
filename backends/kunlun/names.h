// The names that the driver and the planner share.
#pragma once

#include <string>

#include "absl/strings/str_cat.h"

namespace accelslice::kunlun {

inline constexpr char kBackendName[] = "kunlun";
inline constexpr char kResource[] = "kunlunxin.com/xpu";
inline constexpr char kControlNode[] = "/dev/xpuctrl";

// A setting: whether containers get the host's runtime and tools.
inline constexpr char kMountsSetting[] = "mounts";
inline constexpr char kHostMounts[] = "host";
inline constexpr char kNoMounts[] = "none";

// A device's attributes: its Chip's name, and the host paths to mount, separated by ':'.
inline constexpr char kChip[] = "chip";
inline constexpr char kMounts[] = "mounts";
// A partition's and a slice's attribute: how many functions the card is split into.
inline constexpr char kFunctions[] = "functions";
// A slice's attribute: which of them is its own, from 0.
inline constexpr char kFunction[] = "function";

inline std::string PartitionName(int64_t functions) { return absl::StrCat("sriov-", functions); }
// A partition's attribute: that function's device node. Absent until the driver has probed it.
inline std::string NodeKey(int64_t function) { return absl::StrCat("node", function); }
// The name under which one of a card's `functions` is measured. An unsplit card is number 0 of 0.
inline std::string MeasuredName(int64_t functions, int64_t function) {
  return functions == 0 ? "card" : absl::StrCat(PartitionName(functions), "/", function);
}

}  // namespace accelslice::kunlun
