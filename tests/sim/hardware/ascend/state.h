// The files in which the simulated Ascend driver keeps its state. A test may write them too.
#pragma once

#include <string>

namespace accelslice::sim::ascend {

// Holds, for the whole host:
//   crash-after-create  while it exists, the process ends just after it has made a vNPU
//   vnpu-mode           1 for virtual machines
//   recover-mode        1 to restore vNPUs at boot
//   die-policy          1 if a 910C's dies are independent
//   version             the driver's
//   work-mode           1 for SMP
//   refuse-<function>   the code that the function, such as dcmi_create_vdevice, returns
inline constexpr char kState[] = "/.sim/ascend";

// Holds, for one chip. The number is its card's id, unless the card has several chips.
//   chip       "name board_id cores cpus MiB logic_id physical_id bus serial"; absent once removed
//   starting   while it exists, the chip is on the bus but does not answer
//   health     "level fault_code"
//   event      "severity fault_code" of a one-off event, delivered when its health is next read
//   vnpus      a line of "id template vgroup" for each
//   vnpu<id>   "percent KiB" that the vNPU uses, which only a 310P tells
//   processes  a line of "pid bytes" for each
inline std::string CardState(int card_id) { return kState + ("/card" + std::to_string(card_id)); }

inline constexpr int kMostCards = 32;
inline constexpr char kLibrary[] = "/usr/local/Ascend/driver/lib64/driver/libdcmi.so";

}  // namespace accelslice::sim::ascend
