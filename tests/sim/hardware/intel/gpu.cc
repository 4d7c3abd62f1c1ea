#include "tests/sim/hardware/intel/gpu.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/sim/hardware/sysfs.h"

namespace accelslice::sim {
namespace {

constexpr int kVendorId = 0x8086;
constexpr int64_t kMib = 1 << 20;

struct Product {
  std::string driver;
  int device_id = 0;
  int class_code = 0;
  int tiles = 1;
  int64_t tile_mib = 0;
  int max_functions = 0;
  int64_t pool_mib = 0;      // What functions can have together.
  bool out_of_tree = false;  // Whether the driver is Intel's own i915.
  int autosuspend_delay_ms = 0;
  bool autosuspends = true;
};

std::string FatalErrors(int count) {
  return absl::StrCat("Undefined 0\nDLP ", count, "\nSDES 0\nTOTAL_ERR_FATAL ", count);
}

// One card's files, for the length of one command.
class Card {
 public:
  Card(const Product& product, Tree& tree, const Slot& slot)
      : product_(product),
        tree_(tree),
        slot_(slot),
        xe_(product.driver == "xe"),
        directory_(PciDirectory(slot.address)),
        drm_(CardDirectory(directory_)),
        hwmon_(absl::StrCat("hwmon", tree.Number("hwmon", slot.address.ToString()))) {}

  void Install() {
    AddDrmDevice(directory_);
    tree_.WriteFiles(directory_ + "/power",
                     {{"runtime_status", "active"},
                      {"control", product_.autosuspends ? "auto" : "on"},
                      {"autosuspend_delay_ms", absl::StrCat(product_.autosuspend_delay_ms)}});
    for (int tile = 0; tile < product_.tiles; ++tile) {
      if (xe_) {
        tree_.Write(absl::StrCat(directory_, "/tile", tile, "/physical_vram_size_bytes"),
                    absl::StrCat(product_.tile_mib * kMib));
      } else {
        tree_.Write(absl::StrCat(drm_, "/gt/gt", tile, "/id"), absl::StrCat(tile));
      }
    }
    if (!xe_ && product_.tile_mib > 0) {
      tree_.Write(drm_ + "/lmem_total_bytes",
                  absl::StrCat(product_.tiles * product_.tile_mib * kMib));
    }
    if (product_.tile_mib > 0) {
      tree_.WriteFiles(AddClassDevice(tree_, directory_, "hwmon", hwmon_),
                       {{"name", product_.driver},
                        {"energy1_input", "86400000000"},
                        {xe_ ? "temp2_input" : "temp1_input", "43000"}});
    }
    if (product_.max_functions > 0) InstallSriov();
    ClearFaults();
    AddToBus(slot_.address);
  }

  void Fail() {
    if (xe_) {
      tree_.Write(directory_ + "/survivability_mode", "Runtime");
    } else {
      tree_.Write(directory_ + "/aer_dev_fatal", FatalErrors(1));
    }
  }

  void Hang() { tree_.Block(directory_ + "/aer_dev_fatal"); }

  void ClearFaults() {
    tree_.Remove(directory_ + "/survivability_mode");
    tree_.Write(directory_ + "/aer_dev_fatal", FatalErrors(0));
  }

  void Remove() {
    RemoveFunctions();
    tree_.Remove("/sys/class/hwmon/" + hwmon_);
    RemovePciFunction(tree_, slot_.address, product_.driver);
    DrmDevice(tree_, directory_).Remove();
  }

  void ApplyCount() {
    const std::string path = directory_ + "/sriov_numvfs";
    const absl::StatusOr<std::string> text = tree_.root().Read(path);
    // An empty file is in the middle of a write.
    if (!text.ok() || text->empty()) return;
    const int64_t wanted = tree_.root().ReadNumber(path).value_or(-1);
    const int present = Functions();
    if (wanted == present) return;
    if (wanted == 0) {
      // Only i915 keeps the quotas that it was given.
      if (xe_ || Automatic()) SetMemoryQuotas(present, 0);
      RemoveFunctions();
    } else if (present == 0 && wanted > 0 && wanted <= product_.max_functions &&
               Provision(static_cast<int>(wanted))) {
      for (int number = 1; number <= wanted; ++number) AddFunction(number);
    } else {
      tree_.Write(path, absl::StrCat(present));
    }
  }

