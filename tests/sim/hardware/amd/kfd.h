// The KFD topology, which all cards of the amdgpu family on a host share.
#pragma once

#include <cstdint>
#include <vector>

#include "tests/sim/hardware/model.h"

namespace accelslice::sim {

// A whole GPU, or one compute partition of it.
struct KfdGpu {
  uint64_t vendor_id = 0;
  uint64_t device_id = 0;
  uint64_t gfx_target_version = 0;
  uint64_t compute_units = 0;
  uint64_t xccs = 0;
  uint64_t shader_engines = 0;
  uint64_t cus_per_engine = 0;  // Counts the fused-off ones too.
  uint64_t vram_bytes = 0;
  uint64_t xgmi_weight = 0;  // To the other cards of its hive.
  uint64_t hive_id = 0;      // 0 for none.
  uint64_t unique_id = 0;
  uint64_t render_minor = 0;
};

// What the files of a process call the node of a card's partition.
inline uint64_t KfdGpuId(uint32_t bus, uint32_t partition) { return 1000 + 8 * bus + partition; }

// Makes `gpus` the card's nodes, in partition order, and links every node anew. No GPUs takes the
// card out. A node's number follows its render minor, so other cards keep theirs.
void SetKfdNodes(Tree& tree, const Slot& slot, const std::vector<KfdGpu>& gpus);

}  // namespace accelslice::sim
