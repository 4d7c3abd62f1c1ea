// The instances of a card in MIG mode. A slice is a GPU instance with one compute instance that
// fills it.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "backends/nvidia/host.h"
#include "backends/nvidia/mig_layout.h"
#include "backends/nvidia/nvml.h"

namespace accelslice::nvidia {

class Mig {
 public:
  using Partitions = std::map<std::string, Attributes>;

  // `nvml` must outlive the result. `minor` is that of the card's node.
  static absl::StatusOr<Mig> Read(const Nvml& nvml, Handle card, uint32_t minor);

  // Without the profiles that claim media or graphics engines, which only an administrator uses.
  MigLayout Layout() const;
  absl::StatusOr<Partitions> List(DeviceNumbers& numbers) const;
  // Of those that List gave. NVML has no utilization for an instance.
  std::map<std::string, Consumption> Measure(const Partitions& partitions) const;
  // Both go on from where a killed daemon stopped.
  absl::Status Create(const Device& device, const Slice& slice) const;
  absl::Status Destroy(const Slice& slice) const;

 private:
  struct Profile : MigProfile {
    uint32_t id = 0;
    bool offered = false;
  };

  struct Instance {
    std::string Partition() const { return profile->PartitionAt(info.placement.start); }

    const Profile* profile = nullptr;
    Handle handle = nullptr;
    GpuInstanceInfo info = {};
    uint32_t compute_profile = 0;  // The one that fills it.
    Handle compute = nullptr;      // Null if it has no such compute instance.
  };

  Mig(const Nvml& nvml, Handle card, uint32_t minor) : nvml_(&nvml), card_(card), minor_(minor) {}

  absl::StatusOr<std::vector<Instance>> Instances() const;
  absl::StatusOr<Instance> Inspect(const Profile& profile, Handle handle) const;
  absl::Status Fill(const Instance& instance) const;

  const Nvml* nvml_;
  Handle card_;
  uint32_t minor_;
  std::vector<Profile> profiles_;
};

}  // namespace accelslice::nvidia
