#include "backends/kunlun/driver.h"

#include <array>
#include <filesystem>

#include "backends/kunlun/backend.h"
#include "backends/kunlun/planner.h"
#include "tests/sim/hardware/kernel.h"
#include "tests/sim/hardware/kunlun/state.h"
#include "tests/unit/backends/problem_texts.h"
#include "tests/unit/file_tree.h"
#include "tests/unit/status_matchers.h"

namespace accelslice::kunlun {
namespace {

using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Optional;
using ::testing::Pair;
using ::testing::SizeIs;

constexpr char kLibrary[] = "/usr/local/xpu/lib64/libxpuml.so.1";
// First on the bus, and third to be probed.
constexpr PciAddress kCard{.bus = 0x03};

auto HasNodes(const std::string& own) {
  return Field(&ContainerEdits::nodes,
               ElementsAre(DeviceNode{own, own}, DeviceNode{"/dev/xpuctrl", "/dev/xpuctrl"}));
}

class KunlunNode : public ::testing::Test {
 protected:
  void Boot(const std::string& profile = "p800") {
    ASSERT_OK(sim::Create(profile, tree_.Path()));
    kernel_ = sim::Kernel::Start(tree_.Path()).value();
  }

  Device Card() { return driver_.Scan().value().devices.at(0); }
  static std::string File(const std::string& name) {
    return sim::xpu::CardFile(kCard.ToString(), name);
  }

  void Move(const std::string& from, const std::string& to) {
    std::filesystem::rename(tree_.Path(from), tree_.Path(to));
  }

  Slice Plan(int gib, std::vector<const Slice*> granted = {}) {
    const Device card = Card();
    const std::array host = {DeviceUsage{&card, std::move(granted)}};
    return planner_.Plan({Mebibytes::FromGib(gib)}, host[0], host).value();
  }

