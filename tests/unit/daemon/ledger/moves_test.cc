#include "daemon/ledger/moves.h"

#include "daemon/ledger/node_state.h"
#include "tests/unit/daemon/ledger/rig.h"
#include "tests/unit/ledger_steps.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

constexpr FrontEnd kPlugin = FrontEnd::kDevicePlugin;
constexpr FrontEnd kDra = FrontEnd::kDra;

// One toy device, which the device plugin has at first.
class MovesTest : public ::testing::Test {
 protected:
  Ledger& ledger() { return rig_.ledger(); }

  absl::Status Offered(FrontEnd front_end) {
    const std::shared_ptr<const Snapshot> snapshot = ledger().snapshot();
    return NodeState(*snapshot, front_end).Find(id_)->InService();
  }

  std::vector<FrontEnd> Offering() {
    std::vector<FrontEnd> front_ends = {kPlugin, kDra};
    std::erase_if(front_ends, [this](FrontEnd front_end) { return !Offered(front_end).ok(); });
    return front_ends;
  }

  // Who serves it, and where it is moving to.
  std::pair<FrontEnd, std::optional<FrontEnd>> Position() {
    const std::shared_ptr<const Snapshot> snapshot = ledger().snapshot();
    NodeState node_state(*snapshot);
    return {node_state.Find(id_)->front_end, node_state.Find(id_)->moving_to};
  }

  void SetReservations(const Reservations& reservations) {
    ledger().SetReservationRule([reservations](const Snapshot&) { return reservations; });
  }

  const DeviceId id_{"toy-0"};
  Rig rig_{{ToyDevices(1)}};
};

TEST_F(MovesTest, AnIdleDeviceMovesAtOnceAndListenersHearOfIt) {
  int changes = 0;
  ledger().Subscribe([&] { ++changes; });
  EXPECT_THAT(Offering(), ElementsAre(kPlugin));
  rig_.Give(id_, kDra);
  EXPECT_EQ(changes, 1);
  EXPECT_THAT(Offering(), ElementsAre(kDra));
  EXPECT_THAT(ledger().Prepare(ToyPod("a")), FailsWith("toy-0 is offered through dra"));
}

TEST_F(MovesTest, ADeviceReachesDraOnlyOnceItsLastPodAndPartitionHaveGone) {
  ASSERT_OK(ledger().Prepare(ToyPod("a")));
  rig_.Give(id_, kDra);
  EXPECT_EQ(Position(), std::pair(kPlugin, std::optional(kDra)));
  EXPECT_THAT(Offered(kDra), FailsWith("toy-0 is moving to dra once pod default/a has ended"));
  EXPECT_THAT(Offering(), IsEmpty());
  EXPECT_OK(ledger().Prepare(ToyPod("a")));
  EXPECT_EQ(RefusalOf(ledger().Prepare(ToyPod("b"))), Refusal::kNoRoom);
  EXPECT_THAT(ledger().Prepare(ToyClaim("c")), FailsWith("until pod default/a has ended"));

  ASSERT_OK(ReleaseNow(ledger(), "a"));
  rig_.Restart();
  EXPECT_THAT(Offering(), IsEmpty());
  EXPECT_EQ(RefusalOf(ledger().Prepare(ToyClaim("c"))), Refusal::kNoRoom);
  ASSERT_OK(DestroyLeftovers(ledger()));
  EXPECT_EQ(Position(), std::pair(kDra, std::optional<FrontEnd>()));
  EXPECT_OK(ledger().Prepare(ToyClaim("c")));
}

TEST_F(MovesTest, ADeviceReachesThePluginOnlyOnceItsLastClaimAndPartitionHaveGone) {
  rig_.Give(id_, kDra);
  ASSERT_OK(ledger().Prepare(ToyClaim("c")));
  rig_.Give(id_, kPlugin);
  rig_.Restart();
  EXPECT_EQ(Position(), std::pair(kDra, std::optional(kPlugin)));
  EXPECT_THAT(Offering(), IsEmpty());
  EXPECT_THAT(ledger().Reserve(ToyPod("a")),
              FailsWith("is moving to device-plugin once claim default/c has ended"));

  ASSERT_OK(ReleaseNow(ledger(), "c"));
  rig_.Restart();
  EXPECT_THAT(Offering(), IsEmpty());
  ASSERT_OK(DestroyLeftovers(ledger()));
  EXPECT_THAT(Offering(), ElementsAre(kPlugin));
}

TEST_F(MovesTest, ClaimsThatComeAndGoNeverTakeTheirDeviceOutOfThePool) {
  rig_.Give(id_, kDra);
  ledger().Subscribe([this] { EXPECT_OK(Offered(kDra)); });
  for (const char* claim : {"a", "b", "c", "d"}) ASSERT_OK(ledger().Prepare(ToyClaim(claim)));
  ASSERT_OK(ReleaseNow(ledger(), "a"));
  ASSERT_OK(DestroyLeftovers(ledger()));
}

