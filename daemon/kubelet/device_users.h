// Which pods are on a device, through either API or an earlier plugin. Pure.
#pragma once

#include <vector>

#include "daemon/kube/api.h"
#include "daemon/ledger/snapshot.h"

namespace accelslice {

// Each pod once. A pod whose name neither the ledger nor `pods` knows is left out.
std::vector<ObjectReference> PodsOn(const DeviceId& id, const Snapshot& snapshot,
                                    const PodsByUid& pods);
// The same for one grant.
std::vector<ObjectReference> PodsOf(const Grant& grant, const PodsByUid& pods);

}  // namespace accelslice
