#include "backends/kunlun/backend.h"

#include "backends/kunlun/driver.h"
#include "backends/kunlun/models.h"
#include "backends/kunlun/names.h"
#include "backends/kunlun/planner.h"

namespace accelslice::kunlun {

Backend MakeBackend() {
  return {
      .name = kBackendName,
      .resources = {kResource},
      .make_driver = [](const HostRoot& root,
                        const Settings&) { return std::make_unique<KunlunDriver>(root); },
      .planner = std::make_shared<KunlunPlanner>(),
      .library = VendorLibrary{
          .search_path =
              [](const HostRoot&, const Settings&) {
                return std::vector<std::string>{"/usr/local/xpu/lib64", "/usr/local/xpu/lib",
                                                "/usr/local/xpu/so"};
              },
          .hardware_present = [](PciBus& bus) { return !XpuFunctions(bus).empty(); },
      },
  };
}

}  // namespace accelslice::kunlun
