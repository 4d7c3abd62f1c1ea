#include "backends/gaudi/backend.h"

#include "backends/gaudi/driver.h"
#include "backends/gaudi/host.h"
#include "backends/gaudi/names.h"
#include "backends/gaudi/planner.h"

namespace accelslice::gaudi {

Backend MakeBackend() {
  return {
      .name = kBackendName,
      .resources = {kResource},
      .make_driver =
          [](const HostRoot& root, const Settings& settings) {
            return std::make_unique<GaudiDriver>(root, settings);
          },
      .planner = std::make_shared<GaudiPlanner>(),
      .library = VendorLibrary{
          .search_path =
              [](const HostRoot&, const Settings& settings) {
                return std::vector{Hlml::Directory(settings)};
              },
          .hardware_present = [](PciBus& bus) { return !GaudiFunctions(bus).empty(); }},
  };
}

}  // namespace accelslice::gaudi
