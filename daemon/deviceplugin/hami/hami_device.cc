// The tables of HAMi's protocol: the only code in the daemon that knows vendors and their
// attributes.
#include "daemon/deviceplugin/hami/hami_device.h"

#include <algorithm>
#include <bit>

#include "absl/strings/substitute.h"

namespace accelslice {
namespace {

using CoreUnit = HamiDevice::Kind::CoreUnit;

// A model's name comes from the hardware, and these would end a field of the scheduler's record.
std::string WithoutSeparators(std::string text) {
  std::erase_if(text, [](char c) { return c == ',' || c == ':' || c == ';'; });
  return text;
}

// The schedulers take the first template of a size, and count memory alone.
void AddAscendTemplates(std::span<const Shape> shapes, HamiDevice& hami) {
  hami.max_containers = shapes.front().most;
  hami.kind.config_entry += "    templates:\n";
  for (const Shape& shape : shapes) {
    const Mebibytes reported(hami.memory.count() * shape.memory.count() /
                             Mebibytes::FromGib(hami.device->nominal_gib).count());
    if (hami.shapes.empty() || hami.shapes.back().reported != reported) {
      absl::SubstituteAndAppend(&hami.kind.config_entry,
                                "    - {name: $0, memory: $1, aiCore: $2, aiCPU: $3}\n", shape.name,
                                reported.count(), shape.cores, shape.attributes.Number("ai_cpus"));
    }
    hami.shapes.push_back({shape.name, reported, shape.memory});
  }
}

// There is one kind for each chip name.
std::optional<HamiDevice> AscendChip(const Device& device, const BackendDevices& backend) {
  constexpr int kChipsPerRing = 4;
  const std::vector<Shape> shapes = backend.planner->Shapes(device);
  if (shapes.empty()) return std::nullopt;
  const Attributes& attributes = device.attributes;
  const std::string chip = attributes.Text("chip_name");
  const std::string family = attributes.Text("variant").substr(0, 4);
  const std::string word = "Ascend" + (family == "310P" || family == "910C" ? family : chip);
  const auto is_earlier = [&](const Device& other) {
    return other.attributes.Number("physical_id") < attributes.Number("physical_id");
  };
  HamiDevice hami = {
      .kind = {.count_resource = "huawei.com/" + word,
               .memory_resource = "huawei.com/" + word + "-memory",
               .register_key = "hami.io/node-register-" + word,
               .handshake_key = "hami.io/node-handshake-" + word,
               .allocated_key = "hami.io/" + word + "-devices-allocated",
               .pending_key = "hami.io/" + word + "-devices-to-allocate",
               .shapes_key = "huawei.com/" + word,
               .known_to_volcano = true,
               .config_heading = "vnpus:\n  hamiVnpuCore: false\n  configs:\n"},
      .device = &device,
      .id = attributes.Has("vdie") ? attributes.Text("vdie") : device.id.str(),
      .type = word,
      .index = static_cast<int>(std::ranges::count_if(backend.devices, is_earlier)),
      // A 30-core 910A is reported with all 32 GiB, although its templates reach only 30.
      .memory = Mebibytes::FromGib(family == "910A" ? std::bit_ceil<unsigned>(device.nominal_gib)
                                                    : device.nominal_gib),
      .cores = device.cores};
  if (family != "310P") hami.network = family == "910C" ? 0 : hami.index / kChipsPerRing;
  hami.kind.config_entry = absl::Substitute(
      "  - chipName: $0\n    commonWord: $1\n    resourceName: $2\n    resourceMemoryName: $3\n"
      "    memoryAllocatable: $4\n    memoryCapacity: $4\n    aiCore: $5\n    aiCPU: $6\n",
      chip, word, hami.kind.count_resource, hami.kind.memory_resource, hami.memory.count(),
      device.cores, attributes.Number("ai_cpus"));
  if (device.unsliceable.empty()) AddAscendTemplates(shapes, hami);
  return hami;
}

HamiDevice AmdGpu(const Device& device) {
  return {.kind = {.count_resource = "amd.com/gpu",
                   .memory_resource = "amd.com/gpumem",
                   .core_resource = "amd.com/gpucores",
                   .core_unit = CoreUnit::kCount,
                   .register_key = "hami.io/node-amd-register",
                   .allocated_key = "hami.io/amd-devices-allocated",
                   .pending_key = "hami.io/amd-devices-to-allocate",
                   .config_heading = "amd:\n"},
          .type = "AMD " + device.model,
          .max_containers = 10,
          .cores = device.cores};
}

HamiDevice HygonDcu(const Device& device) {
  return {.kind = {.count_resource = "hygon.com/dcunum",
                   .memory_resource = "hygon.com/dcumem",
                   .core_resource = "hygon.com/dcucores",
                   .core_unit = CoreUnit::kPercent,
                   .register_key = "hami.io/node-dcu-register",
                   .handshake_key = "hami.io/node-handshake-dcu",
                   .registers_as_json = false,
                   .allocated_key = "hami.io/dcu-devices-allocated",
                   .pending_key = "hami.io/dcu-devices-to-allocate",
                   .config_heading = "hygon:\n"},
          .type = "DCU-" + device.model,
          .max_containers = 4,
          .cores = 100};
}

// A slice of either maker's can have any size.
HamiDevice HipDevice(const Device& device, std::span<const Device> earlier) {
  const auto is_dcu = [](const Device& any) {
    return any.attributes.Number("vendor_id") == 0x1d94;
  };
  HamiDevice hami = is_dcu(device) ? HygonDcu(device) : AmdGpu(device);
  hami.device = &device;
  hami.id = device.id.str();
  hami.index = static_cast<int>(std::ranges::count(earlier, is_dcu(device), is_dcu));
  hami.memory = device.memory;
  hami.type = WithoutSeparators(hami.type);
  hami.kind.config_entry = absl::Substitute(
      "  resourceCountName: $0\n  resourceMemoryName: $1\n  resourceCoreName: $2\n",
      hami.kind.count_resource, hami.kind.memory_resource, hami.kind.core_resource);
  return hami;
}

// A "vXPU" is a quarter, a half or all of a P800. HAMi has these sizes built in.
std::optional<HamiDevice> KunlunXpu(const Device& device, std::span<const Device> earlier) {
  constexpr int kCardGib = 96;
  constexpr Mebibytes kQuarter = Mebibytes::FromGib(kCardGib / 4);
  constexpr Mebibytes kHalf = Mebibytes::FromGib(kCardGib / 2);
  if (device.nominal_gib != kCardGib) return std::nullopt;
  return HamiDevice{.kind = {.count_resource = "kunlunxin.com/vxpu",
                             .memory_resource = "kunlunxin.com/vxpu-memory",
                             .register_key = "hami.io/node-register-xpu",
                             .handshake_key = "hami.io/node-handshake-xpu",
                             .allocated_key = "hami.io/xpu-devices-allocated",
                             .pending_key = "hami.io/xpu-devices-to-allocate",
                             .config_heading = "kunlun:\n",
                             .config_entry = "  resourceCountName: kunlunxin.com/xpu\n"
                                             "  resourceVCountName: kunlunxin.com/vxpu\n"
                                             "  resourceVMemoryName: kunlunxin.com/vxpu-memory\n"},
                    .device = &device,
                    .id = device.id.str(),
                    .type = "XPU",
                    .index = static_cast<int>(earlier.size()),
                    .max_containers = 4,
                    .memory = Mebibytes::FromGib(kCardGib),
                    .cores = 100,
                    .shapes = {{"", kQuarter, kQuarter}, {"", kHalf, kHalf}}};
}

std::optional<HamiDevice> NvidiaGpu(const Device& device, std::span<const Device> earlier) {
  // HAMi would not know where a MIG instance fits, and cannot count a card without a size.
  if (device.attributes.Has("mig_profiles") || device.nominal_gib == 0) return std::nullopt;
  return HamiDevice{
      .kind = {.count_resource = "nvidia.com/gpu",
               .memory_resource = "nvidia.com/gpumem",
               .core_resource = "nvidia.com/gpucores",
               .core_unit = CoreUnit::kPercent,
               .register_key = "hami.io/node-nvidia-register",
               .handshake_key = "hami.io/node-handshake",
               .allocated_key = "hami.io/vgpu-devices-allocated",
               .pending_key = "hami.io/vgpu-devices-to-allocate",
               .config_heading = "nvidia:\n",
               .config_entry = "  resourceCountName: nvidia.com/gpu\n"
                               "  resourceMemoryName: nvidia.com/gpumem\n"
                               "  resourceMemoryPercentageName: nvidia.com/gpumem-percentage\n"
                               "  resourceCoreName: nvidia.com/gpucores\n"
                               "  defaultGPUNum: 1\n"},
      .device = &device,
      // Pods choose and avoid cards by these two.
      .id = device.attributes.Text("uuid"),
      .type = WithoutSeparators("NVIDIA " + device.model),
      .index = static_cast<int>(earlier.size()),
      .max_containers = 10,
      .memory = device.memory,
      .cores = 100};
}

}  // namespace

std::optional<HamiDevice> DescribeForHami(const Device& device, const BackendDevices& backend) {
  const std::span<const Device> earlier(backend.devices.data(), &device);
  if (backend.backend == "ascend") return AscendChip(device, backend);
  if (backend.backend == "hip") return HipDevice(device, earlier);
  if (backend.backend == "kunlun") return KunlunXpu(device, earlier);
  if (backend.backend == "nvidia") return NvidiaGpu(device, earlier);
  return std::nullopt;
}

}  // namespace accelslice
