#include "backends/hip/backend.h"

#include "backends/hip/driver.h"
#include "backends/hip/makers.h"
#include "backends/hip/names.h"
#include "backends/hip/planner.h"

namespace accelslice::hip {
namespace {

constexpr char kComputePartition[] = "computePartition";

std::unique_ptr<Driver> MakeDriver(const HostRoot& root, const Settings& settings) {
  const auto mode = settings.find(kComputePartition);
  return std::make_unique<HipDriver>(root, mode == settings.end() ? "" : mode->second);
}

}  // namespace

Backend MakeBackend() {
  Backend backend{
      .name = kBackendName,
      .settings = {{kComputePartition, {"SPX", "DPX", "TPX", "QPX", "CPX"}}},
      .make_driver = MakeDriver,
      .planner = std::make_shared<HipPlanner>(),
  };
  for (const Maker& maker : Makers()) backend.resources.emplace_back(maker.resource);
  return backend;
}

}  // namespace accelslice::hip
