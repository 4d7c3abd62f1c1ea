// Decides which of a pod's containers take turns on one slice. Pure.
//
// The scheduler counts an ordinary init container against the containers that follow it, so it
// must borrow a slice from one of them. The kubelet does not say which containers are sidecars, but
// it gives one id to two containers only if the first has ended before the second starts. That is
// the proof used here, so containers that run together never share.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "daemon/ledger/grant.h"

namespace accelslice {

// Puts the requests of ordinary init containers first, and sets `slice` in each request that
// asks for one. `lasting` is as PodRecord::lasting_containers.
void ShareSlices(std::vector<ContainerRequest>& containers, std::span<const std::string> lasting);

}  // namespace accelslice
