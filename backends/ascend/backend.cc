#include "backends/ascend/backend.h"

#include "backends/ascend/driver.h"
#include "backends/ascend/names.h"
#include "backends/ascend/planner.h"

namespace accelslice::ascend {

Backend MakeBackend() {
  return {
      .name = kBackendName,
      .resources = {k910Resource, k310PResource},
      .make_driver = [](const HostRoot& root,
                        const Settings&) { return std::make_unique<AscendDriver>(root); },
      .planner = std::make_shared<AscendPlanner>(),
      .library = VendorLibrary{
          .search_path =
              [](const HostRoot&, const Settings&) {
                return std::vector<std::string>{"/usr/local/Ascend/driver/lib64",
                                                "/usr/local/Ascend/driver/lib64/common",
                                                "/usr/local/Ascend/driver/lib64/driver"};
              },
          .hardware_present = [](PciBus& bus) { return !NpusOn(bus).empty(); }},
  };
}

}  // namespace accelslice::ascend
