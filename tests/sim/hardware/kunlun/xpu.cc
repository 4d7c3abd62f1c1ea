#include "tests/sim/hardware/kunlun/xpu.h"

#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tests/sim/hardware/embedded_library.h"
#include "tests/sim/hardware/kunlun/state.h"
#include "tests/sim/hardware/sysfs.h"

EMBEDDED_LIBRARY(xpuml)

namespace accelslice::sim {
namespace {

constexpr char kDriver[] = "kunlun";
constexpr char kLibrary[] = "/usr/local/xpu/lib64/libxpuml.so.1";

struct Spec {
  int device_id;
  int function_device_id;
  int subsystem_device;
  std::string driver_version;
  int mebibytes;
  int mebibytes_when_split;
  std::map<int64_t, int> function_mebibytes;  // By their number.
  int minor_offset;
  int power;  // In the library's unit for this card.
};

class Xpu final : public Model {
 public:
  explicit Xpu(Spec spec) : spec_(std::move(spec)) {}

  void Install(Tree& tree, const Slot& slot) const override {
    if (!tree.root().Exists(kLibrary)) tree.Write(kLibrary, xpuml_library());
    tree.Write(xpu::kVersionFile, spec_.driver_version);
    tree.MakeDevice("/dev/xpuctrl");
    tree.Write(File(slot, "state"), "201");
    tree.Write(File(slot, "ecc"), "0");
    tree.WriteFiles(PciDirectory(slot.address),
                    {{"subsystem_device", absl::StrFormat("0x%04x", spec_.subsystem_device)},
                     {"sriov_totalvfs", absl::StrCat(spec_.function_mebibytes.rbegin()->first)},
                     {"sriov_numvfs", absl::StrCat(Split(tree, slot))}});
    SetSplit(tree, slot, Split(tree, slot));
    AddPciFunction(tree, {slot.address, 0x1d22, spec_.device_id, 0x120000}, slot.numa_node,
                   kDriver);
  }

  void Fail(Tree& tree, const Slot& slot) const override {
    tree.Write(File(slot, "ecc"), "1");
    tree.Write(File(slot, "state"), "207");
  }

  void Hang(Tree& tree, const Slot& slot) const override { tree.Block(File(slot, "state")); }

  void Remove(Tree& tree, const Slot& slot) const override {
    RemoveFunctions(tree, slot);
    RemoveFunction(tree, slot.address);
    tree.Remove(File(slot, "state"));
  }

  std::vector<std::string> Controls(const Slot& slot) const override {
    return {PciDirectory(slot.address) + "/sriov_numvfs"};
  }

  void OnWrite(Tree& tree, const Slot& slot) const override {
    const std::string control = Controls(slot).front();
    const int64_t present = Split(tree, slot);
    const int64_t wanted = tree.root().ReadNumber(control).value_or(-1);
    if (wanted == present) return;
    const int64_t devices = std::ssize(tree.root().List(xpu::kFunctions).value());
    const bool possible =
        wanted == 0 || (present == 0 && spec_.function_mebibytes.contains(wanted) &&
                        devices + wanted <= xpu::kMostDevices);
    if (!possible || tree.root().Exists(File(slot, "busy"))) {
      return tree.Write(control, absl::StrCat(present));
    }
    SetSplit(tree, slot, wanted);
  }

 private:
  static std::string File(const Slot& slot, const std::string& name) {
    return xpu::CardFile(slot.address.ToString(), name);
  }
  static std::string Record(const PciAddress& function) {
    return absl::StrCat(xpu::kFunctions, "/", function.ToString());
  }
  static std::string Node(int number) { return absl::StrCat("/dev/xpu", number); }
  static int64_t Split(const Tree& tree, const Slot& slot) {
    return tree.root().ReadNumber(File(slot, "split")).value_or(0);
  }
  static PciAddress Function(const Slot& slot, int64_t index) {
    return {.bus = slot.address.bus, .function = static_cast<uint32_t>(index + 1)};
  }
  static std::string Link(const Slot& slot, int64_t index) {
    return absl::StrCat(PciDirectory(slot.address), "/virtfn", index);
  }

  static void RemoveFunction(Tree& tree, const PciAddress& function) {
    const absl::StatusOr<std::string> record = tree.root().Read(Record(function));
    if (!record.ok()) return;
    RemovePciFunction(tree, function, kDriver);
    tree.Remove(Record(function));
    tree.Remove(absl::StrCat("/sys/class/xpu/xpu", std::stoi(*record)));
    tree.Remove(Node(std::stoi(*record)));
    tree.FreeNumber("xpu", function.ToString());
  }

  // The first link goes last, so that whoever waits for it finds the work done.
  static void RemoveFunctions(Tree& tree, const Slot& slot) {
    for (int64_t index = Split(tree, slot) - 1; index >= 0; --index) {
      RemoveFunction(tree, Function(slot, index));
      tree.Remove(Link(slot, index));
    }
  }

  // Functions have their card's serial.
  void Register(Tree& tree, const Slot& slot, const PciAddress& function, int mebibytes) const {
    const int node = tree.Number("xpu", function.ToString());
    tree.MakeDevice(Node(node));
    AddClassDevice(tree, PciDirectory(function), "xpu", absl::StrCat("xpu", node));
    tree.Write(Record(function),
               absl::StrFormat("%d %d %d %d %016X", node, node + spec_.minor_offset, mebibytes,
                               spec_.power, slot.Serial()));
  }

  void SetSplit(Tree& tree, const Slot& slot, int64_t count) const {
    Register(tree, slot, slot.address, count == 0 ? spec_.mebibytes : spec_.mebibytes_when_split);
    if (count == 0) RemoveFunctions(tree, slot);
    tree.Write(File(slot, "split"), absl::StrCat(count));
    for (int64_t index = 0; index < count; ++index) {
      const PciAddress function = Function(slot, index);
      if (tree.root().Exists(Record(function))) continue;
      Register(tree, slot, function, spec_.function_mebibytes.at(count));
      tree.Link(PciDirectory(function) + "/physfn", PciDirectory(slot.address));
      AddPciFunction(tree, {function, 0x1d22, spec_.function_device_id, 0x120000}, slot.numa_node,
                     kDriver);
      tree.Link(Link(slot, index), PciDirectory(function));
    }
  }

  Spec spec_;
};

}  // namespace

std::unique_ptr<Model> MakeP800() {
  return std::make_unique<Xpu>(Spec{
      .device_id = 0x3688,
      .function_device_id = 0x3689,  // A guess: the real one is not published.
      .subsystem_device = 1,
      .driver_version = "5.0.21.40",
      .mebibytes = 98304,
      .mebibytes_when_split = 98304,
      .function_mebibytes = {{1, 98304}, {2, 49152}, {4, 24576}},
      .minor_offset = 0,
      .power = 85,
  });
}

std::unique_ptr<Model> MakeR300() {
  return std::make_unique<Xpu>(Spec{
      .device_id = 0x3684,
      .function_device_id = 0x3685,
      .subsystem_device = 3,
      .driver_version = "4.33.0",
      .mebibytes = 32768,
      .mebibytes_when_split = 0,
      .function_mebibytes = {{1, 32768}, {2, 16384}, {3, 10920}},
      .minor_offset = 1,
      .power = 40000,
  });
}

}  // namespace accelslice::sim
