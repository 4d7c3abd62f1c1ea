#include "backends/nvidia/driver.h"

#include <array>
#include <filesystem>

#include "backends/nvidia/names.h"
#include "backends/nvidia/planner.h"
#include "tests/sim/hardware/nvidia/state.h"
#include "tests/sim/hardware/simulator.h"
#include "tests/unit/backends/problem_texts.h"
#include "tests/unit/file_tree.h"
#include "tests/unit/status_matchers.h"

namespace accelslice::nvidia {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Key;
using ::testing::Optional;
using ::testing::Pair;
using ::testing::SizeIs;
using enum Health::State;

// First on the bus, and third to be probed.
constexpr PciAddress kCard{.bus = 0x03};
constexpr char kVersion[] = "580.95.05";

class NvidiaNode : public ::testing::Test {
 protected:
  explicit NvidiaNode(const std::string& profile = "h100") {
    EXPECT_OK(sim::Create(profile, tree_.Path()));
  }

  ScanResult Scan() { return driver_.Scan().value(); }
  Device Card() { return Scan().devices.at(0); }
  void Set(const std::string& name, const std::string& text, const PciAddress& card = kCard) {
    tree_.Write(sim::nvidia::CardFile(card.ToString(), name), text);
  }
  std::string Get(const std::string& name) {
    return tree_.root().Read(sim::nvidia::CardFile(kCard.ToString(), name)).value();
  }
  ContainerEdits WholeEdits() {
    const Device card = Card();
    return planner_.WholeEdits(std::array{&card});
  }

