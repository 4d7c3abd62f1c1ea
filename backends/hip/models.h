// Product names by PCI device id.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace accelslice::hip {

std::optional<std::string> AmdModelName(uint64_t device_id);

}  // namespace accelslice::hip
