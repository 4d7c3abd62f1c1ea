#include "backends/intel/driver.h"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <memory>

#include "tests/unit/backends/intel/node.h"
#include "tests/unit/backends/problem_texts.h"

namespace accelslice::intel {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Key;
using ::testing::Pair;
using namespace std::chrono_literals;

class EitherDriver : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(Intel, EitherDriver, testing::Values("flex170", "b60"));

TEST_P(EitherDriver, TheQueryGivesTheMemoryAndTellsOfAWedgedCard) {
  FakeDrm drm;
  Node node(GetParam(), Answering(drm));
  EXPECT_EQ(node.Look().memory, Mebibytes::FromGib(16));
  EXPECT_EQ(node.Look().readings.memory_used, Mebibytes::FromGib(2));

  drm.wedged = true;
  node.RemoveListedSize();
  EXPECT_THAT(node.Look().health.reason, HasSubstr("wedged"));
  EXPECT_EQ(node.Look().memory, Mebibytes::FromGib(16));
}

TEST_P(EitherDriver, AnIntegratedGpuIsOnlyServedWhole) {
  const FakeDrm drm{.tiles = 0};
  const Device device = Node(GetParam(), Answering(drm)).Look();
  EXPECT_TRUE(device.health.healthy());
  EXPECT_TRUE(device.integrated);
  EXPECT_THAT(device.unsliceable, HasSubstr("integrated"));
}

// Counts how often the first card's node is opened.
NodeOpener Counting(const FakeDrm& drm, std::atomic<int>& opened) {
  return [&drm, &opened](const std::string& path) {
    if (path.ends_with("renderD128")) ++opened;
    return Answering(drm)(path);
  };
}

TEST_P(EitherDriver, ASuspendedCardIsHealthyAndLeftAsleep) {
  const FakeDrm drm;
  std::atomic<int> opened = 0;
  Node node(GetParam(), Counting(drm, opened));
  node.Write("power/runtime_status", "suspended");
  const Device asleep = node.Look();
  EXPECT_EQ(opened, 0);
  EXPECT_EQ(asleep.health, Health());
  EXPECT_EQ(asleep.readings.temperature_celsius, std::nullopt);
  EXPECT_EQ(node.Quarter().partition, "sriov-4");

  node.Inject(sim::Fault::kFail);
  EXPECT_EQ(node.Look().health.state, Health::State::kUnhealthy);
  EXPECT_EQ(opened, 0);

  node.Write("power/runtime_status", "active");
  EXPECT_EQ(node.Look().readings.temperature_celsius, 43);
  EXPECT_EQ(opened, 1);
}

TEST_P(EitherDriver, ASuspendedCardThatListsNoSizeIsAskedOnceUntilItsDriverIsReloaded) {
  FakeDrm drm;
  std::atomic<int> opened = 0;
  Node node(GetParam(), Counting(drm, opened));
  node.RemoveListedSize();
  node.Write("power/runtime_status", "suspended");
  for (int scan = 0; scan < 3; ++scan) EXPECT_EQ(node.Look().nominal_gib, 16);
  EXPECT_EQ(opened, 1);

  drm.tiles = 1;
  node.ReloadDriver();
  EXPECT_EQ(node.Look().nominal_gib, 8);
}

TEST_P(EitherDriver, AWedgedCardStaysUnhealthyWhileItSleepsUntilItRecovers) {
  FakeDrm drm{.wedged = true};
  Node node(GetParam(), Answering(drm));
  node.Look();
  node.Write("power/runtime_status", "suspended");
  EXPECT_THAT(node.Look().health.reason, HasSubstr("wedged"));
  drm.wedged = false;
  EXPECT_EQ(node.Look().health, Health());
}

TEST_P(EitherDriver, NothingFromBeforeAReloadDescribesTheCardAfterIt) {
  FakeDrm drm;
  Node node(GetParam(), Answering(drm));
  node.RemoveListedSize();
  ASSERT_EQ(node.Look().nominal_gib, 16);

  drm.wedged = true;
  node.ReloadDriver();
  node.Remove("drm/card1");
  node.Write("drm/card0/dev", "226:0");
  node.tree.Write("/dev/dri/card0", "");
  node.Write("driver/module/version", "2.0");
  const Device device = node.Look();
  EXPECT_EQ(device.nominal_gib, 0);
  EXPECT_EQ(device.driver_version, "2.0");
  EXPECT_THAT(device.device_nodes, ElementsAre("/dev/dri/renderD128", "/dev/dri/card0"));
  drm.wedged = false;
  EXPECT_EQ(node.Look().health, Health());
}

TEST_P(EitherDriver, AFunctionIsLinkedByItsOwnAddress) {
  Node node(GetParam());
  Slice slice = node.Quarter();
  slice.attributes.Set("function", 1);
  ASSERT_OK(node.driver.CreatePartition(node.Look(), slice));
  EXPECT_THAT(IntelPlanner().SliceEdits(node.Look(), slice).value().links,
              ElementsAre(Pair("/dev/dri/by-path/pci-0000:63:00.2-card", "../card10"),
                          Pair("/dev/dri/by-path/pci-0000:63:00.2-render", "../renderD137")));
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

TEST(IntelDriver, AnIrisXeBesideAnArcIsKnownAsIntegratedWithoutAQuery) {
  Node node("a770-iris");
  const Device arc = node.Look();
  node.card = node.cards.back();
  const Device iris = node.Look();
  EXPECT_EQ(arc.nominal_gib, 16);
  EXPECT_FALSE(arc.integrated);
  EXPECT_EQ(iris.model, "0x46a6");
  EXPECT_TRUE(iris.integrated);
  EXPECT_EQ(iris.resource, arc.resource);
  EXPECT_EQ(iris.health, Health());
}

TEST(IntelDriver, AtTheIntegratedAddressOnlyAKnownDiscreteCardIsNotIntegrated) {
  const std::string card = "/sys/bus/pci/devices/0000:00:02.0";
  const FileTree tree = {{card + "/vendor", "0x8086"}, {card + "/class", "0x030000"}};
  tree.Link(card + "/driver", "i915");
  for (const auto& [id, integrated] : {std::pair("0x7d55", true), std::pair("0x56a0", false)}) {
    tree.Write(card + "/device", id);
    EXPECT_EQ(IntelDriver(tree.root(), OpenDrmNode).Scan()->devices.at(0).integrated, integrated);
  }
}

TEST(IntelDriver, AnIdleCardIsLeftAloneForLongEnoughToFallAsleep) {
  const FakeDrm drm;
  std::atomic<int> opened = 0;
  Node node("flex170", Counting(drm, opened));
  node.Look();
  node.Look();
  opened = 0;
  EXPECT_EQ(node.Look(5s).readings.memory_used, Mebibytes::FromGib(2));
  EXPECT_EQ(opened, 0);
  node.Look(5s);
  EXPECT_EQ(opened, 1);

  node.Write("drm/card1/clients/7/pid", "100");
  node.Look(1s);
  node.Look(1s);
  EXPECT_EQ(opened, 2) << "a card whose use has changed is asked at the next scan";

  node.Write("power/control", "on");
  node.Look(1s);
  EXPECT_EQ(opened, 3);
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