  FileTree tree_;
  HealthRecord::Clock::time_point now_;
  NvidiaDriver driver_{tree_.root(), {}, [this] { return now_; }};
  NvidiaPlanner planner_;
};

TEST(NvidiaDriver, AHostWithoutCardsNeedsNoLibrary) {
  const FileTree empty;
  EXPECT_THAT(NvidiaDriver(empty.root()).Scan().value().devices, IsEmpty());
}

TEST_F(NvidiaNode, DescribesAnH100) {
  const Device card = Card();
  EXPECT_EQ(card.id.str(), "nvidia-" + card.attributes.Text(kUuid));
  EXPECT_THAT(card.id.str(), testing::StartsWith("nvidia-GPU-"));
  EXPECT_EQ(card.model, "H100 80GB HBM3");
  EXPECT_EQ(card.driver_version, kVersion);
  EXPECT_EQ(card.pci_address, kCard);
  EXPECT_EQ(card.nominal_gib, 80);
  EXPECT_EQ(card.memory, Mebibytes(81559 - 480));
  EXPECT_EQ(card.form, Form::kEither);
  EXPECT_THAT(card.device_nodes, ElementsAre("/dev/nvidia2", "/dev/nvidiactl"));
  EXPECT_EQ(card.readings.memory_used, Mebibytes(4));
  EXPECT_EQ(card.readings.power_watts, 71.5);
}

TEST_F(NvidiaNode, ACardWithoutAMemorySizeIsServedWhole) {
  Set("card", "2 0 0 6144 GPU-1 NVIDIA GB10");
  const Device card = Card();
  EXPECT_TRUE(card.health.healthy());
  EXPECT_THAT(card.unsliceable, HasSubstr("memory size is unknown"));
  EXPECT_EQ(card.readings.memory_used, std::nullopt);
}

TEST_F(NvidiaNode, AContainerGetsThePresentDriversFilesUnderTheirSonames) {
  const auto library = [](const std::string& name, const std::string& file = "") {
    return Mount{"/usr/local/nvidia/lib64/" + name, "/usr/lib64/" + (file.empty() ? name : file)};
  };
  const auto same = [](const std::string& path) { return Mount{path, path}; };
  const std::string firmware = absl::StrCat("/lib/firmware/nvidia/", kVersion);
  const ContainerEdits edits = WholeEdits();
  EXPECT_THAT(edits.mounts,
              ElementsAre(library("libcuda.so", "libcuda.so.1"), library("libcuda.so.1"),
                          library(absl::StrCat("libnvidia-gpucomp.so.", kVersion)),
                          library("libnvidia-ml.so", "libnvidia-ml.so.1"),
                          library("libnvidia-ml.so.1"), library("libnvidia-nvvm.so.4"),
                          library("libnvidia-ptxjitcompiler.so.1"), same("/usr/bin/nvidia-smi"),
                          same(firmware + "/gsp_ga10x.bin"), same(firmware + "/gsp_tu10x.bin")));
  EXPECT_EQ(edits.guards.at("NVIDIA_VISIBLE_DEVICES"), "void");
  EXPECT_THAT(edits.nodes, AllOf(SizeIs(4), Contains(DeviceNode{kUvmNodes[0], kUvmNodes[0]})));
}

TEST_F(NvidiaNode, FindsADriverInGkesLayout) {
  std::filesystem::create_directories(tree_.Path("/home/kubernetes/bin"));
  std::filesystem::rename(tree_.Path("/usr"), tree_.Path("/home/kubernetes/bin/nvidia"));
  EXPECT_THAT(WholeEdits().mounts,
              Contains(Mount{"/usr/bin/nvidia-smi", "/home/kubernetes/bin/nvidia/bin/nvidia-smi"}));
}

TEST_F(NvidiaNode, FollowsAbsoluteLinksAndPassesOverALibraryThatCannotLoad) {
  const FileTree plain;
  ASSERT_OK(sim::Create("h100", plain.Path()));
  for (const std::string path : {"/usr/lib64", "/usr/bin/nvidia-smi", "/lib/firmware"}) {
    std::filesystem::rename(tree_.Path(path), tree_.Path(path + ".real"));
    tree_.Link(path, path + ".real");
  }
  tree_.Remove("/usr/lib64.real/libcuda.so.1");
  tree_.Link("/usr/lib64.real/libcuda.so.1", absl::StrCat("/usr/lib64/libcuda.so.", kVersion));
  for (const std::string cpu : {"x86_64", "aarch64"}) {
    tree_.Write("/usr/lib/" + cpu + "-linux-gnu/libnvidia-ml.so.1", "left behind");
  }
  EXPECT_EQ(Card().driver_files,
            NvidiaDriver(plain.root()).Scan().value().devices.at(0).driver_files);
}

TEST_F(NvidiaNode, LooksOnlyInAConfiguredDirectory) {
  const auto scan = [&](const char* path) {
    return NvidiaDriver(tree_.root(), {{kLibraryPathSetting, path}}).Scan();
  };
  EXPECT_THAT(scan("/driver"), FailsWith("is missing from /driver"));
  std::filesystem::rename(tree_.Path("/usr"), tree_.Path("/driver"));
  for (const char* path : {"/driver", "/driver/lib64"}) {
    EXPECT_THAT(
        scan(path).value().devices.at(0).driver_files,
        Contains(Mount{"/usr/local/nvidia/lib64/libcuda.so.1", "/driver/lib64/libcuda.so.1"}))
        << path;
  }
}

TEST_F(NvidiaNode, AsksForANewWorkerWhileNvmlLacksABoundCard) {
  const std::string record = Get("card");
  Set("card", "");
  EXPECT_THAT(Scan().devices, SizeIs(7));
  Set("card", record);
  EXPECT_TRUE(Scan().needs_new_worker);
  ASSERT_OK(sim::Inject(tree_.Path(), sim::Fault::kRemove, kCard));
  EXPECT_FALSE(Scan().needs_new_worker);
}

TEST_F(NvidiaNode, AFailedQuestionAboutMigTakesOutOnlyACardThatNeverAnsweredIt) {
  Set("mig-code", "999");
  EXPECT_EQ(Card().health.state, kUnknown);
  Set("mig-code", "0");
  Card();
  Set("mig-code", "999");
  EXPECT_EQ(Card().health, Health());
}

TEST_F(NvidiaNode, MeasuresEachProcessFromTheHostsNamespace) {
  tree_.Link("/proc/1/ns/pid", std::filesystem::read_symlink("/proc/self/ns/pid"));
  EXPECT_THAT(Card().consumption_by_process, Optional(IsEmpty()));
  Set("processes", "4100 2048 0 0");
  EXPECT_THAT(Card().consumption_by_process,
              Optional(ElementsAre(Pair(4100, Consumption{Mebibytes(2048), 0}))));
  Set("processes", "4100 2048 0 0\n4200 512 35 0");
  EXPECT_THAT(Card().consumption_by_process,
              Optional(ElementsAre(Pair(4100, Consumption{Mebibytes(2048), 0}),
                                   Pair(4200, Consumption{Mebibytes(512), 35}))));
}

TEST_F(NvidiaNode, ProcessesAreUnknownFromAnotherNamespace) {
  tree_.Link("/proc/1/ns/pid", "pid:[1]");
  EXPECT_FALSE(Card().consumption_by_process.has_value());
}

TEST_F(NvidiaNode, AProcessWithoutSamplesFromNvmlHasNoUtilization) {
  tree_.Link("/proc/1/ns/pid", std::filesystem::read_symlink("/proc/self/ns/pid"));
  tree_.HideSymbol("/usr/lib64/libnvidia-ml.so.1", "nvmlDeviceGetProcessUtilization");
  Set("processes", "4200 512 35 0");
  EXPECT_THAT(Card().consumption_by_process,
              Optional(ElementsAre(Pair(4200, Consumption{Mebibytes(512), std::nullopt}))));
}

TEST_F(NvidiaNode, ABrokenInstallationIsNamed) {
  tree_.Write(sim::nvidia::kVersionFile, "535.261.03");
  EXPECT_THAT(driver_.Scan(), FailsWith("does not match the loaded driver"));
  tree_.Write(sim::nvidia::kVersionFile, kVersion);
  tree_.Remove(absl::StrCat("/usr/lib64/libcuda.so.", kVersion));
  EXPECT_THAT(Texts(Scan().problems), ElementsAre(HasSubstr("no libcuda.so.1")));
  tree_.Remove("/usr/lib64");
  EXPECT_THAT(NvidiaDriver(tree_.root()).Scan(), FailsWith("libnvidia-ml.so.1 is missing"));
}

TEST_F(NvidiaNode, UvmNodesAreMadeFromTheirNumbersIfTheModuleIsLoaded) {
  tree_.Remove(kUvmNodes[1]);
  EXPECT_THAT(WholeEdits().nodes, Contains(DeviceNode{kUvmNodes[1], kUvmNodes[1], {{121, 1}}}));
  tree_.Replace("/proc/devices", "121 nvidia-uvm\n", "");
  EXPECT_THAT(Card().health.reason, HasSubstr("nvidia-uvm module"));
}

TEST_F(NvidiaNode, ACardOfAnotherDriverOrOutOfReachHidesNoOther) {
  const PciAddress passed_through = {.bus = 0x23};
  tree_.Remove(passed_through.SysfsPath("driver"));
  tree_.Link(passed_through.SysfsPath("driver"), "vfio-pci");
  Set("card", "", passed_through);
  Set("code", "15");
  const ScanResult scan = Scan();
  EXPECT_THAT(scan.devices, SizeIs(6));
  ASSERT_THAT(Texts(scan.problems), ElementsAre(HasSubstr("vfio-pci"), HasSubstr("off the bus")));
  EXPECT_EQ(scan.problems[1].unserved_card, kCard);
  Set("code", "0");
  EXPECT_THAT(Scan().devices, SizeIs(7));
}

TEST_F(NvidiaNode, MoreLinksCostLessAndAnyCostsLessThanPcie) {
  // In PCI order: two cards behind one PCIe switch, two behind another, then the other socket.
  for (const uint32_t bus : {0x03, 0x23, 0x43, 0x63}) Set("links", "", {.bus = bus});
  Set("links", "0000:e3:00.0 0000:e3:00.0 down");
  Set("links", "0000:03:00.0 0000:03:00.0", {.bus = 0xe3});
  const std::vector<Device> cards = Scan().devices;
  const auto cost = [&](int a, int b) { return planner_.LinkCost(cards.at(a), cards.at(b)); };
  const std::array costs = {cost(4, 5), cost(0, 7), cost(0, 1), cost(0, 2), cost(0, 4)};
  EXPECT_EQ(std::ranges::adjacent_find(costs, std::greater_equal()), costs.end())
      << testing::PrintToString(costs);
  EXPECT_THAT(cards[4].fabric_peers, SizeIs(2));
}

TEST_F(NvidiaNode, AProgramsOwnXidsLeaveTheCardInService) {
  Card();
  Set("xids", "13 31 43 45 68 94");
  EXPECT_TRUE(Card().health.healthy());
}

TEST_F(NvidiaNode, ACardReturnsOnceTheResetThatTheDriverAskedForIsDone) {
  Card();
  ASSERT_OK(sim::Inject(tree_.Path(), sim::Fault::kFail, kCard));
  now_ += 2 * HealthRecord::kQuietTime;
  EXPECT_THAT(Card().health.reason, HasSubstr("needs a reset, after Xid 48"));
  EXPECT_TRUE(Scan().devices.at(1).health.healthy());
  Set("recovery", "0");
  EXPECT_TRUE(Card().health.healthy());
}

TEST_F(NvidiaNode, UnderAnOldDriverACardReturnsAfterAQuietTime) {
  Set("recovery", "");
  EXPECT_TRUE(Card().health.healthy());
  Set("xids", "74");
  EXPECT_THAT(Card().health.reason, HasSubstr("Xid 74 (an NVLink error)"));
  now_ += HealthRecord::kQuietTime - std::chrono::seconds(1);
  EXPECT_EQ(Card().health.state, kUnhealthy);
  now_ += std::chrono::seconds(1);
  EXPECT_TRUE(Card().health.healthy());
  Set("rows-failed", "1");
  EXPECT_THAT(Card().health.reason, HasSubstr("replace the card"));
}

TEST_F(NvidiaNode, LetsGoOfTheDriverForAResetUnlessComingBackWouldBeSlow) {
  tree_.Write(sim::nvidia::kSessionFile, "");
  const auto holds_driver = [&] {
    Card();
    return tree_.root().Exists(sim::nvidia::kSessionFile);
  };
  EXPECT_TRUE(holds_driver());
  Set("recovery", "1");
  EXPECT_FALSE(holds_driver());
  Set("persistent", "0", {.bus = 0x23});
  EXPECT_TRUE(holds_driver());
}

TEST_F(NvidiaNode, ALostCardIsUnhealthy) {
  Card();
  Set("code", "15");
  const Health health = Card().health;
  EXPECT_EQ(health.state, kUnhealthy);
  EXPECT_THAT(health.reason, HasSubstr("fallen off the bus"));
}

class MigNode : public NvidiaNode {
 protected:
  MigNode() : NvidiaNode("a100-mig") {}

