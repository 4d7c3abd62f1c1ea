// AMD GPUs and Hygon DCUs as HAMi knows them. A slice of either can have any size.

#include "absl/strings/substitute.h"
#include "backends/hip/names.h"
#include "backends/hip/planner.h"
#include "backends/hip/vdcu.h"

namespace accelslice::hip {
namespace {

HamiDevice BookGpu(const Device& device) {
  return {.kind = {.count_resource = "amd.com/gpu",
                   .memory_resource = "amd.com/gpumem",
                   .core_resource = "amd.com/gpucores",
                   .core_unit = HamiDevice::Kind::CoreUnit::kCount,
                   .register_key = "hami.io/node-amd-register",
                   .allocated_key = "hami.io/amd-devices-allocated",
                   .pending_key = "hami.io/amd-devices-to-allocate",
                   .config_heading = "amd:\n"},
          .type = "AMD " + device.model,
          .max_containers = 10,
          .cores = device.cores};
}

HamiDevice BookDcu(const Device& device) {
  return {.kind = {.count_resource = "hygon.com/dcunum",
                   .memory_resource = "hygon.com/dcumem",
                   .core_resource = "hygon.com/dcucores",
                   .core_unit = HamiDevice::Kind::CoreUnit::kPercent,
                   .register_key = "hami.io/node-dcu-register",
                   .handshake_key = "hami.io/node-handshake-dcu",
                   .registers_as_json = false,
                   .allocated_key = "hami.io/dcu-devices-allocated",
                   .pending_key = "hami.io/dcu-devices-to-allocate",
                   .config_heading = "hygon:\n"},
          .type = "DCU-" + device.model,
          .max_containers = kMaxVdcusPerCard,
          .cores = 100};
}

}  // namespace

std::optional<HamiDevice> HipPlanner::Book(const Device& device,
                                           std::span<const Device> devices) const {
  HamiDevice booking = IsDcu(device) ? BookDcu(device) : BookGpu(device);
  booking.id = device.id.str();
  booking.memory = device.memory;
  // A model's name can come from sysfs, and these would end a field of the scheduler's record.
  std::erase_if(booking.type, [](char c) { return c == ',' || c == ':' || c == ';'; });
  for (const Device& earlier : std::span(devices.data(), &device)) {
    if (IsDcu(earlier) == IsDcu(device)) ++booking.index;
  }
  HamiDevice::Kind& kind = booking.kind;
  kind.config_entry = absl::Substitute(
      "  resourceCountName: $0\n  resourceMemoryName: $1\n  resourceCoreName: $2\n",
      kind.count_resource, kind.memory_resource, kind.core_resource);
  return booking;
}

}  // namespace accelslice::hip
