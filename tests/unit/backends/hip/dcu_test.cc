#include <array>
#include <list>

#include "tests/sim/hardware/simulator.h"
#include "tests/unit/backends/hip/kfd_tree.h"
#include "tests/unit/backends/problem_texts.h"
#include "tests/unit/status_matchers.h"

namespace accelslice::hip {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Key;
using ::testing::SizeIs;

const Properties kK100 = With(kMi210, {{"vendor_id", 0x1d94},
                                       {"device_id", 0x6210},
                                       {"simd_count", 480},
                                       {"gfx_target_version", 90208}});

// CUs 0 to 29 and 64, on pipe 0.
constexpr char kAdministrators[] =
    "PciBusId: 0000:02:00.0\ncu_mask: 0x000000003fffffff\ncu_mask: 0x0000000000000001\n"
    "cu_count: 31\nmem: 32760 MiB\ndevice_id: 0\nvdev_id: 7\npipe_id: 0\nenable: 1\n";

// Two DCUs, of which the first is sliced.
class Dcu : public ::testing::Test, public KfdTree {
 protected:
  Dcu() {
    AddGpu(2, kK100);
    AddGpu(3, kK100);
    Write("/opt/hyhal/env.sh", "");
  }

  DeviceUsage Look() {
    device_ = Scan().devices.at(0);
    DeviceUsage usage{&device_};
    for (const Slice& slice : slices_) usage.slices.push_back(&slice);
    return usage;
  }
  absl::StatusOr<Slice> Grant(int gib) {
    auto slice = planner_->Plan({Mebibytes::FromGib(gib)}, Look(), {});
    if (slice.ok()) slices_.push_back(*slice);
    return slice;
  }
  Capacity Remaining() { return planner_->Remaining(Look(), {}); }
  ContainerEdits Edits(const Slice& slice) { return planner_->SliceEdits(device_, slice).value(); }
  std::string File(const Slice& slice) {
    return Edits(slice).files.at("/etc/vdev/docker/vdev0.conf");
  }

