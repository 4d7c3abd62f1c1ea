// Chooses whole devices for one job. Pure.
#pragma once

#include <span>
#include <vector>

#include "hal/device.h"
#include "hal/planner.h"

namespace accelslice {

// Returns `size` of `available`, `required` among them: the group whose links cost least, and of
// equals, the one that leaves the other devices best linked to each other. `required` is part of
// `available`, and `size` lies between their sizes.
std::vector<const Device*> BestGroup(const Planner& planner,
                                     std::span<const Device* const> available,
                                     std::span<const Device* const> required, size_t size);

}  // namespace accelslice
