// What is special to the 310, the 910C and the 950.
#include <array>

#include "tests/unit/backends/ascend/driver_test.h"

namespace accelslice::ascend {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;

class Ascend310 : public Ascend {
 protected:
  Ascend310() : Ascend("310") {}
};

class Ascend950 : public Ascend {
 protected:
  Ascend950() : Ascend("950") {}
};

// Dies 2k and 2k + 1 make a module.
class Ascend910C : public Ascend {
 protected:
  Ascend910C() {
    for (int logic_id = 0; logic_id < 8; ++logic_id) {
      tree_.Replace(sim::ascend::CardState(2 * logic_id + 2) + "/chip", "910B3 50",
                    "Ascend910 177");
    }
  }

  absl::Status CheckGroup(std::initializer_list<int> indices) {
    const std::vector<Device> dies = Scan().devices;
    std::vector<const Device*> group;
    for (const int index : indices) group.push_back(&dies.at(index));
    return backend_.planner->CheckGroup(group);
  }
};

TEST_F(Ascend310, ChipsAreWholeAndThoseOfOneCardArePreferred) {
  const ScanResult scan = Scan();
  EXPECT_THAT(scan.problems, IsEmpty());
  const Device& chip = scan.devices.at(0);
  EXPECT_EQ(chip.model, "Ascend 310");
  EXPECT_EQ(chip.resource, "huawei.com/Ascend310");
  EXPECT_EQ(chip.form, Form::kWhole);
  EXPECT_EQ(chip.nominal_gib, 8);
  EXPECT_EQ(chip.health, Health());
  EXPECT_EQ(chip.readings.memory_used, Mebibytes(622));
  EXPECT_LT(backend_.planner->LinkCost(chip, scan.devices.at(3)),
            backend_.planner->LinkCost(chip, scan.devices.at(4)));
}

TEST_F(Ascend950, ChipsAreWholeAndTheirNodesAreNamedForLogicIds) {
  const ScanResult scan = Scan();
  EXPECT_THAT(scan.problems, IsEmpty());
  const Device& chip = scan.devices.at(0);
  EXPECT_THAT(chip.id.str(), ::testing::MatchesRegex("ascend(-[0-9A-F]{8}){5}"));
  EXPECT_EQ(chip.model, "Ascend 950PR");
  EXPECT_EQ(chip.resource, "huawei.com/npu");
  EXPECT_EQ(chip.driver_version, "24.1.0");
  EXPECT_EQ(chip.form, Form::kWhole);
  EXPECT_EQ(chip.nominal_gib, 112);
  EXPECT_EQ(chip.readings.power_watts, 93.5);
  EXPECT_THAT(chip.fabric_peers, SizeIs(3));
  EXPECT_EQ(chip.attributes.Number(kPhysicalId), 1);
  EXPECT_THAT(chip.device_nodes,
              ElementsAre("/dev/davinci0", "/dev/davinci_manager", "/dev/hisi_hdc",
                          "/dev/uburma/udma0", "/dev/ummu/tid"));
}

TEST_F(Ascend950, FaultsAndEventsArriveThroughTheSecondInterface) {
  Inject(sim::Fault::kFail);
  EXPECT_EQ(First().health, Health::Unhealthy("critical alarm: 0x80E01801 (simulated fault)"));
  Inject(sim::Fault::kHeal);
  tree_.Write(kFirstCard + "/event", "2 255");
  EXPECT_THAT(First().health.reason, HasSubstr("fault event 0x000000FF"));
}

TEST_F(Ascend950, AFailedStartNamesTheCallThatFailed) {
  Set("refuse-dcmiv2_init", "-8005");
  EXPECT_THAT(driver_->Scan(), FailsWith("dcmiv2_init returned -8005"));
}

TEST_F(Ascend910C, IsServedWholeOnceItsDriverRefusesAVnpu) {
  EXPECT_EQ(First().model, "Ascend 910C");
  EXPECT_THAT(driver_->CreatePartition(First(), Plan(16)), FailsWith("-8255"));
  EXPECT_THAT(First().unsliceable, HasSubstr("dcmi_create_vdevice returned -8255"));
  EXPECT_EQ(First().health, Health());
  EXPECT_EQ(Scan().devices[1].unsliceable, "");
}

TEST_F(Ascend910C, WholeModulesOnTwoSocketsAreCheaperThanHalvesOnOne) {
  Set("refuse-dcmi_get_topo_info_by_device_id", "-8255");
  std::vector<Device> dies = Scan().devices;
  dies[4].numa_node = dies[0].numa_node;
  const auto cost = [&](std::array<int, 4> group) {
    int sum = 0;
    for (const int a : group) {
      for (const int b : group) sum += a < b ? backend_.planner->LinkCost(dies[a], dies[b]) : 0;
    }
    return sum;
  };
  EXPECT_LT(cost({0, 1, 6, 7}), cost({0, 1, 2, 4}));
}

TEST_F(Ascend910C, AnyDiesGoTogetherUnlessWholeModulesAreRequired) {
  EXPECT_OK(CheckGroup({1, 2}));
  EXPECT_OK(CheckGroup({0, 1, 2}));

  Restart({{"modules", "required"}});
  EXPECT_OK(CheckGroup({3}));
  EXPECT_OK(CheckGroup({0, 6, 1, 7}));
  EXPECT_THAT(CheckGroup({1, 2}), FailsWith("would lack the other die"));
  EXPECT_THAT(CheckGroup({0, 1, 2}), FailsWith("ask for one die or for an even number"));
}

TEST_F(Ascend910C, TheDiePolicyIsReportedAndIndependentDiesGoTogether) {
  Restart({{"modules", "required"}});
  EXPECT_EQ(First().attributes.Text(kDiePolicy), "union");
  Set("die-policy", "1");
  EXPECT_EQ(First().attributes.Text(kDiePolicy), "independent");
  EXPECT_OK(CheckGroup({1, 2}));
}

TEST_F(Ascend910C, ADriverWithoutDiePoliciesIsNoProblem) {
  tree_.HideSymbol(sim::ascend::kLibrary, "dcmi_get_multi_die_policy");
  EXPECT_THAT(Scan().problems, IsEmpty());
  EXPECT_FALSE(First().attributes.Has(kDiePolicy));
}

TEST_F(Ascend, ChipsWithoutModulesGoTogetherInAnyNumber) {
  Restart({{"modules", "required"}});
  const std::vector<Device> chips = Scan().devices;
  EXPECT_OK(backend_.planner->CheckGroup(std::array{&chips[1], &chips[2], &chips[4]}));
}

}  // namespace
}  // namespace accelslice::ascend
