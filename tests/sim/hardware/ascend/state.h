// The files in which the simulated Ascend driver keeps its state. A test may write them too.
#pragma once

#include <string>

namespace accelslice::sim::ascend {

// Holds, for the whole host:
//   crash-after-create  while it exists, the process ends just after it has made a vNPU
//   vnpu-mode           1 for virtual machines
//   recover-mode        1 to restore vNPUs at boot
//   work-mode           1 for SMP
//   refuse-<function>   the code that the function, such as dcmi_create_vdevice, returns
inline constexpr char kState[] = "/.sim/ascend";

// Holds, for one card:
//   chip    "name board_id cores cpus MiB logic_id physical_id bus serial"; absent once removed
//   health  "level fault_code"
//   event   "severity fault_code" of a one-off event, delivered during the next list of cards
//   vnpus   a line of "id template vgroup" for each
inline std::string CardState(int card_id) { return kState + ("/card" + std::to_string(card_id)); }

inline constexpr int kMostCards = 32;
inline constexpr char kLibrary[] = "/usr/local/Ascend/driver/lib64/driver/libdcmi.so";

}  // namespace accelslice::sim::ascend
