// The ledger's snapshot as operators see it.
#pragma once

#include "daemon/cdi/spec_directory.h"
#include "daemon/kubelet/usage_meter.h"
#include "daemon/ledger/snapshot.h"
#include "proto/status.pb.h"

namespace accelslice {

// The devices with their grants, and the backends' problems. A device that is held but has not
// been found is listed too, so that no grant goes unseen. With `specs`, it reads the limiters'
// counters. `pods` tells who uses each claim.
api::Status Report(const Snapshot& snapshot, const SpecDirectory* specs = nullptr,
                   const SliceUsages& usages = {}, const PodsByUid& pods = {});

}  // namespace accelslice
