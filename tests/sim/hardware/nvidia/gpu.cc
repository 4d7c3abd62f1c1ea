#include "tests/sim/hardware/nvidia/gpu.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tests/sim/hardware/embedded_library.h"
#include "tests/sim/hardware/nvidia/state.h"
#include "tests/sim/hardware/sysfs.h"

EMBEDDED_LIBRARY(nvml)

namespace accelslice::sim {
namespace {

using absl::StrCat;

constexpr char kDriver[] = "nvidia";
constexpr char kVersion[] = "580.95.05";

struct Spec {
  const char* name;
  int device_id;
  int mebibytes;
  int reserved_mebibytes;
  int cores;
  int links;
  bool mig;
  const char* driver_root;
};

// The kernel numbers every instance that a card could have, whether it exists or not.
std::string CapabilityMinors() {
  std::string text = "config 1\nmonitor 2";
  int minor = 3;
  for (int gpu = 0; gpu < 8; ++gpu) {
    for (int outer = 0; outer < 15; ++outer) {
      absl::StrAppendFormat(&text, "\ngpu%d/gi%d/access %d", gpu, outer, minor++);
      for (int inner = 0; inner < 8; ++inner) {
        absl::StrAppendFormat(&text, "\ngpu%d/gi%d/ci%d/access %d", gpu, outer, inner, minor++);
      }
    }
  }
  return text;
}

void InstallFiles(Tree& tree, const std::string& root) {
  const auto add = [&](const std::string& name, const char* soname, const std::string& content) {
    const std::string stem = StrCat(root, "/usr/lib64/", name, ".so");
    tree.Write(StrCat(stem, ".", kVersion), content);
    if (soname == nullptr) return;
    tree.Link(StrCat(stem, ".", soname), StrCat(stem, ".", kVersion));
    tree.Link(stem, StrCat(stem, ".", soname));
  };
  add("libnvidia-ml", "1", nvml_library());
  add("libcuda", "1", "libcuda");
  add("libnvidia-ptxjitcompiler", "1", "libnvidia-ptxjitcompiler");
  add("libnvidia-nvvm", "4", "libnvidia-nvvm");
  add("libnvidia-gpucomp", nullptr, "libnvidia-gpucomp");
  tree.Write(root + "/usr/lib64/libcuda.so.535.261.03", "left behind by an upgrade");
  tree.Write(root + "/usr/bin/nvidia-smi", "nvidia-smi");
  tree.WriteFiles(StrCat(root, "/lib/firmware/nvidia/", kVersion),
                  {{"gsp_ga10x.bin", "firmware"}, {"gsp_tu10x.bin", "firmware"}});
}

class Gpu final : public Model {
 public:
  explicit Gpu(Spec spec) : spec_(spec) {}

  void Install(Tree& tree, const Slot& slot) const override {
    if (!tree.root().Exists(nvidia::kVersionFile)) InstallDriver(tree);
    const std::string directory = File(slot, "");
    if (!tree.root().Exists(File(slot, "mig"))) {
      std::string links;
      for (int link = 0; link < spec_.links; ++link) links += "switch ";
      tree.WriteFiles(directory, {{"mig", spec_.mig ? "1" : "0"},
                                  {"instances", ""},
                                  {"xids", ""},
                                  {"persistent", "1"},
                                  {"links", links}});
    }
    tree.MakeDevice(Node(tree, slot));
    const uint64_t serial = slot.Serial();
    tree.WriteFiles(
        directory,
        {{"code", "0"},
         {"recovery", "0"},
         {"rows-failed", "0"},
         {"card",
          absl::StrFormat("%d %d %d %d GPU-%08x-5f3a-c1d7-%04x-9b6e0a44%04x %s", Minor(tree, slot),
                          spec_.mebibytes, spec_.reserved_mebibytes, spec_.cores, serial >> 32,
                          (serial >> 16) & 0xffff, serial & 0xffff, spec_.name)}});
    AddPciFunction(tree, {slot.address, 0x10de, spec_.device_id, 0x030200}, slot.numa_node,
                   kDriver);
  }

  void Fail(Tree& tree, const Slot& slot) const override {
    tree.Write(File(slot, "recovery"), "1");
    tree.Write(File(slot, "xids"), tree.root().Read(File(slot, "xids")).value_or("") + " 48");
  }

  void Hang(Tree& tree, const Slot& slot) const override { tree.Block(File(slot, "code")); }

  void Remove(Tree& tree, const Slot& slot) const override {
    RemovePciFunction(tree, slot.address, kDriver);
    tree.Remove(File(slot, "card"));
    tree.Remove(File(slot, "code"));
    tree.Remove(Node(tree, slot));
  }

 private:
  static std::string File(const Slot& slot, const std::string& name) {
    return nvidia::CardFile(slot.address.ToString(), name);
  }
  static int Minor(Tree& tree, const Slot& slot) {
    return tree.Number("nvidia", slot.address.ToString());
  }
  static std::string Node(Tree& tree, const Slot& slot) {
    return StrCat("/dev/nvidia", Minor(tree, slot));
  }

  void InstallDriver(Tree& tree) const {
    InstallFiles(tree, spec_.driver_root);
    // The real majors are assigned at boot. No driver serves these.
    tree.Write("/proc/devices",
               "Character devices:\n  1 mem\n120 nvidia\n120 nvidiactl\n121 nvidia-uvm\n"
               "122 nvidia-caps\n123 nvidia-caps-imex-channels\n\nBlock devices:\n  8 sd");
    tree.Write("/proc/driver/nvidia-caps/mig-minors", CapabilityMinors());
    tree.MakeDevice("/dev/nvidiactl");
    if (!spec_.mig) {
      tree.MakeDevice("/dev/nvidia-uvm");
      tree.MakeDevice("/dev/nvidia-uvm-tools");
    }
    tree.Write(nvidia::kVersionFile, kVersion);
  }

  Spec spec_;
};

}  // namespace

std::unique_ptr<Model> MakeH100() {
  return std::make_unique<Gpu>(Spec{.name = "NVIDIA H100 80GB HBM3",
                                    .device_id = 0x2330,
                                    .mebibytes = 81559,
                                    .reserved_mebibytes = 480,
                                    .cores = 16896,
                                    .links = 18,
                                    .mig = false,
                                    .driver_root = ""});
}

std::unique_ptr<Model> MakeA100Mig() {
  return std::make_unique<Gpu>(Spec{.name = "NVIDIA A100-SXM4-40GB",
                                    .device_id = 0x20b0,
                                    .mebibytes = 40960,
                                    .reserved_mebibytes = 634,
                                    .cores = 6912,
                                    .links = 0,
                                    .mig = true,
                                    .driver_root = "/run/nvidia/driver"});
}

}  // namespace accelslice::sim
