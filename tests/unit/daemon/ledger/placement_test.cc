#include "daemon/ledger/placement.h"

#include "daemon/ledger/grouping.h"
#include "tests/unit/daemon/ledger/rig.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

constexpr char kRenamed[] = "example.com/renamed";

void Rename(Rig& rig) {
  for (Device& device : rig.backends[0].devices) device.resource = kRenamed;
  rig.Scan();
}

TEST(Placement, ASliceGoesToAnIntegratedDeviceOnlyWhenNoOtherHasRoom) {
  BackendDevices cards = SimulatedDevices("mi210", 2);
  cards.devices[0].integrated = true;
  Rig rig({cards});
  const auto device_for = [&](const std::string& pod, int gib) {
    EXPECT_OK(rig.ledger().Prepare(PodOf(pod, {Sliced(gib)})));
    return rig.SlicesOf(pod).at(0).device;
  };
  EXPECT_EQ(device_for("first", 32), cards.devices[1].id);
  EXPECT_EQ(device_for("large", 48), cards.devices[0].id);
  EXPECT_EQ(device_for("fits-the-integrated-one-best", 16), cards.devices[1].id);
}

TEST(Placement, AReservedSliceSurvivesARename) {
  Rig rig({ToyDevices(1)});
  ASSERT_OK(rig.ledger().Reserve(ToyPod("admitted")));
  Rename(rig);
  EXPECT_OK(rig.ledger().Prepare(ToyPod("admitted")));
  EXPECT_EQ(RefusalOf(rig.ledger().Prepare(ToyPod("late"))), Refusal::kNoSuchDevice);
}

TEST(Placement, APodThatIsAllocatedAgainAfterARenameKeepsItsSlice) {
  Rig rig({ToyDevices(1)});
  AllocationRequest pod = ToyPod("static");
  ASSERT_OK(rig.ledger().Prepare(pod));
  const std::vector<Slice> slices = rig.SlicesOf("static");
  Rename(rig);
  pod.containers[0].cdi_names = {"again"};
  EXPECT_OK(rig.ledger().Prepare(pod));
  EXPECT_EQ(rig.SlicesOf("static"), slices);
}

TEST(Placement, AWholeDeviceGoesToOnePodUnderEitherOfItsNames) {
  Rig rig({ToyDevices(1)});
  Rename(rig);
  const auto pod = [](const std::string& name, const std::string& resource) {
    return PodOf(name, {{.resource = resource, .whole = {DeviceId("toy-0")}}});
  };
  EXPECT_OK(rig.ledger().Prepare(pod("old", kToy)));
  EXPECT_THAT(rig.ledger().Prepare(pod("new", kRenamed)), FailsWith("is held by default/old"));
}

TEST(Placement, DevicesOfTwoKindsMakeNoGroup) {
  Rig rig({ToyDevices(2), SimulatedDevices("mi210", 1)});
  const std::shared_ptr<const Snapshot> snapshot = rig.ledger().snapshot();
  std::vector<DeviceId> ids = {DeviceId("toy-0"), DeviceId("toy-1")};
  EXPECT_OK(CheckGroup(*snapshot, ids));
  ids.push_back(rig.backends[1].devices[0].id);
  EXPECT_THAT(CheckGroup(*snapshot, ids), FailsWith("are of different kinds"));
}

}  // namespace
}  // namespace accelslice
