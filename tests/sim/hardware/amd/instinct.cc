#include "tests/sim/hardware/amd/instinct.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tests/sim/hardware/amd/kfd.h"
#include "tests/sim/hardware/sysfs.h"

namespace accelslice::sim {
namespace {

constexpr char kDriver[] = "amdgpu";
constexpr int kVendorId = 0x1002;

using Files = std::vector<std::pair<std::string, std::string>>;

struct Product {
  std::string name;
  int class_code = 0;
  KfdGpu gpu;  // Without what depends on the slot.
  bool hive_per_socket = false;
  Files sensors;  // Under hwmon.
};

std::string HwmonName(Tree& tree, const Slot& slot) {
  return absl::StrCat("hwmon", tree.Number("hwmon", slot.address.ToString()));
}

class Instinct : public Model {
 public:
  explicit Instinct(Product product) : product_(std::move(product)) {}

  void Install(Tree& tree, const Slot& slot) const override {
    const std::string directory = PciDirectory(slot.address);
    KfdGpu gpu = product_.gpu;
    gpu.unique_id = slot.Serial();
    gpu.hive_id += product_.hive_per_socket ? slot.numa_node : 0;
    gpu.render_minor = DrmDevice(tree, directory).render_minor();

    DrmDevice(tree, directory).Add();
    for (const std::string& partition : PartitionDirectories(tree, slot)) {
      DrmDevice(tree, partition).Add();
    }
    tree.WriteFiles(directory, {{"product_name", product_.name},
                                {"unique_id", absl::StrFormat("%016x", gpu.unique_id)},
                                {"mem_info_vram_total", absl::StrCat(gpu.vram_bytes)},
                                {"mem_info_vram_used", "11534336"},
                                {"xgmi_hive_info/xgmi_hive_id", absl::StrCat(gpu.hive_id)}});
    if (gpu.xccs > 1) {
      tree.WriteFiles(directory, {{"available_compute_partition", "SPX, DPX, QPX, CPX"},
                                  {"current_compute_partition", "SPX"},
                                  {"current_memory_partition", "NPS1"}});
    }
    tree.Write(AddClassDevice(tree, directory, "hwmon", HwmonName(tree, slot)) + "/name", kDriver);
    for (const auto& [path, text] : HealthFiles(tree, slot)) tree.Write(path, text);
    AddPciFunction(tree,
                   {slot.address, kVendorId, static_cast<int>(gpu.device_id), product_.class_code},
                   slot.numa_node, kDriver);
    SetKfdNodes(tree, slot, {gpu});
  }

  void Fail(Tree& tree, const Slot& slot) const override {
    tree.Write(PciDirectory(slot.address) + "/ras/umc_err_count", "ue: 2\nce: 0\nde: 0");
  }

  void Hang(Tree& tree, const Slot& slot) const override {
    for (const auto& [path, text] : HealthFiles(tree, slot)) tree.Block(path);
  }

  void Remove(Tree& tree, const Slot& slot) const override {
    SetKfdNodes(tree, slot, {});
    tree.Remove("/sys/class/hwmon/" + HwmonName(tree, slot));
    RemovePciFunction(tree, slot.address, kDriver);
    for (const std::string& partition : PartitionDirectories(tree, slot)) {
      tree.Remove(partition);
      DrmDevice(tree, partition).Remove();
    }
    DrmDevice(tree, PciDirectory(slot.address)).Remove();
  }

 private:
  // The driver makes a platform device for each possible partition but the first, in every mode.
  std::vector<std::string> PartitionDirectories(Tree& tree, const Slot& slot) const {
    std::vector<std::string> directories;
    for (uint64_t partition = 1; partition < product_.gpu.xccs; ++partition) {
      const int number = tree.Number("xcp", absl::StrCat(slot.address.ToString(), "/", partition));
      directories.push_back(absl::StrCat("/sys/devices/platform/amdgpu_xcp_", number));
    }
    return directories;
  }

  // The files that the driver answers by asking the card, as they read when it is well and idle.
  Files HealthFiles(Tree& tree, const Slot& slot) const {
    const std::string directory = PciDirectory(slot.address);
    Files files = {{directory + "/gpu_busy_percent", "0"},
                   {directory + "/mem_busy_percent", "0"},
                   {directory + "/ras/umc_err_count", "ue: 0\nce: 0\nde: 0"}};
    for (const char* block : {"gfx", "sdma", "mmhub", "xgmi_wafl"}) {
      files.emplace_back(absl::StrCat(directory, "/ras/", block, "_err_count"), "ue: 0\nce: 0");
    }
    for (const auto& [name, text] : product_.sensors) {
      files.emplace_back(absl::StrCat(directory, "/hwmon/", HwmonName(tree, slot), "/", name),
                         text);
    }
    return files;
  }

  Product product_;
};

}  // namespace

std::unique_ptr<Model> MakeMi210() {
  return std::make_unique<Instinct>(Product{.name = "AMD Instinct MI210",
                                            .class_code = 0x038000,
                                            .gpu = {.vendor_id = kVendorId,
                                                    .device_id = 0x740f,
                                                    .gfx_target_version = 90010,
                                                    .compute_units = 104,
                                                    .xccs = 1,
                                                    .shader_engines = 8,
                                                    .cus_per_engine = 14,
                                                    .vram_bytes = uint64_t{65520} << 20,
                                                    .xgmi_weight = 15,
                                                    .hive_id = 0xc4a1720e5b3d9f10},
                                            .hive_per_socket = true,
                                            .sensors = {{"temp1_label", "edge"},
                                                        {"temp1_input", "38000"},
                                                        {"temp2_label", "junction"},
                                                        {"temp2_input", "41000"},
                                                        {"temp3_label", "mem"},
                                                        {"temp3_input", "45000"},
                                                        {"power1_average", "42000000"},
                                                        {"power1_cap", "300000000"}}});
}

std::unique_ptr<Model> MakeMi300x() {
  return std::make_unique<Instinct>(Product{.name = "AMD Instinct MI300X",
                                            .class_code = 0x120000,
                                            .gpu = {.vendor_id = kVendorId,
                                                    .device_id = 0x74a1,
                                                    .gfx_target_version = 90402,
                                                    .compute_units = 304,
                                                    .xccs = 8,
                                                    .shader_engines = 32,
                                                    .cus_per_engine = 10,
                                                    .vram_bytes = uint64_t{196592} << 20,
                                                    .xgmi_weight = 41,
                                                    .hive_id = 0xe6085d91a7c24b30},
                                            .sensors = {{"temp2_label", "junction"},
                                                        {"temp2_input", "44000"},
                                                        {"temp3_label", "mem"},
                                                        {"temp3_input", "37000"},
                                                        {"power1_input", "135000000"},
                                                        {"power1_cap", "750000000"}}});
}

}  // namespace accelslice::sim
