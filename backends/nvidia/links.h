// How the cards of a host reach each other.
#pragma once

#include <span>

#include "backends/nvidia/card.h"

namespace accelslice::nvidia {

// Sets each card's fabric peers, at a cost that falls with the number of NVLinks and is at most
// kMostLinks, and its distances over PCIe.
void ReadLinks(const Nvml& nvml, std::span<Card> cards);

}  // namespace accelslice::nvidia
