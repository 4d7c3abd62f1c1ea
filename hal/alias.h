// For taking over from a vendor's own plugin while its pods run.
#pragma once

namespace accelslice {

// A Device's attribute: the id that the vendor's plugin gave it. Needed only where that plugin
// handed out no device node, and its id is neither a PCI address nor the serial.
inline constexpr char kAlias[] = "alias";

// A Device's attribute, set by the daemon: its resource before the configuration renamed it.
inline constexpr char kVendorResource[] = "vendor_resource";

}  // namespace accelslice
