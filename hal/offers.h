// What a device can be cut into, stated so that a scheduler can choose without asking the Planner.
// Plain values.
#pragma once

#include <climits>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "hal/mebibytes.h"

namespace accelslice {

// Amounts of what a device's offers compete for, by names of lower-case letters, digits and '-'.
using Counters = std::map<std::string, int64_t>;

// One slice of a fixed size, or a room that slices of any size divide.
struct Offer {
  struct FreeForm {
    int most_slices = INT_MAX;
    // A smaller share would be rounded up, and take more than it says.
    int least_core_percent = 1;
    // Whether every slice needs cores of its own. If not, one that asks for none books none.
    bool exclusive_cores = false;
  };

  // Unique on the device, and the same at every call. Empty for the offer of all the device.
  std::string name;
  std::string shape;  // For Request::shape.
  Mebibytes memory;   // Nominal.
  int core_percent = 0;
  std::optional<FreeForm> free_form;
  // Once, for as long as it has a slice. The offer of all the device takes every counter unasked.
  Counters takes;
};

// Any offers that the counters cover together can be planned, in any order and after any history.
struct Offers {
  // Of one size, that which should be taken first comes first. If there is any, all of the device
  // is on offer too, and need only be listed if it is free-form.
  std::vector<Offer> list;
  Counters counters;  // At most 32.
};

// One way to split a device into equal functions.
struct EqualSplit {
  std::string shape;
  int functions = 0;
  int core_percent = 0;  // Of each.
};

// The functions of `splits`, of which the finest comes first. A device has one split at a time.
Offers OfferFunctions(std::span<const EqualSplit> splits, Mebibytes nominal_memory);

}  // namespace accelslice
