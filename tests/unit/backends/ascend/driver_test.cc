#include "tests/unit/backends/ascend/driver_test.h"

#include <array>

namespace accelslice::ascend {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Key;
using ::testing::SizeIs;

TEST(AscendHost, WithoutCardsIsEmptyAndNeedsNoLibrary) {
  const FileTree tree;
  EXPECT_THAT(MakeBackend().make_driver(tree.root(), {})->Scan().value().devices, IsEmpty());
}

TEST_F(Ascend, DescribesTheChips) {
  const ScanResult scan = Scan();
  EXPECT_THAT(scan.problems, IsEmpty());
  ASSERT_THAT(scan.devices, SizeIs(8));
  const Device& device = scan.devices[0];
  EXPECT_THAT(device.id.str(), ::testing::MatchesRegex("ascend(-[0-9A-F]{8}){5}"));
  EXPECT_EQ(device.model, "Ascend 910B3");
  EXPECT_EQ(device.resource, "huawei.com/Ascend910");
  EXPECT_EQ(device.pci_address, cards_[0]);
  EXPECT_EQ(device.nominal_gib, 64);
  EXPECT_EQ(device.cores, 20);
  EXPECT_EQ(device.attributes.Number(kAiCpus), 7);
  EXPECT_EQ(device.unsliceable, "");
  EXPECT_EQ(device.health, Health());
  EXPECT_THAT(device.fabric_peers, SizeIs(7));
  EXPECT_EQ(device.readings.power_watts, 93.5);
  EXPECT_EQ(device.readings.memory_used, Mebibytes(3379));
  EXPECT_THAT(device.device_nodes, ElementsAre("/dev/davinci1", "/dev/davinci_manager",
                                               "/dev/devmm_svm", "/dev/hisi_hdc"));
}

TEST_F(Ascend310P, FourQuartersFillAChipAndLeaveNothingBehind) {
  const Device before = First();
  EXPECT_EQ(before.resource, "huawei.com/Ascend310P");
  EXPECT_EQ(before.nominal_gib, 24);
  EXPECT_EQ(before.readings.power_watts, 18.4);
  const std::array slices = {CreatePartition(6), CreatePartition(6), CreatePartition(6),
                             CreatePartition(6)};
  EXPECT_THAT(First().partitions, SizeIs(4));
  for (const Slice& slice : slices) EXPECT_OK(driver_->DestroyPartition(First(), slice));
  EXPECT_THAT(First().partitions, IsEmpty());
  EXPECT_THAT(tree_.root().List("/dev", "vdavinci").value(), IsEmpty());
}

TEST_F(Ascend310P, ThePlannerAndTheDriverAgreeOnScatteredVgroups) {
  const std::array slices = {CreatePartition(3), CreatePartition(3), CreatePartition(3),
                             CreatePartition(3), CreatePartition(3)};
  for (const int i : {0, 2}) ASSERT_OK(driver_->DestroyPartition(First(), slices[i]));
  const Device device = First();
  EXPECT_THAT(backend_.planner->Plan({Mebibytes::FromGib(12)}, {&device}, {}),
              FailsWith("vGroups"));
  CreatePartition(6);
}

TEST_F(Ascend, UnorderedChipsGetTheNodesOfTheirPhysicalIds) {
  // Logic ids 4 and 3 are physical ids 5 and 2.
  const std::vector<Device> chips = Scan().devices;
  const ContainerEdits edits = backend_.planner->WholeEdits(std::array{&chips.at(4), &chips.at(3)});
  const auto node = [](const char* path) { return DeviceNode{path, path}; };
  EXPECT_THAT(edits.nodes,
              ::testing::UnorderedElementsAre(node("/dev/davinci5"), node("/dev/davinci2"),
                                              node("/dev/davinci_manager"), node("/dev/devmm_svm"),
                                              node("/dev/hisi_hdc")));
}

TEST_F(Ascend, ASliceGetsItsVnpuUnderAChipsNameAndNotTheChip) {
  const Slice slice = CreatePartition(16);
  const ContainerEdits edits = backend_.planner->SliceEdits(First(), slice).value();
  EXPECT_THAT(edits.nodes, Contains(DeviceNode{"/dev/davinci123", "/dev/vdavinci123"}));
  for (const DeviceNode& node : edits.nodes) {
    EXPECT_NE(node.host_path, "/dev/davinci1");
    EXPECT_TRUE(tree_.root().Exists(node.host_path)) << node.host_path;
  }
  EXPECT_THAT(edits.mounts, SizeIs(4));
  EXPECT_THAT(edits.guards, ElementsAre(::testing::Pair("ASCEND_VISIBLE_DEVICES", "void")));
}

TEST_F(Ascend, CreateAndDestroyCanBeRepeatedAfterACrash) {
  const Slice slice = Plan(16);
  const Device device = First();
  Set("crash-after-create", "");
  EXPECT_DEATH(driver_->CreatePartition(device, slice).IgnoreError(), "");
  Restart();
  EXPECT_OK(driver_->CreatePartition(device, slice));
  EXPECT_THAT(First().partitions, ElementsAre(Key(slice.partition)));
  EXPECT_OK(driver_->DestroyPartition(device, slice));
  EXPECT_OK(driver_->DestroyPartition(device, slice));
  EXPECT_THAT(First().partitions, IsEmpty());
}

TEST_F(Ascend, AnAdministratorsVnpuUnderThePlannedIdIsLeftAlone) {
  const Slice slice = Plan(16);
  tree_.Write(kFirstCard + "/vnpus", "123 vir10_3c_32g 0");
  EXPECT_TRUE(absl::IsAlreadyExists(driver_->CreatePartition(First(), slice)));
  EXPECT_OK(driver_->DestroyPartition(First(), slice));
  EXPECT_THAT(First().partitions, ElementsAre(Key("vnpu7-vir10_3c_32g")));
}

TEST_F(Ascend, ADamagedSliceNeverReachesTheDriver) {
  Slice slice = CreatePartition(16);
  slice.attributes.Set(kPlace, 65535 - 116);
  EXPECT_THAT(driver_->DestroyPartition(First(), slice), FailsWith("takes no vNPU such as"));
  EXPECT_THAT(First().partitions, SizeIs(1));
}

TEST_F(Ascend, TheBoardDecidesTheTemplates) {
  tree_.Replace(kFirstCard + "/chip", "910B3 50", "910B4-1 41");
  EXPECT_EQ(First().nominal_gib, 64);
  EXPECT_EQ(Plan(64).memory, Mebibytes::FromGib(64));
  const Slice slice = CreatePartition(8);
  EXPECT_EQ(slice.partition, "vnpu7-vir05_1c_8g");
  EXPECT_EQ(slice.memory, Mebibytes::FromGib(8));
  const Device device = First();
  EXPECT_EQ(backend_.planner->Remaining({&device}, {}), (Capacity{24, 75}));
}

TEST_F(Ascend, ABoardThatWasBusyAtFirstIsReadAgain) {
  tree_.Replace(kFirstCard + "/chip", "910B3 50", "910B4-1 41");
  Set("refuse-dcmi_get_device_board_info", "-8013");
  EXPECT_EQ(First().health, Health());
  Set("refuse-dcmi_get_device_board_info", "0");
  EXPECT_EQ(Plan(8).partition, "vnpu7-vir05_1c_8g");
}

TEST_F(Ascend, APassingFailureLeavesTheChipSliceable) {
  for (const auto& [code, cause] :
       {std::pair{"-8006", "timed out"}, {"-8013", "busy"}, {"-8014", "/etc/vnpu.cfg"}}) {
    Set("refuse-dcmi_create_vdevice", code);
    EXPECT_THAT(driver_->CreatePartition(First(), Plan(16)), FailsWith(cause));
    EXPECT_EQ(First().unsliceable, "");
  }
}

TEST_F(Ascend, ABusyChipIsNeverListedUnderAnotherId) {
  const DeviceId id = First().id;
  Restart();
  Set("refuse-dcmi_get_device_die_v2", "-8013");
  EXPECT_THAT(Scan().devices, IsEmpty());
  Set("refuse-dcmi_get_device_die_v2", "0");
  EXPECT_EQ(First().id, id);
}

TEST_F(Ascend, VmModeRulesOutSlices) {
  Set("vnpu-mode", "1");
  EXPECT_THAT(First().unsliceable, HasSubstr("VM mode"));
  Set("refuse-dcmi_get_vdevice_mode", "-8002");
  EXPECT_EQ(First().unsliceable, "");
}

TEST_F(Ascend, ADriverThatRestoresVnpusAtBootIsNamedWithTheRemedy) {
  Set("recover-mode", "1");
  EXPECT_THAT(Texts(Scan().problems),
              ElementsAre(HasSubstr("npu-smi set -t vnpu-cfg-recover -d 0")));
  EXPECT_EQ(First().unsliceable, "");
}

TEST_F(Ascend, A910AHasRingsOfFourAndNoSlicesInSmpMode) {
  tree_.Replace(kFirstCard + "/chip", "910B3 50 20 7 65536", "910ProB 48 32 14 32768");
  Set("work-mode", "1");
  const std::vector<Device> devices = Scan().devices;
  EXPECT_THAT(devices[0].unsliceable, HasSubstr("SMP mode"));
  EXPECT_THAT(devices[0].fabric_peers, SizeIs(3));
  EXPECT_LT(backend_.planner->LinkCost(devices[0], devices[3]),
            backend_.planner->LinkCost(devices[0], devices[4]));
}

TEST_F(Ascend, VnpusThatCannotBeListedMakeHealthUnknown) {
  CreatePartition(16);
  Set("refuse-dcmi_get_device_info", "-8002");
  EXPECT_EQ(First().health.state, Health::State::kUnknown);
}

TEST_F(Ascend, ADriverWithoutVnpusServesChipsWhole) {
  for (const char* code : {"-8255", "-8005"}) {
    Set("refuse-dcmi_get_device_info", code);
    EXPECT_EQ(First().health, Health());
    EXPECT_THAT(First().unsliceable, HasSubstr(code));
  }
  Set("refuse-dcmi_get_device_info", "0");
  EXPECT_EQ(First().unsliceable, "");
}

TEST_F(Ascend, AlarmsAreJudgedByTheirLevelAndHealingKeepsVnpus) {
  CreatePartition(16);
  Inject(sim::Fault::kFail);
  EXPECT_EQ(First().health, Health::Unhealthy("critical alarm: 0x80E01801 (simulated fault)"));
  Inject(sim::Fault::kHeal);
  EXPECT_THAT(First().partitions, SizeIs(1));
  tree_.Write(kFirstCard + "/health", "1 255");
  EXPECT_EQ(First().health, Health());
  EXPECT_THAT(Texts(Scan().problems), ElementsAre(HasSubstr("minor alarm: 0x000000FF")));
  EXPECT_EQ(Scan().problems.at(0).served_card, First().pci_address);
}

TEST_F(Ascend, SomeFaultsOfALowLevelMeanThatTheChipIsUnusable) {
  const auto health_with = [&](const char* file, int level, uint32_t code) {
    tree_.Write(kFirstCard + file, absl::StrCat(level, " ", code));
    return First().health;
  };
  EXPECT_EQ(health_with("/health", 1, 0x80818C00),
            Health::Unhealthy("fault 0x80818C00 (simulated fault); keep the chip out of use"));
  EXPECT_THAT(health_with("/health", 0, 0x80F78009).reason, HasSubstr("reset the chip"));
  EXPECT_THAT(health_with("/health", 1, 0x8C0E4E00).reason, HasSubstr("once it is idle"));
  // Huawei only repeats the request that met this one.
  EXPECT_EQ(health_with("/health", 1, 0x80C98008), Health());
  EXPECT_THAT(health_with("/event", 1, 0x80818C00).reason, HasSubstr("fault event 0x80818C00"));
}

TEST_F(Ascend310P, AVnpusUseIsItsShareOfTheChip) {
  const Slice busy = CreatePartition(6);
  const Slice idle = CreatePartition(6);
  tree_.Write(kFirstCard + "/vnpu123", absl::StrCat("80 ", 1500 * 1024));
  const Device device = First();
  EXPECT_EQ(device.consumption_by_partition.at(busy.partition), (Consumption{Mebibytes(1500), 20}));
  EXPECT_EQ(device.consumption_by_partition.at(idle.partition), (Consumption{Mebibytes(0), 0}));
}

TEST_F(Ascend, TheUseOfA910BsVnpuIsUnknown) {
  CreatePartition(16);
  EXPECT_THAT(First().consumption_by_partition, IsEmpty());
  EXPECT_FALSE(First().consumption_by_process.has_value());
}

TEST_F(Ascend, ProcessesOfAWholeChipAreListedWithTheirMemory) {
  EXPECT_THAT(First().consumption_by_process.value(), IsEmpty());
  tree_.Write(kFirstCard + "/processes", absl::StrCat("4711 ", Mebibytes(5000).bytes()));
  EXPECT_THAT(First().consumption_by_process.value(),
              ElementsAre(::testing::Pair(4711, Consumption{Mebibytes(5000)})));
  EXPECT_EQ(First().readings.memory_used, Mebibytes(3379 + 5000));
  Set("refuse-dcmi_get_device_resource_info", "-8005");
  EXPECT_FALSE(First().consumption_by_process.has_value());
}

TEST_F(Ascend, AFaultBetweenScansIsReportedOnceOnItsOwnChip) {
  Scan();
  tree_.Write(kFirstCard + "/event", "2 255");
  const ScanResult scan = Scan();
  EXPECT_THAT(scan.devices[0].health.reason, HasSubstr("fault event 0x000000FF"));
  EXPECT_EQ(scan.devices[1].health, Health());
  tree_.Write(kFirstCard + "/event", "1 255");
  EXPECT_EQ(First().health, Health());
}

TEST_F(Ascend, IdsOutliveTheLossOfAnotherCard) {
  const DeviceId second = Scan().devices[1].id;
  Inject(sim::Fault::kRemove);
  EXPECT_THAT(Scan().devices, SizeIs(7));
  EXPECT_EQ(First().id, second);
}

TEST_F(Ascend, MissingSymbolsAreNamedAndHideNoChip) {
  for (const std::string symbol : {"device_temperature", "device_die_v2", "device_chip_info_v2"}) {
    tree_.HideSymbol(sim::ascend::kLibrary, "dcmi_get_" + symbol);
  }
  const ScanResult scan = Scan();
  EXPECT_THAT(Texts(scan.problems), Contains(HasSubstr("no symbol dcmi_get_device_temperature")));
  ASSERT_THAT(scan.devices, SizeIs(8));
  EXPECT_EQ(scan.devices[0].id, DeviceId::FromAddress("ascend", cards_[0]));
  EXPECT_EQ(scan.devices[0].readings.temperature_celsius, std::nullopt);
}

TEST_F(Ascend, AMissingLibraryOrFailedStartIsAnError) {
  Set("refuse-dcmi_init", "-8005");
  EXPECT_THAT(driver_->Scan(), FailsWith("dcmi_init returned -8005"));
  tree_.Remove(sim::ascend::kLibrary);
  EXPECT_THAT(driver_->Scan(), FailsWith("libdcmi.so"));
}

TEST_F(Ascend, ACardWithoutADriverIsNamed) {
  tree_.Remove(kFirstCard);
  tree_.Remove(cards_[0].SysfsPath("driver"));
  EXPECT_THAT(Texts(Scan().problems),
              ElementsAre(HasSubstr(cards_[0].ToString() + " has no driver")));
  EXPECT_FALSE(Scan().needs_new_worker);
}

TEST_F(Ascend, ACardThatIsPassedToAVirtualMachineIsNotWaitedFor) {
  tree_.Remove(kFirstCard);
  tree_.Remove(cards_[0].SysfsPath("driver"));
  tree_.Link(cards_[0].SysfsPath("driver"), "../vfio-pci");
  EXPECT_THAT(Texts(Scan().problems), ElementsAre(HasSubstr("is bound to vfio-pci")));
  EXPECT_FALSE(Scan().needs_new_worker);
}

TEST_F(Ascend, AReloadedDriverIsDescribedAnewAndNeedsANewWorker) {
  EXPECT_EQ(First().driver_version, "24.1.0");
  Set("version", "25.2.0");
  EXPECT_EQ(First().driver_version, "25.2.0");
  EXPECT_TRUE(Scan().needs_new_worker);

  Restart();
  EXPECT_FALSE(Scan().needs_new_worker);
  tree_.Replace(kFirstCard + "/chip", "65536 0 1 ", "65536 0 9 ");
  tree_.Remove("/dev/davinci1");
  tree_.Write("/dev/davinci9", "");
  EXPECT_EQ(First().device_nodes.at(0), "/dev/davinci9");
  EXPECT_EQ(First().health, Health());
  EXPECT_TRUE(Scan().needs_new_worker);
}

class AscendProfile : public Ascend, public ::testing::WithParamInterface<const char*> {
 protected:
  AscendProfile() : Ascend(GetParam()) {}
};

TEST_P(AscendProfile, AChipThatStartsLateNeedsANewWorker) {
  tree_.Write(kFirstCard + "/starting", "");
  EXPECT_THAT(Scan().devices, SizeIs(7));
  tree_.Remove(kFirstCard + "/starting");
  const ScanResult stale = Scan();
  EXPECT_THAT(stale.devices, SizeIs(7));
  EXPECT_THAT(Texts(stale.problems), Contains(HasSubstr(cards_[0].ToString())));
  EXPECT_TRUE(stale.needs_new_worker);

  Restart();
  const ScanResult fresh = Scan();
  EXPECT_THAT(fresh.devices, SizeIs(8));
  EXPECT_THAT(fresh.problems, IsEmpty());
  EXPECT_FALSE(fresh.needs_new_worker);
}

INSTANTIATE_TEST_SUITE_P(, AscendProfile, ::testing::Values("310", "310p", "910b3", "950"),
                         [](const auto& info) { return std::string(info.param); });

}  // namespace
}  // namespace accelslice::ascend