TEST_F(MovesTest, AClaimThatWasAllocatedJustBeforeTheMoveIsPreparedAndHoldsTheMoveUp) {
  EXPECT_OK(ledger().Prepare(ToyClaim("late")));
  EXPECT_EQ(Position(), std::pair(kDra, std::optional(kPlugin)));
}

TEST_F(MovesTest, APodKeepsTheRoomThatWasReservedForItBeforeTheMove) {
  ASSERT_OK(ledger().Reserve(ToyPod("a")));
  rig_.Give(id_, kDra);
  EXPECT_THAT(Offering(), IsEmpty());
  EXPECT_EQ(RefusalOf(ledger().Prepare(ToyClaim("c"))), Refusal::kNoRoom);
  EXPECT_OK(ledger().Prepare(ToyPod("a")));
}

TEST_F(MovesTest, APodGetsTheDeviceThatTheKubeletGaveItBeforeTheMove) {
  SetReservations({.allocated = {{id_, "a"}}});
  rig_.Give(id_, kDra);
  EXPECT_EQ(RefusalOf(ledger().Prepare(PodOf("b", {Whole(id_)}))), Refusal::kNoRoom);
  EXPECT_OK(ledger().Prepare(PodOf("a", {Whole(id_)})));
}

TEST_F(MovesTest, WhateverTheKubeletMayHaveGivenOutIsKeptFromClaims) {
  rig_.Give(id_, kDra);
  for (const Reservations& reservations :
       {Reservations{.allocated = {{id_, "a"}}}, Reservations{.inherited = {{id_, "a"}}},
        Reservations{.withheld = {{kToy, "untraced"}}}, Reservations{.unknown = true}}) {
    SetReservations(reservations);
    EXPECT_THAT(Offering(), IsEmpty());
    EXPECT_EQ(RefusalOf(ledger().Prepare(ToyClaim("c"))), Refusal::kNoRoom);
  }
  SetReservations({});
  EXPECT_THAT(Offering(), ElementsAre(kDra));
}

TEST_F(MovesTest, APodThatLostTheRaceToAClaimWaitsAndDisturbsNoOtherClaim) {
  rig_.Give(id_, kDra);
  ASSERT_OK(ledger().Prepare(ToyClaim("c")));
  SetReservations({.allocated = {{id_, "a"}}});
  EXPECT_EQ(RefusalOf(ledger().Prepare(PodOf("a", {Whole(id_)}))), Refusal::kNoRoom);
  EXPECT_THAT(Offering(), ElementsAre(kDra));
  EXPECT_OK(ledger().Prepare(ToyClaim("d")));
}

// After a downgrade with claims still held.
TEST_F(MovesTest, ADeviceWithHoldersOfBothFrontEndsIsOfferedByNeither) {
  ASSERT_OK(ledger().Prepare(ToyPod("a")));
  Records both = *ledger().snapshot()->records;
  both.grants["c"] =
      std::make_shared<Grant>(Grant{ToyClaim("c"), {{id_}}, both.grants.at("a")->addresses});
  ASSERT_OK(rig_.Save(both));
  rig_.Restart();
  EXPECT_THAT(Offering(), IsEmpty());
  rig_.Give(id_, kDra);
  EXPECT_THAT(Offering(), IsEmpty());
}

TEST(Claims, EachSliceLiesOnItsChosenDeviceOrNoneIsMade) {
  Rig rig({ToyDevices(2)});
  const DeviceId first("toy-0");
  const DeviceId second("toy-1");
  AllocationRequest claim = ClaimOf("a", first, std::vector(3, Sliced(16, {}, kToy)));
  claim.containers[1].device = second;
  ASSERT_OK(rig.ledger().Prepare(claim));
  const auto on = [](const DeviceId& id) { return testing::Field(&Slice::device, id); };
  EXPECT_THAT(rig.SlicesOf("a"), ElementsAre(on(first), on(second), on(first)));

  const absl::Status refused =
      rig.ledger().Prepare(ClaimOf("b", first, std::vector(3, Sliced(16, {}, kToy))));
  EXPECT_EQ(RefusalOf(refused), Refusal::kNoRoom);
  EXPECT_THAT(refused, FailsWith("the claim's 3 slices"));
  EXPECT_THAT(rig.specs, SizeIs(3));
  EXPECT_THAT(rig.ledger().Prepare(ClaimOf("c", DeviceId("toy-9"), {Sliced(16, {}, kToy)})),
              FailsWith("toy-9"));
}

TEST(Claims, OneThatHoldsAnAllocationCannotChangeIt) {
  Rig rig({ToyDevices(2)});
  ASSERT_OK(rig.ledger().Prepare(ClaimOf("a", {}, {Whole(DeviceId("toy-0"))})));
  EXPECT_EQ(RefusalOf(rig.ledger().Prepare(ClaimOf("a", {}, {Whole(DeviceId("toy-1"))}))),
            Refusal::kConflict);
  EXPECT_THAT(rig.ledger().HeldDevices(), ElementsAre(DeviceId("toy-0")));
}

}  // namespace
}  // namespace accelslice
