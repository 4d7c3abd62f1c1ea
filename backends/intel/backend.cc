#include "backends/intel/backend.h"

#include "backends/intel/driver.h"
#include "backends/intel/names.h"
#include "backends/intel/planner.h"

namespace accelslice::intel {

Backend MakeBackend() {
  return {
      .name = kBackendName,
      .resources = {kI915Resource, kXeResource},
      .make_driver =
          [](const HostRoot& root, const Settings&) {
            return std::make_unique<IntelDriver>(root, OpenDrmNode);
          },
      .planner = std::make_shared<IntelPlanner>(),
  };
}

}  // namespace accelslice::intel