  Slice Plan(int gib) {
    const Device card = Card();
    return planner_.Plan({Mebibytes::FromGib(gib)}, {&card}, {}).value();
  }
};

TEST_F(MigNode, ASliceGetsItsCardsNodeAndTwoCapabilities) {
  EXPECT_EQ(Card().form, Form::kSliced);
  const Slice slice = Plan(20);
  ASSERT_OK(driver_.CreatePartition(Card(), slice));
  EXPECT_EQ(Get("instances"), "9 4 3");
  const ContainerEdits edits = planner_.SliceEdits(Card(), slice).value();
  // GPU instance 2 of the card with minor 2.
  const auto capability = [](int minor) {
    const std::string path = absl::StrCat("/dev/nvidia-caps/nvidia-cap", minor);
    return DeviceNode{path, path, {{122, minor}}};
  };
  EXPECT_THAT(edits.nodes, AllOf(SizeIs(6), Contains(DeviceNode{"/dev/nvidia2", "/dev/nvidia2"}),
                                 Contains(capability(291)), Contains(capability(292))));
  EXPECT_THAT(edits.mounts, Contains(Mount{"/usr/local/nvidia/lib64/libcuda.so.1",
                                           "/run/nvidia/driver/usr/lib64/libcuda.so.1"}));

  Set("busy", "");
  EXPECT_THAT(driver_.DestroyPartition(Card(), slice), FailsWith("in use"));
  tree_.Remove(sim::nvidia::CardFile(kCard.ToString(), "busy"));
  for (int time = 0; time < 2; ++time) EXPECT_OK(driver_.DestroyPartition(Card(), slice));
  EXPECT_EQ(Get("instances"), "");
}

TEST_F(MigNode, MeasuresEachInstancesMemory) {
  const Slice slice = Plan(20);
  Set("instances", "9 4 3\n14 0 2");
  Set("processes", "4100 9000 50 4");
  const Device card = Card();
  EXPECT_THAT(card.consumption_by_partition,
              ElementsAre(Pair("mig-2g.10gb-at-0", Consumption{Mebibytes(13)}),
                          Pair(planner_.MeasuredPartition(slice), Consumption{Mebibytes(9013)})));
  EXPECT_EQ(planner_.SliceEdits(card, slice).value().guards.at("NVIDIA_VISIBLE_DEVICES"), "void");
}

TEST_F(MigNode, AHalfMadeInstanceIsFinishedOrDestroyed) {
  const Slice slice = Plan(20);
  Set("instances", "9 4 0");
  EXPECT_THAT(Card().partitions, ElementsAre(Key(slice.partition + "-unfilled")));
  ASSERT_OK(driver_.CreatePartition(Card(), slice));
  EXPECT_THAT(Card().partitions, ElementsAre(Key(slice.partition)));
  Set("instances", "9 4 0");
  ASSERT_OK(driver_.DestroyPartition(Card(), slice));
  EXPECT_THAT(Card().partitions, IsEmpty());
}

TEST_F(MigNode, AnAdministratorsInstanceInASlicesPlaceIsLeftAlone) {
  const Slice slice = Plan(20);
  // One with the media engines, and one of the slice's own profile that is divided further.
  for (const char* theirs : {"20 6 1", "9 4 1"}) {
    Set("instances", theirs);
    EXPECT_THAT(Card().partitions, ElementsAre(Key(testing::Ne(slice.partition))));
    EXPECT_EQ(driver_.CreatePartition(Card(), slice).code(), absl::StatusCode::kAlreadyExists);
    driver_.DestroyPartition(Card(), slice).IgnoreError();
    EXPECT_EQ(Get("instances"), theirs);
    EXPECT_EQ(Plan(20).partition, "mig-3g.20gb-at-0");
  }
}

TEST_F(MigNode, RefusesAPlaceThatTheProfileLacks) {
  Slice slice = Plan(20);
  slice.partition = "mig-3g.20gb-at-2";
  slice.attributes.Set(kStart, 2);
  EXPECT_THAT(driver_.CreatePartition(Card(), slice), FailsWith("takes no partition"));
}

TEST_F(MigNode, UnreadInstancesAreNotTakenForDestroyed) {
  Card();
  Set("code", "15");
  EXPECT_EQ(Card().health.state, kUnknown);
}

TEST_F(MigNode, FollowsAnAdministratorsSwitchOfTheMode) {
  const Slice instance = Plan(10);
  Set("mig", "0");
  const Slice cap = Plan(10);
  EXPECT_EQ(cap.partition, "");
  EXPECT_THAT(driver_.CreatePartition(Card(), instance), FailsWith("no longer in MIG mode"));
  EXPECT_OK(driver_.DestroyPartition(Card(), instance));
  Set("mig", "1");
  const Device card = Card();
  EXPECT_THAT(planner_.SliceEdits(card, cap), FailsWith("put in MIG mode"));
  EXPECT_EQ(planner_.Remaining({&card, {&cap}}, {}), Capacity());
}

}  // namespace
}  // namespace accelslice::nvidia
