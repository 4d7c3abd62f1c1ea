#include "tests/sim/hardware/amd/kfd_card.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tests/sim/hardware/sysfs.h"

namespace accelslice::sim {
namespace {

constexpr char kProcesses[] = "/sys/class/kfd/kfd/proc";

struct Mode {
  const char* name;
  uint64_t partitions;
};

// Those of a card with eight XCCs.
constexpr Mode kModes[] = {{"SPX", 1}, {"DPX", 2}, {"QPX", 4}, {"CPX", 8}};

const Mode* FindMode(const std::string& name) {
  const Mode* mode = std::ranges::find(kModes, name, &Mode::name);
  return mode == std::end(kModes) ? nullptr : mode;
}

std::string ModeControl(const Slot& slot) {
  return PciDirectory(slot.address) + "/current_compute_partition";
}

std::string ModeState(const Slot& slot) {
  return absl::StrCat(kStateDirectory, "/compute_partition/", slot.address.ToString());
}

const Mode& ModeOf(const Tree& tree, const Slot& slot) {
  const Mode* mode = FindMode(tree.root().Read(ModeState(slot)).value_or(""));
  return mode == nullptr ? kModes[0] : *mode;
}

std::string HwmonName(Tree& tree, const Slot& slot) {
  return absl::StrCat("hwmon", tree.Number("hwmon", slot.address.ToString()));
}

// Such as /sys/class/kfd/kfd/proc/4242/vram_1792, for the stem "vram".
std::string ProcessEntry(const absl::AlphaNum& pid, const char* stem, const Slot& slot) {
  return absl::StrCat(kProcesses, "/", pid, "/", stem, "_", KfdGpuId(slot.address.bus, 0));
}

}  // namespace

void KfdCard::Install(Tree& tree, const Slot& slot) const {
  const std::string directory = PciDirectory(slot.address);
  DrmDevice(tree, directory).Add();
  for (const std::string& partition : PartitionDirectories(tree, slot)) {
    DrmDevice(tree, partition).Add();
  }
  const std::vector<KfdGpu> partitions = Partitions(tree, slot);
  const KfdGpu& gpu = partitions.front();
  tree.WriteFiles(directory, {{"product_name", product_.name},
                              {"unique_id", absl::StrFormat("%016x", gpu.unique_id)},
                              {"mem_info_vram_total", absl::StrCat(product_.gpu.vram_bytes)},
                              {"power/runtime_status", "active"}});
  WriteMemoryUsed(tree, slot);
  if (gpu.hive_id != 0) {
    tree.Write(directory + "/xgmi_hive_info/xgmi_hive_id", absl::StrCat(gpu.hive_id));
  }
  if (product_.gpu.xccs > 1) {
    tree.WriteFiles(directory, {{"available_compute_partition", "SPX, DPX, QPX, CPX"},
                                {"current_memory_partition", "NPS1"}});
    tree.Write(ModeControl(slot), ModeOf(tree, slot).name);
  }
  tree.Write(AddClassDevice(tree, directory, "hwmon", HwmonName(tree, slot)) + "/name",
             product_.driver);
  for (const auto& [path, text] : HealthFiles(tree, slot)) tree.Write(path, text);
  AddPciFunction(tree,
                 {slot.address, static_cast<int>(gpu.vendor_id), static_cast<int>(gpu.device_id),
                  product_.class_code},
                 slot.numa_node, product_.driver);
  SetKfdNodes(tree, slot, partitions);
  tree.MakeDirectory(kProcesses);
}

void KfdCard::Fail(Tree& tree, const Slot& slot) const {
  tree.Write(ErrorCounter(slot, "umc"), "ue: 2\nce: 0\nde: 0");
}

void KfdCard::Hang(Tree& tree, const Slot& slot) const {
  for (const auto& [path, text] : HealthFiles(tree, slot)) tree.Block(path);
}

void KfdCard::Remove(Tree& tree, const Slot& slot) const {
  SetKfdNodes(tree, slot, {});
  tree.Remove("/sys/class/hwmon/" + HwmonName(tree, slot));
  RemovePciFunction(tree, slot.address, product_.driver);
  for (const std::string& partition : PartitionDirectories(tree, slot)) {
    tree.Remove(partition);
    DrmDevice(tree, partition).Remove();
  }
  DrmDevice(tree, PciDirectory(slot.address)).Remove();
}

std::vector<std::string> KfdCard::Controls(const Slot& slot) const {
  if (product_.gpu.xccs == 1) return {};
  return {ModeControl(slot)};
}

void KfdCard::OnWrite(Tree& tree, const Slot& slot) const {
  const Mode& current = ModeOf(tree, slot);
  const Mode* wanted = FindMode(tree.root().Read(ModeControl(slot)).value_or(""));
  if (wanted == &current) return;
  const auto processes = tree.root().List(kProcesses);
  if (wanted == nullptr || (processes.ok() && !processes->empty())) {
    tree.Write(ModeControl(slot), current.name);
    return;
  }
  tree.Write(ModeState(slot), wanted->name);
  SetKfdNodes(tree, slot, Partitions(tree, slot));
}

void KfdCard::AddProcess(Tree& tree, const Slot& slot, int pid, Mebibytes memory,
                         int percent) const {
  const uint64_t cus = Partitions(tree, slot).front().compute_units * percent / 100;
  tree.Write(ProcessEntry(pid, "stats", slot) + "/cu_occupancy", absl::StrCat(cus));
  tree.Write(ProcessEntry(pid, "vram", slot), absl::StrCat(memory.bytes()));
  WriteMemoryUsed(tree, slot);
}

void KfdCard::RemoveProcess(Tree& tree, const Slot& slot, int pid) const {
  if (!tree.root().Exists(ProcessEntry(pid, "vram", slot))) {
    tree.Check(absl::NotFoundError(
        absl::StrCat("process ", pid, " does not use the card at ", slot.address.ToString())));
  }
  tree.Remove(ProcessEntry(pid, "vram", slot));
  tree.Remove(ProcessEntry(pid, "stats", slot));
  const std::string process = absl::StrCat(kProcesses, "/", pid);
  if (const auto others = tree.root().List(process); others.ok() && others->empty()) {
    tree.Remove(process);
  }
  WriteMemoryUsed(tree, slot);
}

void KfdCard::WriteMemoryUsed(Tree& tree, const Slot& slot) const {
  uint64_t bytes = product_.idle_vram_bytes;
  for (const std::string& pid : tree.root().List(kProcesses).value_or(std::vector<std::string>())) {
    bytes += tree.root().ReadNumber(ProcessEntry(pid, "vram", slot)).value_or(0);
  }
  tree.Write(PciDirectory(slot.address) + "/mem_info_vram_used", absl::StrCat(bytes));
}

std::string KfdCard::ErrorCounter(const Slot& slot, const char* block) const {
  return PciDirectory(slot.address) + (product_.aca_counters
                                           ? absl::StrCat("/ras/aca_", block)
                                           : absl::StrCat("/ras/", block, "_err_count"));
}

std::vector<KfdGpu> KfdCard::Partitions(Tree& tree, const Slot& slot) const {
  const uint64_t count = ModeOf(tree, slot).partitions;
  KfdGpu gpu = product_.gpu;
  gpu.unique_id = slot.Serial();
  gpu.hive_id += product_.hive_per_socket ? slot.numa_node : 0;
  for (uint64_t* shared : {&gpu.compute_units, &gpu.xccs, &gpu.shader_engines, &gpu.vram_bytes}) {
    *shared /= count;
  }
  std::vector<std::string> parents = PartitionDirectories(tree, slot);
  parents.insert(parents.begin(), PciDirectory(slot.address));
  std::vector<KfdGpu> partitions(count, gpu);
  for (size_t i = 0; i < count; ++i) {
    partitions[i].render_minor = DrmDevice(tree, parents.at(i)).render_minor();
  }
  return partitions;
}

// The driver makes a platform device for each possible partition but the first, in every mode.
std::vector<std::string> KfdCard::PartitionDirectories(Tree& tree, const Slot& slot) const {
  std::vector<std::string> directories;
  for (uint64_t partition = 1; partition < product_.gpu.xccs; ++partition) {
    const int number = tree.Number("xcp", absl::StrCat(slot.address.ToString(), "/", partition));
    directories.push_back(absl::StrCat("/sys/devices/platform/amdgpu_xcp_", number));
  }
  return directories;
}

// The files that the driver answers by asking the card, as they read when it is well and idle.
KfdProduct::Files KfdCard::HealthFiles(Tree& tree, const Slot& slot) const {
  const std::string directory = PciDirectory(slot.address);
  KfdProduct::Files files = {{directory + "/gpu_busy_percent", "0"},
                             {directory + "/mem_busy_percent", "0"},
                             {ErrorCounter(slot, "umc"), "ue: 0\nce: 0\nde: 0"}};
  for (const char* block : {"gfx", "sdma", "mmhub", "xgmi_wafl"}) {
    files.emplace_back(ErrorCounter(slot, block),
                       product_.aca_counters ? "ue: 0\nce: 0\nde: 0" : "ue: 0\nce: 0");
  }
  for (const auto& [name, text] : product_.sensors) {
    files.emplace_back(absl::StrCat(directory, "/hwmon/", HwmonName(tree, slot), "/", name), text);
  }
  return files;
}

}  // namespace accelslice::sim
