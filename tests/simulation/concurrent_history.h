// One seed's life of a node on which several threads call the ledger at once, as the kubelet's
// calls, the garbage collector, the reconcilers, the scans and operators do. The seed chooses the
// hardware, but the order of the calls is the scheduler's.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "tests/simulation/machine.h"

namespace accelslice::sim {

// Throws at a breach of an invariant.
void RunConcurrentHistory(uint32_t seed, std::span<const std::unique_ptr<Vendor>> vendors,
                          Tally& tally);

}  // namespace accelslice::sim
