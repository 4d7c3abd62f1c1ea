#include "backends/nvidia/card.h"

#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "backends/nvidia/names.h"
#include "hal/dmem.h"

namespace accelslice::nvidia {
namespace {

// A card that shares the host's memory, such as the GB10, gives no size.
void ReadSize(const Nvml& nvml, Card& card) {
  Device& device = card.device;
  const absl::StatusOr<MemoryInfo> memory = nvml.Get(kGetMemory, card.handle);
  if (!memory.ok()) {
    device.unsliceable = absl::StrCat("its memory size is unknown: ", memory.status().message());
  } else if (memory->reserved < memory->total && memory->total <= kMaxDeviceBytes) {
    device.memory = Mebibytes::FromBytes(memory->total - memory->reserved);
    device.nominal_gib = Mebibytes::FromBytes(memory->total).NearestGib();
  }
}

// Driver 615 and later registers it.
std::string DmemRegion(const PciAddress& card) {
  return absl::StrFormat("nvidia/%08x:%02x:%02x.%x/vidmem", card.domain, card.bus, card.device,
                         card.function);
}

}  // namespace

absl::StatusOr<Card> Card::Read(const HostRoot& root, const Nvml& nvml, uint32_t index) {
  Card card = {.device = {.backend = kBackendName, .resource = kResource}};
  Device& device = card.device;
  ASSIGN_OR_RETURN(card.handle, nvml.Get(kGetCard, index));
  ASSIGN_OR_RETURN(card.minor, nvml.Get(kGetMinor, card.handle));
  ASSIGN_OR_RETURN(device.pci_address, AddressOf(nvml.Get(kGetPciInfo, card.handle)));
  ASSIGN_OR_RETURN(const std::string uuid, nvml.GetText(kGetUuid, card.handle));
  device.id = DeviceId::FromSerial(kBackendName, uuid);
  device.attributes.Set(kUuid, uuid).Set(kDmemRegion, DmemRegion(device.pci_address));
  const std::string name = nvml.GetText(kGetName, card.handle).value_or("GPU");
  device.model = std::string(absl::StripPrefix(name, "NVIDIA "));
  device.numa_node = ReadNumaNode(root, device.pci_address);
  device.cores = static_cast<int>(nvml.Get(kGetCores, card.handle).value_or(0));
  device.device_nodes = {absl::StrCat("/dev/nvidia", card.minor), kControlNode};
  ReadSize(nvml, card);
  return card;
}

absl::Status Card::ReadMode(const Nvml& nvml) {
  uint32_t enabled = 0;
  uint32_t pending = 0;
  const absl::Status status = nvml.Call(kGetMigMode, handle, &enabled, &pending);
  if (!absl::IsUnimplemented(status)) RETURN_IF_ERROR(status);
  mig_was_off = enabled == 0;
  if (mig_was_off) {
    mig.reset();
  } else if (!mig) {
    ASSIGN_OR_RETURN(mig, Mig::Read(nvml, handle, minor));
  }
  return absl::OkStatus();
}

Readings Card::Measure(const Nvml& nvml) const {
  Readings readings;
  if (const auto memory = nvml.Get(kGetMemory, handle); memory.ok()) {
    readings.memory_used = Mebibytes::FromBytes(memory->used);
  }
  if (const auto busy = nvml.Get(kGetUtilization, handle); busy.ok()) {
    readings.utilization_percent = busy->cores;
  }
  if (const auto celsius = nvml.Get(kGetCelsius, handle, kDieSensor); celsius.ok()) {
    readings.temperature_celsius = *celsius;
  }
  if (const auto milliwatts = nvml.Get(kGetMilliwatts, handle); milliwatts.ok()) {
    readings.power_watts = *milliwatts / 1000.0;
  }
  return readings;
}

}  // namespace accelslice::nvidia
