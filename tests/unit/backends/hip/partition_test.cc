#include <set>

#include "backends/hip/backend.h"
#include "tests/sim/hardware/kernel.h"
#include "tests/unit/backends/problem_texts.h"
#include "tests/unit/file_tree.h"
#include "tests/unit/status_matchers.h"

namespace accelslice::hip {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;

// Two simulated MI300X cards.
class ComputePartition : public ::testing::Test {
 protected:
  void SetUp() override {
    const std::vector<PciAddress> cards = sim::Create("mi300x", tree_.Path()).value();
    for (size_t i = 2; i < cards.size(); ++i) {
      ASSERT_OK(sim::Inject(tree_.Path(), sim::Fault::kRemove, cards[i]));
    }
    kernel_ = sim::Kernel::Start(tree_.Path()).value();
  }

  void Want(const std::string& mode) {
    driver_ = MakeBackend().make_driver(tree_.root(), {{"computePartition", mode}});
  }
  ScanResult Apply(const std::set<DeviceId>& held = {}) {
    driver_->Configure(held);
    return driver_->Scan().value();
  }

  FileTree tree_;
  std::unique_ptr<sim::Kernel> kernel_;
  std::unique_ptr<Driver> driver_ = MakeBackend().make_driver(tree_.root(), {});
};

TEST_F(ComputePartition, EachModeDividesTheCardsAndSpxRestoresThem) {
  const DeviceId whole = Apply().devices.at(0).id;
  for (const auto& [mode, count] : {std::pair{"CPX", 8}, {"DPX", 2}, {"QPX", 4}, {"SPX", 1}}) {
    Want(mode);
    const ScanResult scan = Apply();
    EXPECT_THAT(scan.problems, IsEmpty());
    ASSERT_THAT(scan.devices, SizeIs(2 * count));
    EXPECT_EQ(scan.devices[0].id, count == 1 ? whole : whole.Partition(0));
    for (const Device& device : scan.devices) {
      EXPECT_EQ(device.health, Health());
      EXPECT_EQ(device.cores, 304 / count);
      EXPECT_EQ(device.nominal_gib, 192 / count);
    }
  }
}

TEST_F(ComputePartition, AScanAloneChangesNothing) {
  Want("CPX");
  const ScanResult scan = driver_->Scan().value();
  EXPECT_EQ(tree_.root()
                .Read(scan.devices.at(0).pci_address.SysfsPath("current_compute_partition"))
                .value(),
            "SPX");
}

TEST_F(ComputePartition, IsRefusedWhileKfdIsOpenAndAppliedLater) {
  tree_.Write("/sys/class/kfd/kfd/proc/4242/pasid", "1");
  Want("DPX");
  const ScanResult refused = Apply();
  EXPECT_THAT(refused.devices, SizeIs(2));
  EXPECT_THAT(Texts(refused.problems),
              AllOf(SizeIs(2), Each(HasSubstr("a process has /dev/kfd open"))));
  tree_.Remove("/sys/class/kfd/kfd/proc/4242");
  const ScanResult applied = Apply();
  EXPECT_THAT(applied.devices, SizeIs(4));
  EXPECT_THAT(applied.problems, IsEmpty());
}

TEST_F(ComputePartition, AModeThatTheCardLacksIsRefused) {
  Want("TPX");
  const ScanResult scan = Apply();
  EXPECT_THAT(Texts(scan.problems),
              AllOf(SizeIs(2), Each(HasSubstr("offers only \"SPX, DPX, QPX, CPX\""))));
  // The simulated driver refuses it too, whatever modes the card lists.
  ASSERT_OK(tree_.root().Write(
      scan.devices.at(0).pci_address.SysfsPath("available_compute_partition"), "TPX"));
  EXPECT_THAT(Texts(Apply().problems),
              ElementsAre(HasSubstr("kept \"SPX\""), HasSubstr("offers only")));
}

TEST_F(ComputePartition, AHeldCardIsLeftAloneUnderAnyOfItsIds) {
  const Device card = Apply().devices.at(0);
  Want("DPX");
  for (const DeviceId& id : {card.id, DeviceId::FromAddress("hip", card.pci_address)}) {
    const ScanResult scan = Apply({id, DeviceId("gaudi-1")});
    EXPECT_THAT(scan.devices, SizeIs(3));
    EXPECT_THAT(Texts(scan.problems),
                ElementsAre(HasSubstr("0000:43:00.0 in DPX mode: a workload holds it")));
  }
  EXPECT_THAT(Apply().devices, SizeIs(4));
}

TEST_F(ComputePartition, APartitionsPodGetsItsCardDividedAfterARebootAndThenHoldsIt) {
  const DeviceId partition = Apply().devices.at(0).id.Partition(5);
  Want("CPX");
  EXPECT_THAT(Apply({partition}).devices, SizeIs(16));
  Want("SPX");
  EXPECT_THAT(Apply({partition}).devices, SizeIs(9));
}

TEST_F(ComputePartition, AHealedCardKeepsItsModeAndCanChangeIt) {
  Want("DPX");
  const PciAddress card = Apply().devices.at(0).pci_address;
  ASSERT_OK(sim::Inject(tree_.Path(), sim::Fault::kRemove, card));
  ASSERT_OK(sim::Inject(tree_.Path(), sim::Fault::kHeal, card));
  EXPECT_THAT(driver_->Scan()->devices, SizeIs(4));
  Want("QPX");
  EXPECT_THAT(Apply().devices, SizeIs(8));
}

TEST_F(ComputePartition, ACardWithoutModesIsNoProblem) {
  kernel_.reset();
  for (const Device& device : Apply().devices) {
    tree_.Remove(device.pci_address.SysfsPath("current_compute_partition"));
  }
  Want("CPX");
  EXPECT_THAT(Apply().problems, IsEmpty());
}

}  // namespace
}  // namespace accelslice::hip
