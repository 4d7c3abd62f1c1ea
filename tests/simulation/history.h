// One seed's life of a node: pods, operators and faults act on a Machine at random, one at a time.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "tests/simulation/machine.h"

namespace accelslice::sim {

// Throws at the first breach of an invariant.
void RunHistory(uint32_t seed, std::span<const std::unique_ptr<Vendor>> vendors, Tally& tally);

}  // namespace accelslice::sim
