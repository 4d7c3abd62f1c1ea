#include "backends/hip/backend.h"

#include "backends/hip/driver.h"
#include "backends/hip/names.h"
#include "backends/hip/planner.h"

namespace accelslice::hip {

Backend MakeBackend() {
  return {
      .name = kBackendName,
      .resources = {kAmdResource},
      .make_driver = [](const HostRoot& root,
                        const Settings&) { return std::make_unique<HipDriver>(root); },
      .planner = std::make_shared<HipPlanner>(),
  };
}

}  // namespace accelslice::hip
