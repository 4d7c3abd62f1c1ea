#include "backends/intel/driver.h"

#include <algorithm>
#include <cerrno>
#include <functional>
#include <memory>

#include "backends/intel/planner.h"
#include "tests/sim/hardware/kernel.h"
#include "tests/sim/hardware/simulator.h"
#include "tests/unit/backends/problem_texts.h"
#include "tests/unit/file_tree.h"
#include "tests/unit/status_matchers.h"

namespace accelslice::intel {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Key;

constexpr uint64_t kGib = uint64_t{1} << 30;

// Answers as the kernel would, by raw offsets, so that it shares no declaration with the backend.
struct FakeDrm {
  template <typename T>
  static T& At(void* base, size_t offset) {
    return *reinterpret_cast<T*>(static_cast<char*>(base) + offset);
  }

  // System memory, then a region of 8 GiB for each tile.
  void Reply(uint32_t& length, void* reply, size_t header, uint64_t usage) const {
    if (std::exchange(length, header + (tiles + 1) * 88) == 0) return;
    At<uint32_t>(reply, 0) = tiles + 1 + phantom_regions;
    for (size_t i = 0; i <= tiles; ++i) {
      At<uint16_t>(reply, header + i * 88) = i > 0 ? 1 : 0;
      At<uint64_t>(reply, header + i * 88 + 8) = 8 * kGib;
      At<uint64_t>(reply, header + i * 88 + 16) = usage;
    }
  }

  int Call(uint32_t request, void* argument) const {
    if (request == 0xc008646d) return wedged ? EIO : 0;
    if (request == 0xc0106479 && At<uint32_t>(argument, 0) == 1) {
      void* item = At<void*>(argument, 8);
      if (At<uint64_t>(item, 0) != 4) return EINVAL;
      Reply(At<uint32_t>(item, 8), At<void*>(item, 16), 16, 7 * kGib);
      return 0;
    }
    if (request != 0xc0286440 || At<uint32_t>(argument, 8) != 1) return EINVAL;
    if (wedged) return ECANCELED;
    Reply(At<uint32_t>(argument, 12), At<void*>(argument, 16), 8, kGib);
    return 0;
  }

  size_t tiles = 2;
  size_t phantom_regions = 0;
  bool wedged = false;
};

// A simulated node, of which the tests use one card.
class Node {
 public:
  explicit Node(const std::string& profile, NodeOpener open = OpenDrmNode)
      : driver(root, std::move(open)),
        card(sim::Create(profile, tree.Path()).value().front()),
        kernel_(sim::Kernel::Start(tree.Path()).value()),
        xe_(profile == "b60") {}

  Device Look() {
    const ScanResult scan = driver.Scan().value();
    EXPECT_EQ(scan.devices.size(), 8);
    return scan.devices.at(std::ranges::find(scan.devices, card, &Device::pci_address) -
                           scan.devices.begin());
  }
  Slice Quarter() {
    const Device device = Look();
    return IntelPlanner().Plan({Mebibytes::FromGib(device.nominal_gib / 4)}, {&device}, {}).value();
  }
  void Inject(sim::Fault fault) { ASSERT_OK(sim::Inject(tree.Path(), fault, card)); }
  void Remove(const std::string& entry) { tree.Remove(card.SysfsPath(entry)); }

  std::string Iov(const std::string& entry) const {
    return card.SysfsPath((xe_ ? "sriov_admin/" : "drm/card1/prelim_iov/") + entry);
  }
  std::string MemoryQuota(int number) const {
    return Iov(absl::StrCat("vf", number, xe_ ? "/profile/vram_quota" : "/gt/lmem_quota"));
  }
  // What a crash after the first quota leaves.
  void StartSplit(uint64_t bytes) const {
    if (!xe_) {
      ASSERT_OK(root.Write(Iov("pf/auto_provisioning"), "0"));
    }
    ASSERT_OK(root.Write(MemoryQuota(1), absl::StrCat(bytes)));
  }
  std::map<std::string, std::string> Controls() const {
    std::map<std::string, std::string> values;
    for (const std::string& path : {card.SysfsPath("sriov_numvfs"), Iov("pf/auto_provisioning")}) {
      values[path] = root.Read(path).value_or("absent");
    }
    for (int number = 1; number <= 7; ++number) {
      const std::string folder = Iov(absl::StrCat("vf", number, xe_ ? "/profile/" : "/gt/"));
      const std::vector<std::string> files = root.List(folder).value();
      for (const std::string& file : files)
        values[folder + file] = root.Read(folder + file).value();
    }
    return values;
  }

