// The kernel's KFD topology: one node for each CPU socket, whole GPU or compute partition.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hal/driver.h"
#include "hal/host_root.h"
#include "hal/mebibytes.h"
#include "hal/pci.h"

namespace accelslice::hip {

inline constexpr char kKfdTopology[] = "/sys/class/kfd/kfd/topology";

// The fields are named as in the node's `properties` file. One that an old kernel omits is zero.
struct KfdNode {
  int cus() const { return static_cast<int>(simd_count / simd_per_cu); }
  // On a partitioned card, the function bits hold the partition's index.
  PciAddress location() const;

  bool operator==(const KfdNode&) const = default;

  int number = 0;
  int64_t gpu_id = 0;  // From a file of its own. A hash of the node's place, memory size and XCCs.
  uint64_t cpu_cores_count = 0;
  uint64_t simd_count = 0;
  uint64_t simd_per_cu = 0;
  uint64_t wave_front_size = 0;
  uint64_t num_xcc = 0;
  uint64_t gfx_target_version = 0;
  uint64_t vendor_id = 0;
  uint64_t device_id = 0;
  uint64_t domain = 0;
  uint64_t location_id = 0;
  uint64_t drm_render_minor = 0;
  uint64_t hive_id = 0;
  uint64_t unique_id = 0;
};

struct KfdTopology {
  bool operator==(const KfdTopology&) const = default;

  std::string generation;
  std::set<int> cpus;
  std::vector<KfdNode> gpus;  // In node order.
};

// Changes whenever a node comes or goes.
std::string ReadKfdGeneration(const HostRoot& root);

// Reads two files for each GPU. A node that cannot be read is left out and added to `problems`.
// A host without KFD has an empty topology.
absl::StatusOr<KfdTopology> ReadKfdTopology(const HostRoot& root, std::vector<Problem>& problems);

// The node's VRAM; zero if it lists none.
absl::StatusOr<Mebibytes> ReadVram(const HostRoot& root, const KfdNode& node);

struct KfdLink {
  bool xgmi = false;
  int node_to = 0;
  int weight = 0;  // Lower is closer.
};

// The node's direct links, up to the first that leads to a node in `stop_at`. A link that cannot
// be read is left out and added to `problems`.
std::vector<KfdLink> ReadLinks(const HostRoot& root, const KfdNode& node,
                               const std::set<int>& stop_at, std::vector<Problem>& problems);

}  // namespace accelslice::hip
