// A card under amdgpu or a driver derived from it: its PCI, DRM, RAS and hwmon files and KFD nodes.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "tests/sim/hardware/amd/kfd.h"
#include "tests/sim/hardware/model.h"

namespace accelslice::sim {

struct KfdProduct {
  using Files = std::vector<std::pair<std::string, std::string>>;

  std::string name;
  std::string driver = "amdgpu";
  int class_code = 0;
  KfdGpu gpu;  // Without what depends on the slot.
  bool hive_per_socket = false;
  Files sensors;  // Under hwmon.
};

// A card with several XCCs starts in SPX and can be partitioned. Its mode outlasts every fault.
class KfdCard : public Model {
 public:
  explicit KfdCard(KfdProduct product) : product_(std::move(product)) {}

  void Install(Tree& tree, const Slot& slot) const override;
  void Fail(Tree& tree, const Slot& slot) const override;
  void Hang(Tree& tree, const Slot& slot) const override;
  void Remove(Tree& tree, const Slot& slot) const override;
  std::vector<std::string> Controls(const Slot& slot) const override;
  // Refuses an unknown mode, and any mode while /sys/class/kfd/kfd/proc has an entry.
  void OnWrite(Tree& tree, const Slot& slot) const override;

 private:
  std::vector<KfdGpu> Partitions(Tree& tree, const Slot& slot) const;
  std::vector<std::string> PartitionDirectories(Tree& tree, const Slot& slot) const;
  KfdProduct::Files HealthFiles(Tree& tree, const Slot& slot) const;

  KfdProduct product_;
};

}  // namespace accelslice::sim
