// Processes that use a simulated Intel GPU.
#pragma once

#include <chrono>

#include "hal/mebibytes.h"
#include "hal/pci.h"
#include "tests/sim/hardware/tree.h"

namespace accelslice::sim {

// One opening of a render node. Each function has two compute engines and one for copies.
struct IntelClient {
  int pid = 0;
  int id = 0;
  Mebibytes memory;
  std::chrono::milliseconds compute{};  // Summed over the engines.
  std::chrono::milliseconds copy{};
  std::chrono::milliseconds uptime{};  // Of the card.
  int descriptor = 3;
};

// Adds or updates the client, in the files and the format of the function's driver.
void WriteIntelClient(Tree& tree, const PciAddress& function, const IntelClient& client);

}  // namespace accelslice::sim
