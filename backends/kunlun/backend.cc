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
      .settings = {{kMountsSetting, {kHostMounts, kNoMounts}}},
      .make_driver =
          [](const HostRoot& root, const Settings& settings) {
            return std::make_unique<KunlunDriver>(root, settings);
          },
      .planner = std::make_shared<KunlunPlanner>(),
      .library = VendorLibrary{
          .search_path = [](const HostRoot&,
                            const Settings& settings) { return Xpuml::OwnDirectories(settings); },
          .hardware_present = [](PciBus& bus) { return !XpuFunctions(bus).empty(); },
      },
  };
}

}  // namespace accelslice::kunlun