  const FileTree tree;
  const HostRoot root = tree.root();
  IntelDriver driver;
  const PciAddress card;

 private:
  std::unique_ptr<sim::Kernel> kernel_;
  bool xe_;
};

NodeOpener Answering(const FakeDrm& drm) {
  return [&drm](const std::string&) { return Ioctl(std::bind_front(&FakeDrm::Call, &drm)); };
}

class EitherDriver : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(Intel, EitherDriver, testing::Values("flex170", "b60"));

TEST_P(EitherDriver, TheQueryGivesTheMemoryAndTellsOfAWedgedCard) {
  FakeDrm drm;
  Node node(GetParam(), Answering(drm));
  EXPECT_EQ(node.Look().memory, Mebibytes::FromGib(16));
  EXPECT_EQ(node.Look().readings.memory_used, Mebibytes::FromGib(2));

  drm.wedged = true;
  node.Remove(GetParam() == "b60" ? "tile0" : "drm/card1/lmem_total_bytes");
  EXPECT_THAT(node.Look().health.reason, HasSubstr("wedged"));
  EXPECT_EQ(node.Look().memory, Mebibytes::FromGib(16));
}

TEST_P(EitherDriver, AnIntegratedGpuIsOnlyServedWhole) {
  const FakeDrm drm{.tiles = 0};
  const Device device = Node(GetParam(), Answering(drm)).Look();
  EXPECT_TRUE(device.health.healthy());
  EXPECT_THAT(device.unsliceable, HasSubstr("integrated"));
}

TEST_P(EitherDriver, ReleaseRestoresWhatASplitChanged) {
  Node node(GetParam());
  const auto first = node.Controls();
  const Slice slice = node.Quarter();
  ASSERT_OK(node.driver.CreatePartition(node.Look(), slice));
  const Device split = node.Look();
  EXPECT_THAT(split.partitions, ElementsAre(Key("sriov-4")));
  EXPECT_EQ(node.root.ReadNumber(node.MemoryQuota(4)).value(), slice.memory.bytes());
  EXPECT_EQ(IntelPlanner().SliceEdits(split, slice).value().nodes.front().host_path,
            "/dev/dri/renderD136");
  EXPECT_TRUE(node.root.Exists("/dev/dri/renderD136"));

  ASSERT_OK(node.driver.DestroyPartition(split, slice));
  EXPECT_EQ(node.Controls(), first);
  EXPECT_FALSE(node.root.Exists("/dev/dri/renderD136"));
  EXPECT_OK(node.driver.DestroyPartition(node.Look(), slice));
}

TEST_P(EitherDriver, AHalfMadeSplitIsUndoneOrFinished) {
  Node node(GetParam());
  const auto first = node.Controls();
  const Slice slice = node.Quarter();
  node.StartSplit(slice.memory.bytes());
  EXPECT_THAT(node.Look().partitions, ElementsAre(Key("sriov-unfinished")));
  ASSERT_OK(node.driver.DestroyPartition(node.Look(), slice));
  EXPECT_EQ(node.Controls(), first);

  node.StartSplit(slice.memory.bytes());
  ASSERT_OK(node.driver.CreatePartition(node.Look(), slice));
  EXPECT_THAT(node.Look().partitions, ElementsAre(Key("sriov-4")));
}

TEST_P(EitherDriver, AnAdministratorsQuotasAndFunctionsAreLeftAlone) {
  Node node(GetParam());
  const Slice slice = node.Quarter();
  const auto expect_untouched = [&] {
    const auto before = node.Controls();
    EXPECT_TRUE(absl::IsAlreadyExists(node.driver.CreatePartition(node.Look(), slice)));
    EXPECT_OK(node.driver.DestroyPartition(node.Look(), slice));
    EXPECT_EQ(node.Controls(), before);
  };
  node.StartSplit(kGib);
  expect_untouched();

  Slice other = slice;
  other.memory = Mebibytes::FromGib(1);
  other.partition = "sriov-2";
  other.attributes.Set("functions", 2);
  ASSERT_OK(node.driver.CreatePartition(node.Look(), other));
  expect_untouched();
}

TEST_P(EitherDriver, ARefusedSplitIsUndone) {
  Node node(GetParam());
  const auto first = node.Controls();
  Slice slice = node.Quarter();
  slice.memory += slice.memory;
  EXPECT_THAT(node.driver.CreatePartition(node.Look(), slice), FailsWith("refused 4 functions"));
  EXPECT_EQ(node.Controls(), first);
}

TEST_P(EitherDriver, AFaultComesAndGoesAndTheSplitStays) {
  Node node(GetParam());
  ASSERT_OK(node.driver.CreatePartition(node.Look(), node.Quarter()));
  node.Inject(sim::Fault::kFail);
  EXPECT_THAT(node.Look().health.reason,
              HasSubstr(GetParam() == "b60" ? "survivability" : "fatal PCIe"));
  node.Inject(sim::Fault::kHeal);
  EXPECT_TRUE(node.Look().health.healthy());
  EXPECT_THAT(node.Look().partitions, ElementsAre(Key("sriov-4")));
}

TEST(IntelDriver, ManualProvisioningStaysOffAfterASplit) {
  Node node("flex170");
  node.StartSplit(0);
  const auto first = node.Controls();
  const Slice slice = node.Quarter();
  ASSERT_OK(node.driver.CreatePartition(node.Look(), slice));
  ASSERT_OK(node.driver.DestroyPartition(node.Look(), slice));
  EXPECT_EQ(node.Controls(), first);
}

TEST(IntelDriver, EccShrinksTheFunctions) {
  Node node("flex170");
  ASSERT_OK(
      node.root.Write(node.card.SysfsPath("drm/card1/lmem_total_bytes"), absl::StrCat(14 * kGib)));
  EXPECT_EQ(node.Quarter().memory, Mebibytes(3384));
}

TEST(IntelDriver, ACardWhoseFunctionsWouldGetNoNodesIsShared) {
  Node node("flex170");
  ASSERT_OK(node.root.Write(node.card.SysfsPath("sriov_drivers_autoprobe"), "0"));
  EXPECT_THAT(node.Quarter().partition, IsEmpty());
}

TEST(IntelDriver, SysfsDescribesACardThatAnswersNoQuery) {
  Node node("max1550");
  const Device device = node.Look();
  EXPECT_EQ(device.resource, "gpu.intel.com/i915");
  EXPECT_EQ(device.nominal_gib, 128);
  EXPECT_EQ(device.attributes.Number("tiles"), 2);
  EXPECT_EQ(device.readings.temperature_celsius, 43);
  EXPECT_THAT(device.device_nodes, ElementsAre("/dev/dri/renderD128", "/dev/dri/card1"));
  EXPECT_THAT(node.driver.Scan()->problems, IsEmpty());
}

TEST(IntelDriver, AGarbledReplyLeavesTheCardWhole) {
  const FakeDrm drm{.phantom_regions = 1};
  Node node("max1550", Answering(drm));
  node.Remove("drm/card1/lmem_total_bytes");
  EXPECT_THAT(node.Look().unsliceable, HasSubstr("cut short"));
}

TEST(IntelDriver, AGarbledFunctionCountMakesTheHealthUnknown) {
  const FileTree tree = {{"/sys/bus/pci/devices/0000:03:00.0/vendor", "0x8086"},
                         {"/sys/bus/pci/devices/0000:03:00.0/device", "0x56c0"},
                         {"/sys/bus/pci/devices/0000:03:00.0/class", "0x038000"},
                         {"/sys/bus/pci/devices/0000:03:00.0/sriov_numvfs", "many"}};
  tree.Link("/sys/bus/pci/devices/0000:03:00.0/driver", "i915");
  EXPECT_EQ(IntelDriver(tree.root(), OpenDrmNode).Scan()->devices.at(0).health.state,
            Health::State::kUnknown);
}

TEST(IntelDriver, ACardWithoutDriverIsNamed) {
  Node node("max1550");
  node.Remove("driver");
  EXPECT_THAT(Texts(node.driver.Scan()->problems),
              ElementsAre(HasSubstr(node.card.ToString() + " has no driver")));
}

TEST(IntelDriver, AHungCardDoesNotHideTheOthers) {
  Node node("max1550");
  const Device before = node.Look();
  node.Inject(sim::Fault::kHang);
  const ScanResult scan = node.driver.Scan().value();
  EXPECT_EQ(std::ranges::count(scan.devices, Health(), &Device::health), 7);
  EXPECT_EQ(node.Look().health.state, Health::State::kUnknown);
  EXPECT_EQ(node.Look().attributes, before.attributes);
  node.Inject(sim::Fault::kHeal);
}

TEST(IntelDriver, NoNodeStaysOpenAfterAScan) {
  const auto token = std::make_shared<int>(ENOTTY);
  Node node("max1550",
            [&](const std::string&) { return Ioctl([token](uint32_t, void*) { return *token; }); });
  node.Look();
  EXPECT_EQ(token.use_count(), 1);
}

}  // namespace
}  // namespace accelslice::intel
