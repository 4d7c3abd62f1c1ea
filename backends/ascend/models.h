// The kinds of chip, and the vNPU templates that each can be cut into.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/strings/string_view.h"
#include "hal/device.h"
#include "hal/pci.h"

namespace accelslice::ascend {

enum class Family { k310, k310P, k910A, k910B, k910C, k950 };

struct FamilyFacts {
  Family family = {};
  const char* resource = nullptr;
  bool has_vnpus = false;
  bool power_by_card = false;
  // Shared by all chips: these nodes if present, and every node in these directories.
  std::span<const char* const> optional_nodes;
  std::span<const char* const> node_directories;
};

// How much of the chip's video and image units a vNPU has.
enum class Media { kShare, kNone, kAll };

struct Template {
  absl::string_view name;
  int ai_cores = 0;
  int ai_cpus = 0;
  Media media = Media::kShare;
};

struct Variant {
  // The nominal memory of a vNPU, which has the same fraction of `vnpu_gib` as of the AI cores.
  Mebibytes MemoryOf(int cores) const {
    return Mebibytes(Mebibytes::FromGib(vnpu_gib).count() * cores / ai_cores);
  }
  // Null if the chip has no such template.
  const Template* FindTemplate(absl::string_view template_name) const;

  absl::string_view name;
  Family family = {};
  int nominal_gib = 0;
  int ai_cores = 0;
  int ai_cpus = 0;
  // Fewest AI cores first, and of those the most AI CPUs.
  std::span<const Template> templates;
  int places = 0;  // How many vNPU ids the chip has.
  // A vNPU takes whole vGroups of this many AI cores, or lies within one.
  int vgroup_cores = 1;
  int vnpu_gib = nominal_gib;  // What all its vNPUs can have together.
};

const FamilyFacts& FactsOf(Family family);
std::span<const Variant> Variants();

// Empty for a chip that this backend does not serve.
std::optional<Family> FindFamily(absl::string_view chip_name, uint32_t board_id);
// Null if no templates are known for such a chip.
const Variant* FindVariant(Family family, uint32_t board_id, int ai_cores, Mebibytes memory);
const Variant* VariantOf(const Device& device);

// The functions of the families above. Huawei's vendor id is also on network and host bridges.
std::vector<PciAddress> NpusOn(PciBus& bus);

}  // namespace accelslice::ascend
