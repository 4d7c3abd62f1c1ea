#include "backends/ascend/backend.h"

#include "backends/ascend/driver.h"
#include "backends/ascend/installation.h"
#include "backends/ascend/names.h"
#include "backends/ascend/planner.h"

namespace accelslice::ascend {
namespace {

constexpr char kModulesKey[] = "modules";

std::unique_ptr<Driver> MakeDriver(const HostRoot& root, Settings settings) {
  return std::make_unique<AscendDriver>(
      root, AscendDriver::Options{.library_path = settings[kLibraryPathSetting],
                                  .whole_modules = settings[kModulesKey] == "required"});
}

std::vector<std::string> SearchPath(const HostRoot& root, Settings settings) {
  return Installation(root, settings[kLibraryPathSetting]).SearchPath();
}

}  // namespace

Backend MakeBackend() {
  return {
      .name = kBackendName,
      .resources = {k910Resource, k310PResource, k310Resource, k950Resource},
      .settings = {{kModulesKey, {"preferred", "required"}}},
      .make_driver = MakeDriver,
      .planner = std::make_shared<AscendPlanner>(),
      .library =
          VendorLibrary{.search_path = SearchPath,
                        .hardware_present = [](PciBus& bus) { return !NpusOn(bus).empty(); }},
  };
}

}  // namespace accelslice::ascend
