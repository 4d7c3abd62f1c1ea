// Ascend chips as Volcano and HAMi know them: one kind for each chip name, sliced by template.

#include <algorithm>
#include <bit>

#include "absl/strings/substitute.h"
#include "backends/ascend/models.h"
#include "backends/ascend/names.h"
#include "backends/ascend/planner.h"

namespace accelslice::ascend {
namespace {

constexpr int kChipsPerRing = 4;

// The schedulers take the first template of a size, and count memory alone. So of each size, the
// one with the fewest AI CPUs comes first, which is the most likely to fit.
std::vector<Template> BookableTemplates(const Variant& variant) {
  std::vector<Template> templates(variant.templates.begin(), variant.templates.end());
  std::erase_if(templates, [](const Template& shape) { return shape.media != Media::kShare; });
  std::ranges::sort(templates, {},
                    [](const Template& shape) { return std::pair(shape.ai_cores, shape.ai_cpus); });
  return templates;
}

void AddTemplates(const Variant& variant, HamiDevice& booking) {
  const std::vector<Template> templates = BookableTemplates(variant);
  booking.max_containers = std::min({variant.places, variant.ai_cores / templates.front().ai_cores,
                                     variant.ai_cpus / templates.front().ai_cpus});
  booking.kind.config_entry += "    templates:\n";
  for (const Template& shape : templates) {
    const Mebibytes booked(booking.memory.count() * shape.ai_cores / variant.ai_cores);
    if (booking.shapes.empty() || booking.shapes.back().booked != booked) {
      absl::SubstituteAndAppend(&booking.kind.config_entry,
                                "    - {name: $0, memory: $1, aiCore: $2, aiCPU: $3}\n", shape.name,
                                booked.count(), shape.ai_cores, shape.ai_cpus);
    }
    booking.shapes.push_back({std::string(shape.name), booked, variant.MemoryOf(shape.ai_cores)});
  }
}

}  // namespace

std::optional<HamiDevice> AscendPlanner::Book(const Device& device,
                                              std::span<const Device> devices) const {
  const Variant* variant = VariantOf(device);
  if (variant == nullptr) return std::nullopt;
  const std::string chip = device.attributes.Text(kChipName);
  const std::string word = variant->family == Family::k310P   ? "Ascend310P"
                           : variant->family == Family::k910C ? "Ascend910C"
                                                              : "Ascend" + chip;
  HamiDevice booking = {
      .kind = {.count_resource = "huawei.com/" + word,
               .memory_resource = "huawei.com/" + word + "-memory",
               .register_key = "hami.io/node-register-" + word,
               .handshake_key = "hami.io/node-handshake-" + word,
               .allocated_key = "hami.io/" + word + "-devices-allocated",
               .pending_key = "hami.io/" + word + "-devices-to-allocate",
               .shapes_key = "huawei.com/" + word,
               .known_to_volcano = true,
               .config_heading = "vnpus:\n  hamiVnpuCore: false\n  configs:\n"},
      .id = device.attributes.Has(kVdie) ? device.attributes.Text(kVdie) : device.id.str(),
      .type = word,
      .index = static_cast<int>(std::ranges::count_if(
          devices,
          [&](const Device& other) {
            return other.attributes.Number(kPhysicalId) < device.attributes.Number(kPhysicalId);
          })),
      // A 30-core 910A is booked with all 32 GiB, although its templates reach only 30.
      .memory = Mebibytes::FromGib(variant->family == Family::k910A
                                       ? std::bit_ceil<unsigned>(variant->nominal_gib)
                                       : variant->nominal_gib),
      .cores = variant->ai_cores};
  if (variant->family != Family::k310P) {
    booking.network = variant->family == Family::k910C ? 0 : booking.index / kChipsPerRing;
  }
  booking.kind.config_entry = absl::Substitute(
      "  - chipName: $0\n    commonWord: $1\n    resourceName: $2\n    resourceMemoryName: $3\n"
      "    memoryAllocatable: $4\n    memoryCapacity: $4\n    aiCore: $5\n    aiCPU: $6\n",
      chip, word, booking.kind.count_resource, booking.kind.memory_resource, booking.memory.count(),
      variant->ai_cores, variant->ai_cpus);
  if (device.unsliceable.empty()) AddTemplates(*variant, booking);
  return booking;
}

}  // namespace accelslice::ascend