  const std::shared_ptr<const Planner> planner_ = MakeBackend().planner;
  Device device_;
  std::list<Slice> slices_;
};

TEST_F(Dcu, WithSharedCoresAVdcuHasNoCusAndACardStillHoldsFour) {
  device_ = MakeBackend()
                .make_driver(root(), {{"cores", "shared"}, {"maxSlices", "13"}})
                ->Scan()
                .value()
                .devices.at(0);
  DeviceUsage usage{&device_};
  for (int pipe = 0; pipe < 4; ++pipe) {
    usage.slices.push_back(
        &slices_.emplace_back(planner_->Plan({Mebibytes::FromGib(1)}, usage, {}).value()));
    EXPECT_THAT(File(slices_.back()), AllOf(HasSubstr("cu_count: 0\nmem: 1023 MiB\n"),
                                            HasSubstr(absl::StrCat("pipe_id: ", pipe))));
  }
  EXPECT_EQ(planner_->Remaining(usage, {}), Capacity());
}

TEST_F(Dcu, SharesATopologyWithAmdCards) {
  AddGpu(4, kMi210);
  Write("/dev/mkfd", "");
  Write("/sys/module/hydcu/version", "6.2");
  Write("/sys/module/amdgpu/version", "6.12");
  const ScanResult scan = Scan();
  EXPECT_THAT(scan.problems, IsEmpty());
  const Device& dcu = scan.devices.at(0);
  EXPECT_EQ(dcu.resource, "hygon.com/dcu");
  EXPECT_EQ(dcu.model, "K100_AI");
  EXPECT_EQ(dcu.driver_version, "6.2");
  EXPECT_THAT(dcu.device_nodes, ElementsAre("/dev/kfd", "/dev/mkfd", "/dev/dri/renderD130"));
  const ContainerEdits edits = planner_->WholeEdits(std::array{&dcu, &scan.devices.at(1)});
  EXPECT_THAT(edits.mounts, ElementsAre(Mount{"/opt/hyhal", "/opt/hyhal"}));
  EXPECT_EQ(edits.guards.at("DCU_VISIBLE_DEVICES"), "void");
  EXPECT_EQ(edits.guards.at("HCU_VISIBLE_DEVICES"), "void");
  EXPECT_THAT(edits.files, IsEmpty());

  const Device& gpu = scan.devices.at(2);
  EXPECT_EQ(gpu.resource, "amd.com/gpu");
  EXPECT_EQ(gpu.driver_version, "6.12");
  ContainerEdits expected = NodeEdits(std::array{&gpu});
  expected.guards["AMD_VISIBLE_DEVICES"] = "void";
  EXPECT_EQ(planner_->WholeEdits(std::array{&gpu}), expected);
}

TEST_F(Dcu, IsHealthyWithoutMkfdAndGetsItOnceItAppears) {
  Write("/dev/kfd", "");
  Write("/dev/dri/renderD130", "");
  EXPECT_EQ(Look().device->health, Health());
  EXPECT_THAT(device_.device_nodes, ElementsAre("/dev/kfd", "/dev/dri/renderD130"));
  Write("/dev/mkfd", "");
  EXPECT_THAT(Look().device->device_nodes, ::testing::Contains("/dev/mkfd"));
}

TEST_F(Dcu, NewerModelsAreKnownByName) {
  for (const auto& [id, model] : {std::pair{0x6310U, "BW200"}, {0x6430U, "BW1100"}}) {
    AddGpu(2, With(kK100, {{"device_id", id}}));
    EXPECT_EQ(Look().device->model, model);
  }
}

TEST_F(Dcu, AWholeCardGetsEveryVariableThatASliceGets) {
  const ContainerEdits sliced = Edits(Grant(16).value());
  EXPECT_EQ(planner_->WholeEdits(std::array<const Device*, 1>{&device_}).env, sliced.env);
}

TEST_F(Dcu, FourQuartersFillItEachWithItsOwnFile) {
  EXPECT_EQ(Remaining(), (Capacity{64, 100}));
  for (int i = 0; i < 3; ++i) ASSERT_OK(Grant(16));
  EXPECT_EQ(slices_.back().memory_enforcement, Enforcement::kRuntime);
  EXPECT_EQ(File(slices_.back()),
            "PciBusId: 0000:02:00.0\ncu_mask: 0xf000000000000000\ncu_mask: 0x0000000003ffffff\n"
            "cu_count: 30\nmem: 16380 MiB\ndevice_id: 0\nvdev_id: 0\npipe_id: 2\nenable: 1\n");
  EXPECT_FALSE(Edits(slices_.back()).env.contains("HSA_CU_MASK"));
  EXPECT_EQ(Remaining(), (Capacity{16, 25}));
  ASSERT_OK(Grant(16));
  EXPECT_EQ(Remaining(), Capacity());
}

TEST_F(Dcu, ASliceOfTheSecondCardNamesItByAddressAndNumbersItZero) {
  device_ = Scan().devices.at(1);
  const Slice slice = planner_->Plan({Mebibytes::FromGib(16)}, {&device_}, {}).value();
  EXPECT_EQ(File(slice),
            "PciBusId: 0000:03:00.0\ncu_mask: 0x000000003fffffff\ncu_mask: 0x0000000000000000\n"
            "cu_count: 30\nmem: 16380 MiB\ndevice_id: 0\nvdev_id: 0\npipe_id: 0\nenable: 1\n");
}

TEST_F(Dcu, HoldsFourSlicesAtMostAndReusesAFreedPipe) {
  for (int i = 0; i < 4; ++i) ASSERT_OK(Grant(1));
  EXPECT_EQ(Remaining(), Capacity());
  EXPECT_THAT(Grant(1), FailsWith("at most 4 vDCUs"));
  slices_.erase(std::next(slices_.begin()));
  EXPECT_THAT(File(Grant(1).value()), HasSubstr("pipe_id: 1\n"));
}

TEST_F(Dcu, MountsOnlyWhatTheHostHas) {
  Remove("/opt/hyhal");
  EXPECT_THAT(Texts(Scan().problems), ElementsAre(HasSubstr("/opt/hyhal is missing")));
  EXPECT_THAT(Edits(Grant(1).value()).mounts, IsEmpty());
  Link("/opt/hyhal", "/usr/local/hyhal");
  EXPECT_THAT(Texts(Scan().problems), ElementsAre(HasSubstr("/opt/hyhal is missing")));
  EXPECT_THAT(Edits(Grant(1).value()).mounts, IsEmpty());
  Write("/usr/local/hyhal/env.sh", "");
  Write("/opt/dtk/env.sh", "");
  EXPECT_THAT(Edits(Grant(1).value()).mounts, ElementsAre(Mount{"/opt/hyhal", "/opt/hyhal"},
                                                          Mount{"/opt/hygondriver", "/opt/dtk"}));
}

TEST_F(Dcu, AnAdministratorsVdcuCountsAsUsed) {
  Write("/etc/vdev/vdev7.conf", kAdministrators);
  EXPECT_THAT(Scan().devices.at(0).partitions, ElementsAre(Key("vdev7")));
  EXPECT_THAT(Scan().devices.at(1).partitions, IsEmpty());
  EXPECT_EQ(Remaining(), (Capacity{32, 74}));
  EXPECT_THAT(Grant(33), FailsWith("only 32 GiB"));
  EXPECT_THAT(File(Grant(24).value()),
              AllOf(HasSubstr("cu_mask: 0xffffffffc0000000\ncu_mask: 0x0000000000000ffe\n"),
                    HasSubstr("pipe_id: 1\n")));
  for (int i = 0; i < 2; ++i) ASSERT_OK(Grant(1));
  EXPECT_THAT(Grant(1), FailsWith("at most 4 vDCUs"));
  Remove("/etc/vdev/vdev7.conf");
  ASSERT_OK(Grant(1));
}

TEST_F(Dcu, AnAdministratorsVdcuWithoutCusOfItsOwnTakesThemAll) {
  Write("/etc/vdev/vdev0.conf",
        "PciBusId: 0000:02:00.0\ncu_mask: 0x0\ncu_mask: 0x0\ncu_count: 0\nmem: 4096 MiB\n"
        "pipe_id: 0\n");
  EXPECT_THAT(Scan().problems, IsEmpty());
  EXPECT_EQ(Scan().devices.at(0).health, Health());
  EXPECT_THAT(Grant(1), FailsWith("59 GiB and 0% of the cores are free"));
}

TEST_F(Dcu, AGarbledVdcuFileCastsDoubtOnItsCardAlone) {
  for (const auto& [text, cause] : {std::pair{"", "no cu_mask"},
                                    {"cu_mask: 0x0", "bad cu_mask"},
                                    {"cu_mask: 1\ncu_mask: 1\ncu_mask: 1", "bad cu_mask"},
                                    {"cu_mask: 0x1\nmem: 4 GiB", "bad mem \"4 GiB\""},
                                    {"cu_mask: 0x1\nmem: 4 MiB\npipe_id: -1", "bad pipe_id"}}) {
    Write("/etc/vdev/vdev0.conf", absl::StrCat("PciBusId: 0000:02:00.0\n", text));
    const ScanResult scan = Scan();
    EXPECT_THAT(Texts(scan.problems),
                ElementsAre(AllOf(HasSubstr("vdev0.conf"), HasSubstr(cause))));
    EXPECT_EQ(scan.devices.at(0).health.state, Health::State::kUnknown);
    EXPECT_EQ(scan.devices.at(1).health, Health());
  }
  Write("/etc/vdev/vdev0.conf", "\xff");
  EXPECT_THAT(Texts(Scan().problems), ElementsAre(HasSubstr("no PciBusId")));
  EXPECT_EQ(Scan().devices.at(0).health, Health());
}

TEST_F(Dcu, AnUnreadableVdcuFileCastsDoubtOnEveryDcu) {
  AddGpu(4, kMi210);
  Write("/etc/vdev/vdev0.conf/entry", "");
  EXPECT_EQ(Scan().devices.at(1).health.state, Health::State::kUnknown);
  EXPECT_EQ(Scan().devices.at(2).health, Health());
}

TEST_F(Dcu, WithMoreCusThanAFileCanNameIsServedWhole) {
  AddGpu(2, With(kK100, {{"simd_count", 4 * 129}}));
  EXPECT_THAT(Scan().devices.at(0).unsliceable, HasSubstr("129 CUs"));
}

TEST_F(Dcu, WithoutDriverIsNamedButAHygonCpusBridgeIsNot) {
  for (const auto& [address, class_code] :
       {std::pair{"0000:09:00.0", "0x0b4000"}, {"0000:00:01.1", "0x060400"}}) {
    const std::string folder = absl::StrCat("/sys/bus/pci/devices/", address);
    Write(folder + "/vendor", "0x1d94");
    Write(folder + "/device", "0x6210");
    Write(folder + "/class", class_code);
  }
  EXPECT_THAT(Texts(Scan().problems),
              ElementsAre("the Hygon DCU at 0000:09:00.0 has no driver; load hycu or hydcu"));
}

TEST(SimulatedDcus, FailAndHealOneByOne) {
  const FileTree tree;
  const PciAddress first = {.bus = 3};
  ASSERT_OK(sim::Create("k100", tree.Path()));
  const std::unique_ptr<Driver> driver = MakeBackend().make_driver(tree.root(), {});
  ASSERT_OK(sim::Inject(tree.Path(), sim::Fault::kFail, first));
  const ScanResult scan = driver->Scan().value();
  EXPECT_THAT(scan.problems, IsEmpty());
  EXPECT_THAT(scan.devices, SizeIs(8));
  for (const Device& device : scan.devices) {
    EXPECT_EQ(device.health.healthy(), device.pci_address != first);
    EXPECT_EQ(device.cores, 120);
  }
  ASSERT_OK(sim::Inject(tree.Path(), sim::Fault::kHeal, first));
  EXPECT_EQ(driver->Scan()->devices.at(0).health, Health());
}

}  // namespace
}  // namespace accelslice::hip
