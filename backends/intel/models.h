// The cards that are known by name, and how those with SR-IOV divide.
#pragma once

#include <string>
#include <vector>

namespace accelslice::intel {

struct Product {
  std::string name;
  std::vector<int> device_ids;
  std::vector<int> splits;     // Rising counts of functions.
  std::vector<int> pools_mib;  // The memory that functions can have, with ECC off and on.
  bool integrated = false;
};

// A card that is not known is named by its id, and has no splits.
Product FindProduct(int device_id);

}  // namespace accelslice::intel
