// The names that the driver and the planner share.
#pragma once

#include <string>

#include "absl/strings/str_cat.h"

namespace accelslice::intel {

inline constexpr char kBackendName[] = "intel";
inline constexpr char kI915Resource[] = "gpu.intel.com/i915";
inline constexpr char kXeResource[] = "gpu.intel.com/xe";

// A device's attributes.
inline constexpr char kTiles[] = "tiles";
inline constexpr char kSplits[] = "splits";     // Rising counts of functions, such as "1,2,4".
inline constexpr char kPoolMib[] = "pool_mib";  // The memory that its functions divide.
// Set if automatic provisioning is off on the idle card. Slices carry it on to their release.
inline constexpr char kManual[] = "manual_provisioning";

// A slice's attributes. One with neither a function nor a tile is spread over all tiles.
inline constexpr char kFunction[] = "function";    // From 0.
inline constexpr char kFunctions[] = "functions";  // How many the card is split into.
inline constexpr char kTile[] = "tile";

// The partition of a card that is split, and its attributes: each function's device nodes and PCI
// address.
inline std::string SplitName(int64_t functions) { return absl::StrCat("sriov-", functions); }
inline std::string NodesKey(int64_t function) { return absl::StrCat("nodes_", function); }
inline std::string AddressKey(int64_t function) { return absl::StrCat("address_", function); }
// A function's key in Device::consumption_by_partition.
inline std::string FunctionName(const std::string& split, int64_t function) {
  return absl::StrCat(split, "/", function);
}
// The partition of a card that has memory set aside for functions, but no functions.
inline constexpr char kUnfinishedSplit[] = "sriov-unfinished";

}  // namespace accelslice::intel
