#include "tests/sim/hardware/ascend/atlas.h"

#include <sstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tests/sim/hardware/ascend/state.h"
#include "tests/sim/hardware/embedded_library.h"
#include "tests/sim/hardware/sysfs.h"

EMBEDDED_LIBRARY(dcmi)

namespace accelslice::sim {
namespace {

constexpr char kDriver[] = "devdrv_device_driver";

struct Product {
  const char* chip_name;
  int device_id;
  int board_id;
  int ai_cores;
  int ai_cpus;
  int memory_mib;
  // Such a chip's node is also named for its logic id.
  bool unified_bus = false;
};

// A card's three ids all differ, so that a backend which mixes them up is found out.
struct Ids {
  Ids(Tree& tree, const Slot& slot)
      : logic(tree.Number("ascend", slot.address.ToString())),
        physical(logic ^ 1),
        card(2 * logic + 2) {}

  std::string File(const std::string& name) const { return ascend::CardState(card) + "/" + name; }
  std::string Node(const Product& product) const {
    return absl::StrCat("/dev/davinci", product.unified_bus ? logic : physical);
  }

  int logic;
  int physical;
  int card;
};

std::vector<std::string> VnpuNodes(const Tree& tree, const Ids& ids) {
  std::vector<std::string> nodes;
  std::istringstream lines(tree.root().Read(ids.File("vnpus")).value_or(""));
  for (std::string id, rest; lines >> id && std::getline(lines, rest);) {
    nodes.push_back("/dev/vdavinci" + id);
  }
  return nodes;
}

void InstallDriver(Tree& tree, const Product& product) {
  if (tree.root().Exists("/dev/davinci_manager")) return;
  tree.Write(ascend::kLibrary, dcmi_library());
  tree.Link("/usr/local/dcmi/libdcmi.so", ascend::kLibrary);
  tree.Write("/usr/local/Ascend/driver/lib64/common/libc_sec.so", "");
  tree.Write(absl::StrCat(ascend::kState, "/version"), "24.1.0");
  tree.Write("/usr/local/Ascend/driver/version.info", "Version=24.1.0");
  tree.Write("/etc/ascend_install.info", "Driver_Install_Path_Param=/usr/local/Ascend");
  if (product.unified_bus) {
    for (const char* node : {"/dev/uburma/udma0", "/dev/ummu/tid"}) tree.MakeDevice(node);
  }
  for (const char* node : {"/dev/devmm_svm", "/dev/hisi_hdc", "/dev/davinci_manager"}) {
    tree.MakeDevice(node);
  }
}

class Atlas : public Model {
 public:
  explicit Atlas(Product product) : product_(product) {}

  void Install(Tree& tree, const Slot& slot) const override {
    InstallDriver(tree, product_);
    const Ids ids(tree, slot);
    tree.MakeDevice(ids.Node(product_));
    for (const std::string& node : VnpuNodes(tree, ids)) tree.MakeDevice(node);
    tree.Write(ids.File("health"), "0 0");
    tree.Write(ids.File("chip"),
               absl::StrFormat("%s %d %d %d %d %d %d %d %d", product_.chip_name, product_.board_id,
                               product_.ai_cores, product_.ai_cpus, product_.memory_mib, ids.logic,
                               ids.physical, slot.address.bus, slot.Serial()));
    AddPciFunction(tree, {slot.address, 0x19e5, product_.device_id, 0x120000}, slot.numa_node,
                   kDriver);
  }

  void Fail(Tree& tree, const Slot& slot) const override {
    tree.Write(Ids(tree, slot).File("health"), absl::StrCat("3 ", 0x80e01801));
  }

  void Hang(Tree& tree, const Slot& slot) const override {
    tree.Block(Ids(tree, slot).File("health"));
  }

  void Remove(Tree& tree, const Slot& slot) const override {
    const Ids ids(tree, slot);
    tree.Remove(ids.File("chip"));
    tree.Remove(ids.File("health"));
    RemovePciFunction(tree, slot.address, kDriver);
    for (const std::string& node : VnpuNodes(tree, ids)) tree.Remove(node);
    tree.Remove(ids.Node(product_));
  }

 private:
  Product product_;
};

}  // namespace

std::unique_ptr<Model> Make910B3() {
  return std::make_unique<Atlas>(Product{"910B3", 0xd802, 0x32, 20, 7, 65536});
}

std::unique_ptr<Model> Make310P() {
  return std::make_unique<Atlas>(Product{"310P3", 0xd500, 0x64, 8, 7, 21527});
}

std::unique_ptr<Model> Make310() {
  return std::make_unique<Atlas>(Product{"310", 0xd100, 0x02, 2, 4, 7759});
}

std::unique_ptr<Model> Make950() {
  return std::make_unique<Atlas>(Product{"Ascend950PR", 0xd806, 0x1a, 28, 6, 114688, true});
}

}  // namespace accelslice::sim
