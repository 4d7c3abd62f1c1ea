#include "backends/nvidia/backend.h"

#include "backends/nvidia/driver.h"
#include "backends/nvidia/names.h"
#include "backends/nvidia/planner.h"

namespace accelslice::nvidia {

Backend MakeBackend() {
  return {
      .name = kBackendName,
      .resources = {kResource},
      .make_driver =
          [](const HostRoot& root, const Settings& settings) {
            return std::make_unique<NvidiaDriver>(root, settings);
          },
      .planner = std::make_shared<NvidiaPlanner>(),
      .library =
          VendorLibrary{.hardware_present = [](PciBus& bus) { return !GpusOn(bus).empty(); }},
      .enabled_by_default = false,
  };
}

}  // namespace accelslice::nvidia
