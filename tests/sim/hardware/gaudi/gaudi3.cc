#include "tests/sim/hardware/gaudi/gaudi3.h"

#include <sys/stat.h>

#include <array>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "hal/files.h"
#include "tests/sim/hardware/embedded_library.h"
#include "tests/sim/hardware/gaudi/state.h"
#include "tests/sim/hardware/sysfs.h"

EMBEDDED_LIBRARY(hlml)

namespace accelslice::sim {
namespace {

constexpr char kDriver[] = "habanalabs";
constexpr char kLibrary[] = "/usr/lib/habanalabs/libhlml.so";

// By card number. As on a real baseboard, neighbouring numbers need not be neighbouring modules.
constexpr std::array kModules = {2, 3, 0, 6, 1, 7, 5, 4};

// The runtime runs these on the host, with no environment and the container's state as input.
constexpr char kHook[] = R"(#!/bin/sh
[ "$1" = createRuntime ] || { echo "usage: $0 createRuntime" >&2; exit 2; }
exec "${0%/*}/habana-container-cli")";
constexpr char kHookHelper[] = R"(#!/bin/sh
read -r state
[ -n "$state" ] || { echo "$0: no container state on standard input" >&2; exit 1; }
printf '%%s\n' "$state" >>"${0%%/*}/../..%s")";

constexpr char kGaudinet[] =
    R"({"NIC_NET_CONFIG": [{"NIC_MAC": "02:00:00:00:00:01", "NIC_IP": "192.0.2.1",)"
    R"( "SUBNET_MASK": "255.255.255.0", "GATEWAY_MAC": "02:00:00:00:00:fe"}]})";

void WriteProgram(Tree& tree, const std::string& path, const std::string& text) {
  tree.Write(path, text);
  const std::string file = tree.root().Path(path);
  if (chmod(file.c_str(), 0755) != 0) tree.Check(ErrnoError("make executable", file));
}

void InstallSoftware(Tree& tree) {
  tree.Write(kLibrary, hlml_library());
  tree.Write("/sys/module/habanalabs/version", "1.24.0");
  tree.Write("/etc/habanalabs/gaudinet.json", kGaudinet);
  WriteProgram(tree, "/usr/bin/habana-container-hook", kHook);
  WriteProgram(tree, "/usr/bin/habana-container-cli",
               absl::StrFormat(kHookHelper, gaudi::kHookLog));
}

void Increment(Tree& tree, const std::string& path) {
  tree.Write(path, absl::StrCat(tree.root().ReadNumber(path).value_or(0) + 1));
}

struct Node {
  std::string device_class;
  std::string directory;
  std::string name;
};

std::vector<Node> Nodes(Tree& tree, const Slot& slot) {
  const int accel = tree.Number("accel", slot.address.ToString());
  // The host's own adapter is uverbs0.
  const int uverbs = tree.Number("uverbs", slot.address.ToString()) + 1;
  return {{"accel", "/dev/accel/", absl::StrCat("accel", accel)},
          {"accel", "/dev/accel/", absl::StrCat("accel_controlD", accel)},
          {"infiniband_verbs", "/dev/infiniband/", absl::StrCat("uverbs", uverbs)}};
}

std::string Hwmon(Tree& tree, const Slot& slot) {
  return absl::StrCat("hwmon", tree.Number("hwmon", slot.address.ToString()));
}

class Gaudi3 : public Model {
 public:
  void Install(Tree& tree, const Slot& slot) const override {
    if (!tree.root().Exists(kLibrary)) InstallSoftware(tree);
    const std::string address = slot.address.ToString();
    const std::string directory = PciDirectory(slot.address);
    tree.WriteFiles(gaudi::CardFile(address, "."),
                    {{"serial", absl::StrFormat("AO%08d", slot.Serial() % 100'000'000)},
                     {"utilization", "0"},
                     {"firmware", "answering"}});
    if (!tree.root().Exists(directory)) tree.Write(directory + "/hard_reset_cnt", "0");
    tree.WriteFiles(directory, {{"pci_addr", address},
                                {"device_type", "GAUDI3"},
                                {"module_id", absl::StrCat(kModules.at(slot.index))},
                                {"status", "Operational"}});
    tree.WriteFiles(AddClassDevice(tree, directory, "hwmon", Hwmon(tree, slot)),
                    {{"name", "HL325L"}, {"temp1_input", "34000"}});
    for (const Node& node : Nodes(tree, slot)) {
      const std::string number = tree.MakeDevice(node.directory + node.name);
      tree.Write(AddClassDevice(tree, directory, node.device_class, node.name) + "/dev", number);
    }
    AddPciFunction(tree, {slot.address, 0x1da3, 0x1060, 0x120000}, slot.numa_node, kDriver);
  }

  void Fail(Tree& tree, const Slot& slot) const override {
    Increment(tree, gaudi::CardFile(slot.address.ToString(), "events"));
    tree.Write(PciDirectory(slot.address) + "/status", "Needs reset");
  }

  void Hang(Tree& tree, const Slot& slot) const override {
    tree.Block(gaudi::CardFile(slot.address.ToString(), "firmware"));
  }

  void Remove(Tree& tree, const Slot& slot) const override {
    tree.Remove("/sys/class/hwmon/" + Hwmon(tree, slot));
    RemovePciFunction(tree, slot.address, kDriver);
    for (const Node& node : Nodes(tree, slot)) {
      tree.Remove(absl::StrCat("/sys/class/", node.device_class, "/", node.name));
      tree.Remove(node.directory + node.name);
    }
    for (const char* pool : {"accel", "uverbs"}) tree.FreeNumber(pool, slot.address.ToString());
  }

  // A hard reset. It drops the events that nobody has taken.
  void Heal(Tree& tree, const Slot& slot) const override {
    tree.Remove(gaudi::CardFile(slot.address.ToString(), "events"));
    Install(tree, slot);
    Increment(tree, PciDirectory(slot.address) + "/hard_reset_cnt");
  }
};

}  // namespace

std::unique_ptr<Model> MakeGaudi3() { return std::make_unique<Gaudi3>(); }

}  // namespace accelslice::sim
