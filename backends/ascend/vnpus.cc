#include "backends/ascend/vnpus.h"

#include <cmath>

#include "backends/ascend/names.h"
#include "hal/await_change.h"
#include "hal/status.h"

namespace accelslice::ascend {
namespace {

constexpr uint32_t kAnyVgroup = 0xffffffff;
constexpr uint16_t kSharedAiCpus = 0xffff;
constexpr std::chrono::seconds kNodeTime{5};

constexpr int64_t kIdsPerChip = 16;

int64_t FirstId(const Chip& chip) { return 100 + kIdsPerChip * chip.physical_id; }

// The id that `slice` stands for. Slices come from the state file, and a wrong id is dangerous:
// destroying 65535 destroys every vNPU of the chip.
absl::StatusOr<uint32_t> IdOf(const Chip& chip, const Slice& slice) {
  constexpr int64_t kLastId = 1123;
  const Variant* variant = VariantOf(chip.device);
  const int64_t place = slice.attributes.Number(kPlace, -1);
  const std::string name = slice.attributes.Text(kTemplate);
  if (variant == nullptr || variant->FindTemplate(name) == nullptr || place < 0 ||
      place >= variant->places || FirstId(chip) + place > kLastId ||
      slice.partition != PartitionName(place, name)) {
    return absl::OutOfRangeError(
        absl::StrCat(chip.device.id.str(), " takes no vNPU such as ", Excerpt(slice.partition)));
  }
  return FirstId(chip) + place;
}

// The node may appear after the call that makes the vNPU has returned.
absl::Status AwaitNode(const HostRoot& root, uint32_t id) {
  const std::string node = absl::StrCat(kVnpuNode, id);
  if (AwaitChange(kNodeTime, [&] { return root.Exists(node); })) return absl::OkStatus();
  return absl::DeadlineExceededError(node + " did not appear");
}

}  // namespace

absl::StatusOr<Vnpus> ListVnpus(const Dcmi& dcmi, const Chip& chip) {
  ASSIGN_OR_RETURN(const ChipResources resources, dcmi.Resources(chip.address));
  if (resources.vnpu_count > std::size(resources.vnpu_ids)) {
    return absl::DataLossError(absl::StrCat("the driver counts ", resources.vnpu_count, " vNPUs"));
  }
  Vnpus vnpus;
  for (const uint32_t id : std::span(resources.vnpu_ids, resources.vnpu_count)) {
    ASSIGN_OR_RETURN(const VnpuInfo info, dcmi.Vnpu(chip.address, id));
    const int64_t place = id - FirstId(chip);
    vnpus[PartitionName(place, TextOf(info.template_name))]
        .Set(kTemplate, TextOf(info.template_name))
        .Set(kPlace, place)
        .Set(kVnpuId, id)
        .Set(kVgroup, info.vgroup)
        .Set(kAiCores, std::lround(std::ceil(info.computing.ai_cores)))
        .Set(kAiCpus, info.computing.ai_cpus == kSharedAiCpus ? 0 : info.computing.ai_cpus);
  }
  return vnpus;
}

std::map<std::string, Consumption> MeasureVnpus(const Dcmi& dcmi, const Chip& chip,
                                                const Vnpus& vnpus) {
  // For another chip, the library logs a refusal each time.
  if (chip.family != Family::k310P) return {};
  std::map<std::string, Consumption> by_name;
  for (const auto& [name, vnpu] : vnpus) {
    const absl::StatusOr<VnpuInfo> info = dcmi.VnpuActivity(chip.address, vnpu.Number(kVnpuId));
    if (!info.ok()) continue;
    const Computing& activity = info->computing;
    Consumption& use = by_name[name];
    // A field that the driver has not filled is all ones.
    if (activity.free_kib <= activity.total_kib && activity.total_kib <= kMaxDeviceBytes / 1024) {
      use.memory_used = Mebibytes::FromBytes((activity.total_kib - activity.free_kib) * 1024);
    }
    if (activity.utilization_percent <= 100 && chip.device.cores > 0) {
      const double share = static_cast<double>(vnpu.Number(kAiCores)) / chip.device.cores;
      use.utilization_percent = activity.utilization_percent * share;
    }
  }
  return by_name;
}

absl::Status CreateVnpu(const HostRoot& root, const Dcmi& dcmi, const Chip& chip,
                        const Slice& slice) {
  ASSIGN_OR_RETURN(const uint32_t id, IdOf(chip, slice));
  ASSIGN_OR_RETURN(const Vnpus vnpus, ListVnpus(dcmi, chip));
  for (const auto& [name, attributes] : vnpus) {
    if (name == slice.partition) return AwaitNode(root, id);
    if (attributes.Number(kVnpuId) == id) {
      return absl::AlreadyExistsError(absl::StrCat(name, " has taken vNPU id ", id));
    }
  }
  VnpuOrder order = {.id = id, .vgroup = kAnyVgroup};
  slice.attributes.Text(kTemplate).copy(order.template_name, sizeof order.template_name - 1);
  CreatedVnpu created = {};
  RETURN_IF_ERROR(dcmi.create_vnpu(chip.address, &order, &created));
  if (created.id == id) return AwaitNode(root, id);
  // Under another id, it would pass for an administrator's and stay for good.
  if (created.id >= FirstId(chip) && created.id < FirstId(chip) + kIdsPerChip) {
    RETURN_IF_ERROR(dcmi.destroy_vnpu(chip.address, created.id));
  }
  return absl::UnimplementedError(
      absl::StrCat("the driver was asked for vNPU id ", id, " and made ", created.id));
}

absl::Status DestroyVnpu(const Dcmi& dcmi, const Chip& chip, const Slice& slice) {
  ASSIGN_OR_RETURN(const uint32_t id, IdOf(chip, slice));
  ASSIGN_OR_RETURN(const Vnpus vnpus, ListVnpus(dcmi, chip));
  // A vNPU of another template under this id is not ours.
  return vnpus.contains(slice.partition) ? dcmi.destroy_vnpu(chip.address, id) : absl::OkStatus();
}

}  // namespace accelslice::ascend