 private:
  std::string CardDirectory(const std::string& function) const {
    return absl::StrCat(function, "/drm/card", DrmDevice(tree_, function).render_minor() - 127);
  }

  void AddDrmDevice(const std::string& function) {
    DrmDevice(tree_, function).Add();
    if (!product_.out_of_tree) return;
    const std::string card = CardDirectory(function);
    tree_.MakeDirectory(card + "/clients");
    tree_.WriteFiles(card + "/engine",
                     {{"bcs0/class", "1"}, {"ccs0/class", "4"}, {"ccs1/class", "4"}});
  }

  // The memory quota comes first. i915 enables no function that lacks one of the first four.
  std::vector<std::string> QuotaFiles(int number) const {
    std::vector<std::string> files = {"lmem_quota", "ggtt_quota", "contexts_quota",
                                      "doorbells_quota"};
    if (xe_) files = {"vram_quota"};
    for (std::string& file : files) file.insert(0, QuotaDirectory(number) + "/");
    return files;
  }

  std::string QuotaDirectory(int number) const {
    return xe_ ? absl::StrCat(directory_, "/sriov_admin/vf", number, "/profile")
               : absl::StrCat(drm_, "/prelim_iov/vf", number, "/gt");
  }

  std::string AutomaticFile() const { return drm_ + "/prelim_iov/pf/auto_provisioning"; }
  int64_t Number(const std::string& path) const {
    return tree_.root().ReadNumber(path).value_or(0);
  }
  bool Automatic() const { return xe_ ? QuotaSum() == 0 : Number(AutomaticFile()) == 1; }

  int64_t QuotaSum() const {
    int64_t sum = 0;
    for (int number = 1; number <= product_.max_functions; ++number) {
      sum += Number(QuotaFiles(number).front());
    }
    return sum;
  }

  void InstallSriov() {
    for (int number = 1; number <= product_.max_functions; ++number) {
      for (const std::string& file : QuotaFiles(number)) tree_.Write(file, "0");
      tree_.WriteFiles(QuotaDirectory(number),
                       {{"exec_quantum_ms", "0"}, {"preempt_timeout_us", "0"}});
    }
    if (!xe_) tree_.Write(AutomaticFile(), "1");
    tree_.WriteFiles(directory_, {{"sriov_totalvfs", absl::StrCat(product_.max_functions)},
                                  {"sriov_drivers_autoprobe", "1"},
                                  {"sriov_numvfs", "0"}});
  }

  void SetMemoryQuotas(int count, int64_t bytes) {
    for (int number = 1; number <= count; ++number) {
      tree_.Write(QuotaFiles(number).front(), absl::StrCat(bytes));
    }
  }

  // Whether `count` functions have all that they need.
  bool Provision(int count) {
    if (Automatic()) {
      SetMemoryQuotas(count, product_.pool_mib / count * kMib);
      return true;
    }
    for (int number = 1; number <= count; ++number) {
      for (const std::string& file : QuotaFiles(number)) {
        if (Number(file) == 0) return false;
      }
    }
    return QuotaSum() <= product_.pool_mib * kMib;
  }

  int Functions() const {
    const auto links = tree_.root().List(directory_, "virtfn");
    return links.ok() ? static_cast<int>(links->size()) : 0;
  }

  PciAddress FunctionAddress(int number) const {
    PciAddress address = slot_.address;
    address.device = number / 8;
    address.function = number % 8;
    return address;
  }

  std::string FunctionLink(int number) const {
    return absl::StrCat(directory_, "/virtfn", number - 1);
  }

