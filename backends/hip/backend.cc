#include "backends/hip/backend.h"

#include "backends/hip/driver.h"
#include "backends/hip/makers.h"
#include "backends/hip/names.h"
#include "backends/hip/planner.h"

namespace accelslice::hip {
namespace {

constexpr char kPartitionKey[] = "computePartition";
constexpr char kCoresKey[] = "cores";
constexpr char kCuCountKey[] = "cuCount";
constexpr char kScratchLimitKey[] = "scratchLimit";
constexpr char kMaxSlicesKey[] = "maxSlices";
constexpr char kReserveKey[] = "sliceReserveMib";

std::unique_ptr<Driver> MakeDriver(const HostRoot& root, Settings settings) {
  Attributes slicing;
  if (settings[kCoresKey] == "shared") slicing.Set(kSharedCores, 1);
  if (settings[kCuCountKey] == "device") slicing.Set(kCountsAllCus, 1);
  if (settings[kScratchLimitKey] == "none") slicing.Set(kKeptScratchMib, 0);
  if (settings.contains(kMaxSlicesKey)) slicing.Set(kMaxSlices, settings[kMaxSlicesKey]);
  if (settings.contains(kReserveKey)) slicing.Set(kReserveMib, settings[kReserveKey]);
  return std::make_unique<HipDriver>(root, settings[kPartitionKey], std::move(slicing));
}

}  // namespace

Backend MakeBackend() {
  Backend backend{
      .name = kBackendName,
      .settings = {{kPartitionKey, {"SPX", "DPX", "TPX", "QPX", "CPX"}},
                   {kCoresKey, {"exclusive", "shared"}},
                   {kCuCountKey, {"slice", "device"}},
                   {kScratchLimitKey, {"slice", "none"}}},
      .number_settings = {{kMaxSlicesKey, {.least = 1, .most = 1024}},
                          {kReserveKey, {.least = 0, .most = 4096}}},
      .make_driver = MakeDriver,
      .planner = std::make_shared<HipPlanner>(),
  };
  for (const Maker& maker : Makers()) backend.resources.emplace_back(maker.resource);
  return backend;
}

}  // namespace accelslice::hip
