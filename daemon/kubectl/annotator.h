// Cordons, uncordons and dismisses a node's devices through its annotations, and waits for the
// daemon to follow. A daemon that cannot be reached is no failure, since the annotation counts all
// the same. `name` is an id or a PCI address.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "daemon/kubectl/node_access.h"

namespace accelslice {

// An empty reason keeps that of an earlier cordon.
absl::Status CordonDevice(const NodeAccess& node, const std::string& name,
                          const std::string& reason);
// Lifts the device's cordon under any of its names. Fails if it stays cordoned.
absl::Status UncordonDevice(const NodeAccess& node, const std::string& name);
// Also removes the missing device's cordon, but not that of a slot which has another card.
absl::Status DismissDevice(const NodeAccess& node, const std::string& name);

}  // namespace accelslice