  FileTree tree_;
  std::unique_ptr<sim::Kernel> kernel_;
  KunlunDriver driver_{tree_.root()};
  KunlunPlanner planner_;
};

TEST_F(KunlunNode, AHostWithoutCardsNeedsNoLibrary) {
  EXPECT_THAT(driver_.Scan().value().devices, IsEmpty());
}

TEST_F(KunlunNode, DescribesEightP800s) {
  Boot();
  const ScanResult scan = driver_.Scan().value();
  EXPECT_THAT(scan.problems, IsEmpty());
  ASSERT_THAT(scan.devices, SizeIs(8));
  const Device& card = scan.devices[0];
  EXPECT_EQ(card.id.str(), "kunlun-78DDE6E5FD29F054");
  EXPECT_EQ(card.model, "P800 OAM");
  EXPECT_EQ(card.nominal_gib, 96);
  EXPECT_EQ(card.unsliceable, "");
  EXPECT_EQ(card.health, Health());
  EXPECT_EQ(card.readings.power_watts, 85);
  const ContainerEdits edits = planner_.WholeEdits(std::array{&card});
  EXPECT_THAT(edits, HasNodes("/dev/xpu2"));
  EXPECT_THAT(edits.mounts, ElementsAre(Mount{"/usr/local/xpu", "/usr/local/xpu"}));
  EXPECT_EQ(edits.guards.at("CXPU_VISIBLE_DEVICES"), "void");
}

TEST_F(KunlunNode, AWingIsCloserThanACrossLinkAndThatThanPcie) {
  Boot();
  std::vector<Device> cards = driver_.Scan().value().devices;
  const auto cost = [&](int a, int b) { return planner_.LinkCost(cards[a], cards[b]); };
  EXPECT_LT(cost(0, 3), cost(0, 4));
  EXPECT_LT(cost(0, 4), cost(0, 5));
  ASSERT_OK(sim::Inject(tree_.Path(), sim::Fault::kRemove, kCard));
  cards = driver_.Scan().value().devices;
  ASSERT_THAT(cards, SizeIs(7));
  EXPECT_LT(cost(0, 2), cost(2, 3));
}

TEST_F(KunlunNode, SplitsGivesEachSliceItsOwnNodeAndRejoins) {
  Boot();
  const Slice first = Plan(24);
  const Slice second = Plan(24, {&first});
  EXPECT_THAT(planner_.SliceEdits(Card(), first), FailsWith("has no device node"));
  ASSERT_OK(driver_.CreatePartition(Card(), first));
  EXPECT_THAT(driver_.Scan().value().devices, SizeIs(8));
  EXPECT_THAT(planner_.SliceEdits(Card(), first).value(), HasNodes("/dev/xpu8"));
  EXPECT_THAT(planner_.SliceEdits(Card(), second).value(), HasNodes("/dev/xpu9"));
  ASSERT_OK(driver_.DestroyPartition(Card(), second));
  EXPECT_THAT(Card().partitions, IsEmpty());
  EXPECT_FALSE(tree_.root().Exists("/dev/xpu8"));
  EXPECT_OK(driver_.DestroyPartition(Card(), second));
}

TEST_F(KunlunNode, AnR300KeepsItsSizeAndIdWhenFirstSeenSplit) {
  Boot("r300");
  const Device whole = Card();
  EXPECT_THAT(whole.device_nodes, ElementsAre("/dev/xpu2", "/dev/xpuctrl"));
  EXPECT_EQ(whole.readings.power_watts, 40);
  ASSERT_OK(driver_.CreatePartition(whole, Plan(8)));
  const Device split = KunlunDriver(tree_.root()).Scan().value().devices.at(0);
  EXPECT_TRUE(split.partitions.contains("sriov-3"));
  EXPECT_EQ(split.id, whole.id);
  EXPECT_EQ(split.memory, whole.memory);
}

TEST_F(KunlunNode, LeavesAnotherSplitAlone) {
  Boot();
  const Slice quarter = Plan(24);
  ASSERT_OK(driver_.CreatePartition(Card(), Plan(48)));
  EXPECT_TRUE(absl::IsAlreadyExists(driver_.CreatePartition(Card(), quarter)));
  EXPECT_OK(driver_.DestroyPartition(Card(), quarter));
  EXPECT_TRUE(Card().partitions.contains("sriov-2"));
  EXPECT_THAT(driver_.CreatePartition(Card(), {.partition = "sriov-3"}),
              FailsWith("takes no partition"));
}

TEST_F(KunlunNode, AnOpenCardIsNotRejoined) {
  Boot();
  const Slice slice = Plan(24);
  ASSERT_OK(driver_.CreatePartition(Card(), slice));
  tree_.Write(File("busy"), "");
  EXPECT_THAT(driver_.DestroyPartition(Card(), slice), FailsWith("in use"));
  EXPECT_THAT(Card().partitions, SizeIs(1));
}

TEST_F(KunlunNode, SplitsThroughSysfsIfTheLibraryCannot) {
  Boot();
  tree_.HideSymbol(kLibrary, "xpumlDeviceSetSriovVfNum");
  const Slice slice = Plan(48);
  tree_.Write(File("busy"), "");
  EXPECT_THAT(driver_.CreatePartition(Card(), slice), FailsWith("kept 0 functions"));
  tree_.Remove(File("busy"));
  ASSERT_OK(driver_.CreatePartition(Card(), slice));
  EXPECT_OK(planner_.SliceEdits(Card(), slice));
}

TEST_F(KunlunNode, AFailedCardHealsWithItsSplit) {
  Boot();
  ASSERT_OK(driver_.CreatePartition(Card(), Plan(24)));
  const Device before = Card();
  ASSERT_OK(sim::Inject(tree_.Path(), sim::Fault::kFail, kCard));
  EXPECT_EQ(Card().health, Health::Unhealthy("0000:03:00.0 is in the error state"));
  ASSERT_OK(sim::Inject(tree_.Path(), sim::Fault::kRemove, kCard));
  EXPECT_NE(Card().id, before.id);
  ASSERT_OK(sim::Inject(tree_.Path(), sim::Fault::kHeal, kCard));
  EXPECT_EQ(Card().health, Health());
  EXPECT_EQ(Card().partitions, before.partitions);
  tree_.Write(File("ecc"), "2");
  EXPECT_EQ(Card().health, Health::Unhealthy("uncorrected ECC errors: 2"));
}

TEST_F(KunlunNode, AnUnreadableSplitMakesHealthUnknown) {
  Boot();
  kernel_.reset();
  tree_.Write(kCard.SysfsPath("sriov_numvfs"), "many");
  EXPECT_EQ(Card().health.state, Health::State::kUnknown);
}

TEST_F(KunlunNode, ACardWithoutSriovIsServedWhole) {
  Boot();
  tree_.Remove(kCard.SysfsPath("sriov_totalvfs"));
  EXPECT_THAT(Card().unsliceable, HasSubstr("offers 0 SR-IOV functions"));
}

TEST_F(KunlunNode, NamesACardWithoutADriver) {
  Boot();
  tree_.Remove(kCard.SysfsPath("driver"));
  EXPECT_THAT(Texts(driver_.Scan().value().problems),
              ElementsAre(HasSubstr("03:00.0 has no driver")));
}

TEST_F(KunlunNode, NamesMissingSymbolsAndStillListsTheCards) {
  Boot();
  tree_.HideSymbol(kLibrary, "xpumlDeviceGetSerial");
  tree_.HideSymbol(kLibrary, "xpumlDeviceGetPowerUsage");
  EXPECT_THAT(Texts(driver_.Scan().value().problems),
              ElementsAre(HasSubstr("GetSerial"), HasSubstr("GetPowerUsage")));
  EXPECT_EQ(Card().id, DeviceId::FromAddress("kunlun", kCard));
  EXPECT_EQ(Card().readings.power_watts, std::nullopt);
  EXPECT_EQ(Card().health, Health());
}

TEST_F(KunlunNode, AReleaseWithoutTheStateAndNodeCallsStillServesTheCards) {
  Boot("r300");
  tree_.HideSymbol(kLibrary, "xpumlDeviceGetState");
  tree_.HideSymbol(kLibrary, "xpumlDeviceGetId");
  EXPECT_THAT(driver_.Scan().value().problems, SizeIs(2));
  EXPECT_EQ(Card().health, Health());
  EXPECT_THAT(Card().device_nodes, ElementsAre("/dev/xpu2", "/dev/xpuctrl"));
}

TEST_F(KunlunNode, FindsTheLibraryInTheRuntimesSoDirectory) {
  Boot();
  Move("/usr/local/xpu/lib64", "/usr/local/xpu/so");
  tree_.Write("/usr/lib64/libxpuml.so.1", "left behind by an upgrade");
  EXPECT_EQ(Card().health, Health());
}

TEST_F(KunlunNode, FollowsAbsoluteLinksToTheLibraryAndTheMounts) {
  Boot();
  Move("/usr/local/xpu", "/xre");
  tree_.Link("/usr/local/xpu", "/xre");
  tree_.Write("/xre/bin/xpu-smi", "");
  tree_.Link("/usr/local/bin/xpu-smi", "/usr/local/xpu/bin/xpu-smi");
  const Device card = Card();
  EXPECT_THAT(planner_.WholeEdits(std::array{&card}).mounts,
              ElementsAre(Mount{"/usr/local/xpu", "/usr/local/xpu"},
                          Mount{"/usr/local/bin/xpu-smi", "/usr/local/bin/xpu-smi"}));
}

TEST_F(KunlunNode, MountsTheManagementLibraryOfEitherCpu) {
  Boot();
  const std::string x86 = "/lib/x86_64-linux-gnu/libxpunvidia-ml.so.1";
  const std::string arm = "/lib/aarch64-linux-gnu/libxpunvidia-ml.so.1";
  tree_.Write(x86, "");
  tree_.Write(arm, "");
  const Device card = Card();
  EXPECT_THAT(planner_.WholeEdits(std::array{&card}).mounts,
              testing::IsSupersetOf({Mount{x86, x86}, Mount{arm, arm}}));
}

TEST_F(KunlunNode, LooksOnlyInAConfiguredDirectory) {
  Boot();
  const auto scan = [&](const char* path) {
    return MakeBackend().make_driver(tree_.root(), {{kLibraryPathSetting, path}})->Scan();
  };
  EXPECT_THAT(scan("/xre"), FailsWith("/xre/so/libxpuml.so.1"));
  Move("/usr/local/xpu", "/xre");
  for (const char* path : {"/xre", "/xre/lib64"}) {
    EXPECT_THAT(scan(path).value().devices, SizeIs(8)) << path;
  }
}

TEST_F(KunlunNode, WithoutMountsAContainerGetsOnlyNodesAndTheGuard) {
  Boot();
  const Slice slice = Plan(24);
  KunlunDriver driver(tree_.root(), {{kMountsSetting, kNoMounts}});
  const Device whole = driver.Scan().value().devices.at(0);
  ASSERT_OK(driver.CreatePartition(whole, slice));
  const Device split = driver.Scan().value().devices.at(0);
  for (const ContainerEdits& edits :
       {planner_.WholeEdits(std::array{&whole}), planner_.SliceEdits(split, slice).value()}) {
    EXPECT_THAT(edits.mounts, IsEmpty());
    EXPECT_THAT(edits.nodes, SizeIs(2));
    EXPECT_EQ(edits.guards.at("CXPU_VISIBLE_DEVICES"), "void");
  }
}

TEST_F(KunlunNode, FollowsAnUpgradeBetweenTwoScans) {
  Boot();
  tree_.Write(kCard.SysfsPath("sriov_totalvfs"), "0");
  ASSERT_NE(Card().unsliceable, "");
  tree_.Write(kCard.SysfsPath("sriov_totalvfs"), "4");
  tree_.Write(sim::xpu::kVersionFile, "5.19.0.0");
  tree_.Write("/usr/local/bin/xpu-smi", "");
  const Device card = Card();
  EXPECT_EQ(card.unsliceable, "");
  EXPECT_EQ(card.driver_version, "5.19.0.0");
  EXPECT_THAT(planner_.WholeEdits(std::array{&card}).mounts, SizeIs(2));
}

TEST_F(KunlunNode, AsksForANewWorkerWhileTheLibraryLacksABoundCard) {
  Boot();
  const std::string record = absl::StrCat(sim::xpu::kFunctions, "/", kCard.ToString());
  Move(record, "/booting");
  const ScanResult early = driver_.Scan().value();
  EXPECT_TRUE(early.needs_new_worker);
  EXPECT_EQ(early.devices.at(1).health, Health());
  Move("/booting", record);
  EXPECT_FALSE(driver_.Scan().value().needs_new_worker);
  EXPECT_EQ(Card().health, Health());
}

TEST_F(KunlunNode, MeasuresEachSlicesFunctionAndEachProcess) {
  Boot();
  const auto used_by = [&](const Slice& slice) {
    return Card().consumption_by_partition.at(planner_.MeasuredPartition(slice));
  };
  tree_.Write(sim::xpu::ProcessesFile("0000:03:00.0"), "4100 50000 70");
  EXPECT_EQ(used_by(Plan(96)), (Consumption{Mebibytes(50000), 70}));
  tree_.Remove(sim::xpu::ProcessesFile("0000:03:00.0"));

  const Slice first = Plan(24);
  const Slice second = Plan(24, {&first});
  ASSERT_OK(driver_.CreatePartition(Card(), first));
  tree_.Write(sim::xpu::ProcessesFile("0000:03:00.2"), "4200 1000 60\n4201 500 20");
  EXPECT_EQ(used_by(first), (Consumption{Mebibytes(0), 0}));
  EXPECT_EQ(used_by(second), (Consumption{Mebibytes(1500), 20}));
  EXPECT_EQ(Card().readings.memory_used, Mebibytes(1500));
  EXPECT_THAT(Card().consumption_by_process,
              Optional(ElementsAre(Pair(4200, Consumption{Mebibytes(1000)}),
                                   Pair(4201, Consumption{Mebibytes(500)}))));
  tree_.Write(sim::xpu::ProcessesFile("0000:03:00.1"), "0 1000 0");
  EXPECT_FALSE(Card().consumption_by_process.has_value());
}

TEST_F(KunlunNode, ScanFailsWithoutAUsableLibrary) {
  Boot();
  tree_.HideSymbol(kLibrary, "xpumlDeviceGetPciInfo");
  EXPECT_THAT(driver_.Scan(), FailsWith("no symbol xpumlDeviceGetPciInfo"));
  tree_.Remove("/dev/xpuctrl");
  EXPECT_THAT(driver_.Scan(), FailsWith("driver is not loaded"));
  tree_.Remove(kLibrary);
  EXPECT_THAT(driver_.Scan(), FailsWith("libxpuml.so.1"));
}

}  // namespace
}  // namespace accelslice::kunlun
