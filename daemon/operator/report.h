// The ledger's snapshot as operators see it. Pure.
#pragma once

#include "daemon/ledger/snapshot.h"
#include "proto/status.pb.h"

namespace accelslice {

// The devices with their grants, and the backends' problems. A device that is held but has not
// been found is listed too, so that no grant goes unseen.
api::Status Report(const Snapshot& snapshot);

}  // namespace accelslice
