// How a backend tells an operator of something that is no fault, such as a setting of the driver.
#pragma once

namespace accelslice {

// The key of a device's attribute whose text status shows, once for all devices that have it.
inline constexpr char kNoticeAttribute[] = "notice";

}  // namespace accelslice
