// The files in which the simulated nvidia driver keeps its state. A test may write them too.
#pragma once

#include <string>

namespace accelslice::sim::nvidia {

// That of the loaded module. The library refuses to start unless its file name ends in it.
inline constexpr char kVersionFile[] = "/.sim/nvidia/version";
inline constexpr char kCards[] = "/.sim/nvidia/cards";

// The card at an address has these:
//   card         "minor MiB reserved_MiB cores uuid name"; absent once removed. 0 MiB is no size
//   code         what every call on it returns, unless that is 0
//   recovery     the recovery action; empty under a driver that is too old to give one
//   xids         every Xid that it has reported
//   rows-failed  1 once a row could not be remapped
//   persistent   1 in persistence mode
//   links        for each NVLink, "switch", "down" or the peer's address
//   mig          1 in MIG mode
//   instances    a line of "profile start compute_slices" for each GPU instance
//   mig-code     what the question for the MIG mode returns, if that is there and not 0
//   processes    a line of "pid MiB percent start" for each; the last is its instance's, or 0
//   busy         exists while a process uses its instances
inline std::string CardFile(const std::string& card, const std::string& name) {
  return kCards + ("/" + card + "/" + name);
}

// Exists while any session with the library lasts, if a test has made the directory.
inline constexpr char kSessionFile[] = "/.sim/nvidia/watched/session";

}  // namespace accelslice::sim::nvidia
