// The names that the driver and the planner share.
#pragma once

namespace accelslice::gaudi {

inline constexpr char kBackendName[] = "gaudi";
inline constexpr char kResource[] = "habana.ai/gaudi";
// Followed by a card's number.
inline constexpr char kComputeNode[] = "/dev/accel/accel";
inline constexpr char kControlNode[] = "/dev/accel/accel_controlD";
inline constexpr char kHookName[] = "habana-container-hook";
// What a slice is measured as, since it has the card to itself.
inline constexpr char kWholeCard[] = "card";

// A device's attributes. All but the first may be absent.
inline constexpr char kNumber[] = "number";      // The N of accelN, which a reboot can change.
inline constexpr char kModule[] = "module";      // Its slot on the baseboard.
inline constexpr char kHook[] = "hook";          // The path of the host's scale-out hook.
inline constexpr char kGaudinet[] = "gaudinet";  // The path of the host's gaudinet.json.

}  // namespace accelslice::gaudi
