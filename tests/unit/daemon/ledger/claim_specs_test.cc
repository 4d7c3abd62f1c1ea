#include "daemon/ledger/claim_specs.h"

#include "daemon/ledger/reconciler.h"
#include "tests/unit/daemon/ledger/rig.h"
#include "tests/unit/fake_clock.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Key;
using testing::Pair;
using testing::SizeIs;

// The claim "toy" has a partition, and the claim "gpu" has a whole card.
class ClaimSpecsTest : public ::testing::Test {
 protected:
  void SetUp() override {
    ASSERT_OK(rig_.ledger().Prepare(ToyClaim("toy")));
    ASSERT_OK(rig_.ledger().Prepare(ClaimOf("gpu", {}, {Whole(card().id)})));
    Reconcile();
  }

  Device& card() { return rig_.backends[1].devices[0]; }
  auto& partitions() { return rig_.backends[0].devices[0].partitions; }

  void Reconcile() {
    rig_.Scan();
    // The rig is not thread-safe, so each backend's reconciler has a loop of its own.
    for (Loop* loop : {&toy_loop_, &hip_loop_}) {
      loop->RunDueTasks();
      loop->Join();
    }
  }

  FakeClock clock_;
  Loop toy_loop_{clock_};
  Loop hip_loop_{clock_};
  Rig rig_{{ToyDevices(1), SimulatedDevices("mi210", 1)}};
  Problems problems_;
  Reconciler toy_{toy_loop_, "toy", rig_.ledger(), problems_};
  Reconciler hip_{hip_loop_, "hip", rig_.ledger(), problems_};
};

TEST_F(ClaimSpecsTest, AVanishedDevicesSpecIsUnusableUntilItReturnsUnderItsNewNodes) {
  rig_.backends[1].vanished = {card().id};
  Reconcile();
  EXPECT_THAT(rig_.refusals, ElementsAre(Pair("gpu-c0", HasSubstr("has vanished"))));
  EXPECT_THAT(rig_.specs.at("gpu-c0").nodes, IsEmpty());
  EXPECT_THAT(problems_.List(), IsEmpty());

  rig_.backends[1].vanished.clear();
  card().device_nodes = {"/dev/dri/renderD200"};
  Reconcile();
  EXPECT_THAT(rig_.refusals, IsEmpty());
  EXPECT_THAT(rig_.specs.at("gpu-c0").nodes,
              Contains(Field(&DeviceNode::host_path, "/dev/dri/renderD200")));
}

TEST_F(ClaimSpecsTest, SoIsThatOfADeviceThatIsNotFoundAtAll) {
  rig_.backends[1].devices.clear();
  Reconcile();
  EXPECT_THAT(rig_.refusals, ElementsAre(Pair("gpu-c0", HasSubstr("is present on this node"))));
}

TEST_F(ClaimSpecsTest, AWipedPartitionsSpecIsUnusableUntilItHasBeenMadeAgain) {
  partitions().clear();
  rig_.disk_error = absl::InternalError("full");
  Reconcile();
  EXPECT_THAT(rig_.refusals, ElementsAre(Pair("toy-c0", "toy-0 lacks q0")));
  rig_.disk_error = absl::OkStatus();
  clock_.Advance(std::chrono::seconds(1));
  Reconcile();
  EXPECT_THAT(rig_.refusals, IsEmpty());
}

TEST_F(ClaimSpecsTest, WhatARebootWipedReturnsThoughNobodyPreparesTheClaimsAgain) {
  const auto specs = std::exchange(rig_.specs, {});
  partitions().clear();
  Reconcile();
  EXPECT_THAT(partitions(), SizeIs(1));
  EXPECT_EQ(rig_.specs, specs);
  EXPECT_THAT(rig_.refusals, IsEmpty());
}

TEST(ClaimSpecs, AreUnusableFromADaemonsStopUntilTheNextHasSeenTheHardware) {
  Rig rig({ToyDevices(2)});
  ASSERT_OK(rig.ledger().Prepare(ToyClaim("claim")));
  ASSERT_OK(rig.ledger().Prepare(ToyPod("pod")));
  ASSERT_OK(rig.ledger().SuspendClaims());
  EXPECT_THAT(rig.ledger().Restore("claim"), FailsWith("stopped"));
  EXPECT_THAT(rig.ledger().Prepare(ToyClaim("late")), FailsWith("stopped"));
  EXPECT_THAT(rig.refusals, ElementsAre(Key("claim-c0")));

  rig.Restart();
  ASSERT_OK(rig.ledger().Restore("claim"));
  EXPECT_THAT(rig.refusals, IsEmpty());
}

}  // namespace
}  // namespace accelslice
