// A card under amdgpu or a driver derived from it: its PCI, DRM, RAS and hwmon files and KFD nodes.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "hal/mebibytes.h"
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
  uint64_t idle_vram_bytes = 0;  // What the driver itself keeps.
  bool aca_counters = false;     // ras/aca_umc in place of ras/umc_err_count, and so on.
  Files sensors;                 // Under hwmon.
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

  // The process uses the card's first partition.
  void AddProcess(Tree& tree, const Slot& slot, int pid, Mebibytes memory, int percent) const;
  void RemoveProcess(Tree& tree, const Slot& slot, int pid) const;

 private:
  void WriteMemoryUsed(Tree& tree, const Slot& slot) const;
  std::string ErrorCounter(const Slot& slot, const char* block) const;
  std::vector<KfdGpu> Partitions(Tree& tree, const Slot& slot) const;
  std::vector<std::string> PartitionDirectories(Tree& tree, const Slot& slot) const;
  KfdProduct::Files HealthFiles(Tree& tree, const Slot& slot) const;

  KfdProduct product_;
};

}  // namespace accelslice::sim