  void AddToBus(const PciAddress& address) {
    AddPciFunction(tree_, {address, kVendorId, product_.device_id, product_.class_code},
                   slot_.numa_node, product_.driver);
  }

  void AddFunction(int number) {
    const std::string directory = PciDirectory(FunctionAddress(number));
    tree_.Link(directory + "/physfn", directory_);
    if (Number(directory_ + "/sriov_drivers_autoprobe") == 1) AddDrmDevice(directory);
    AddToBus(FunctionAddress(number));
    tree_.Link(FunctionLink(number), directory);
  }

  void RemoveFunctions() {
    for (int number = Functions(); number > 0; --number) {
      RemovePciFunction(tree_, FunctionAddress(number), product_.driver);
      DrmDevice(tree_, PciDirectory(FunctionAddress(number))).Remove();
      tree_.Remove(FunctionLink(number));
    }
  }

  const Product& product_;
  Tree& tree_;
  const Slot& slot_;
  const bool xe_;
  const std::string directory_;
  const std::string drm_;
  const std::string hwmon_;
};

class Gpu : public Model {
 public:
  explicit Gpu(Product product) : product_(std::move(product)) {}

  void Install(Tree& tree, const Slot& slot) const override {
    Card(product_, tree, slot).Install();
  }
  void Fail(Tree& tree, const Slot& slot) const override { Card(product_, tree, slot).Fail(); }
  void Hang(Tree& tree, const Slot& slot) const override { Card(product_, tree, slot).Hang(); }
  void Remove(Tree& tree, const Slot& slot) const override { Card(product_, tree, slot).Remove(); }

  std::vector<std::string> Controls(const Slot& slot) const override {
    if (product_.max_functions == 0) return {};
    return {PciDirectory(slot.address) + "/sriov_numvfs"};
  }

  void OnWrite(Tree& tree, const Slot& slot) const override {
    Card(product_, tree, slot).ApplyCount();
  }

  // A card that has been off the bus comes back unsplit.
  void Heal(Tree& tree, const Slot& slot) const override {
    if (tree.root().Exists(slot.address.SysfsPath())) {
      Card(product_, tree, slot).ClearFaults();
    } else {
      Install(tree, slot);
    }
  }

 private:
  Product product_;
};

}  // namespace

std::unique_ptr<Model> MakeFlex170() {
  return std::make_unique<Gpu>(Product{.driver = "i915",
                                       .device_id = 0x56c0,
                                       .class_code = 0x038000,
                                       .tile_mib = 16288,
                                       .max_functions = 16,
                                       .pool_mib = 16000,
                                       .out_of_tree = true,
                                       .autosuspend_delay_ms = 5000});
}

std::unique_ptr<Model> MakeMax1550() {
  return std::make_unique<Gpu>(Product{.driver = "i915",
                                       .device_id = 0x0bd5,
                                       .class_code = 0x038000,
                                       .tiles = 2,
                                       .tile_mib = 65536,
                                       .out_of_tree = true,
                                       .autosuspend_delay_ms = 5000});
}

std::unique_ptr<Model> MakeArcProB60() {
  return std::make_unique<Gpu>(Product{.driver = "xe",
                                       .device_id = 0xe211,
                                       .class_code = 0x030000,
                                       .tile_mib = 24480,
                                       .max_functions = 7,
                                       .pool_mib = 24192,
                                       .autosuspend_delay_ms = 1000});
}

std::unique_ptr<Model> MakeArcA770() {
  return std::make_unique<Gpu>(Product{.driver = "i915",
                                       .device_id = 0x56a0,
                                       .class_code = 0x030000,
                                       .tile_mib = 16288,
                                       .autosuspend_delay_ms = 10000,
                                       .autosuspends = false});
}

std::unique_ptr<Model> MakeIrisXe() {
  return std::make_unique<Gpu>(Product{.driver = "i915",
                                       .device_id = 0x46a6,
                                       .class_code = 0x030000,
                                       .autosuspend_delay_ms = 10000});
}

}  // namespace accelslice::sim
