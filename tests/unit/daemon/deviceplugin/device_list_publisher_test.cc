#include "daemon/deviceplugin/device_list_publisher.h"

#include "daemon/ledger/refusal.h"
#include "tests/unit/daemon/deviceplugin/plugin_rig.h"
#include "tests/unit/ledger_steps.h"

namespace accelslice {
namespace {

using DeviceListPublisherTest = PluginRig;

// A kubelet that restarts fails each pod whose ids are not listed as healthy.
TEST_F(DeviceListPublisherTest, AFallSparesTheTokensOfAPodThatHasNotStarted) {
  FindCards(2);
  Admit(SlicedPod("ended", 100));
  Admit(SlicedPod("downloading", 16));
  DropFromCheckpoint("ended");
  ASSERT_OK(AdmitAndStart(WholePod("whole")));
  RunFor(std::chrono::seconds(10));

  EXPECT_EQ(Allocatable(kGpuMemory), 64);
  const auto checkpoint = resolver_.Sync().value().checkpoint;
  EXPECT_THAT(HealthyIds(kGpuMemory),
              ::testing::IsSupersetOf(checkpoint->at("downloading").front().ids));
}

TEST_F(DeviceListPublisherTest, TheIdsOfPodsThatWaitForRoomStayHealthy) {
  FindCards(2);
  ASSERT_OK(AdmitAndStart(SlicedPod("a", 44)));
  ASSERT_OK(AdmitAndStart(SlicedPod("b", 44)));
  ASSERT_FALSE(AdmitAndStart(WholePod("whole")).ok());
  ASSERT_FALSE(AdmitAndStart(SlicedPod("sliced", 30)).ok());
  RunFor(std::chrono::seconds(10));

  const auto checkpoint = resolver_.checkpoint();
  EXPECT_EQ(HealthyIds(kGpu), checkpoint->at("whole").front().ids);
  EXPECT_THAT(HealthyIds(kGpuMemory),
              ::testing::IsSupersetOf(checkpoint->at("sliced").front().ids));
  // The scheduler sees nothing free.
  EXPECT_EQ(Allocatable(kGpuMemory), 44 + 44 + 30);
}

TEST_F(DeviceListPublisherTest, APodThatNeverFitsLeavesAllTheRoomOnOffer) {
  FindCards(2);
  EXPECT_EQ(RefusalOf(AdmitAndStart(SlicedPod("huge", 100))), Refusal::kNeverFits);
  RunFor(std::chrono::seconds(10));
  EXPECT_EQ(Allocatable(kGpuMemory), 100 + 128);
  EXPECT_OK(AdmitAndStart(SlicedPod("a", 64)));
  EXPECT_OK(AdmitAndStart(SlicedPod("b", 64)));
}

TEST_F(DeviceListPublisherTest, AMalformedRequestLeavesItsCardsToSlices) {
  FindCards(2);
  ASSERT_FALSE(AdmitAndStart({"both", {sim::App("main", {{kGpu, 2}, {kGpuMemory, 32}})}}).ok());
  RunFor(std::chrono::seconds(10));
  EXPECT_EQ(Allocatable(kGpuMemory), 32 + 128);
  EXPECT_OK(AdmitAndStart(SlicedPod("a", 64)));
}

TEST_F(DeviceListPublisherTest, ARenamedCardLeavesItsOldNameAtOnce) {
  FindCards(2);
  rig_.backends[0].devices[0].resource = "amd.com/renamed";
  rig_.Scan();
  RunFor({});
  EXPECT_EQ(HealthyIds(kGpu), std::vector{rig_.backends[0].devices[1].id.str()});
  EXPECT_EQ(HealthyIds("amd.com/renamed"), std::vector{rig_.backends[0].devices[0].id.str()});
}

TEST_F(DeviceListPublisherTest, AResourceThatIsAllDrasHasNoList) {
  rig_.backends = {SimulatedDevices("mi210", 1)};
  const DeviceId card = rig_.backends[0].devices[0].id;
  rig_.Give(card, FrontEnd::kDra);
  AllocationRequest claim = ClaimOf("claim", card, {Sliced(16, 25)});
  claim.containers[0].ids = {{"device", {"its-name-in-the-pool"}}};
  ASSERT_OK(ledger().Prepare(claim));
  RunFor({});
  for (const char* resource : {kGpu, kGpuMemory, kGpuCores, "device"})
    EXPECT_FALSE(allocator_.Serves(resource)) << resource;
}

TEST_F(DeviceListPublisherTest, CardsThatMoveToDraOfferNothingButKeepTheirPodsIds) {
  FindCards(3);
  ASSERT_OK(AdmitAndStart(WholePod("whole")));
  ASSERT_OK(AdmitAndStart(SlicedPod("sliced", 16)));
  for (const Device& card : rig_.backends[0].devices) rig_.Give(card.id, FrontEnd::kDra);
  RunFor({});
  const auto checkpoint = resolver_.checkpoint();
  EXPECT_EQ(HealthyIds(kGpu), checkpoint->at("whole").front().ids);
  EXPECT_EQ(HealthyIds(kGpuMemory), checkpoint->at("sliced").front().ids);
  EXPECT_OK(Start("whole"));
  EXPECT_OK(Start("sliced"));
}

TEST_F(DeviceListPublisherTest, ACardThatAClaimHoldsIsListedOnlyAfterItNotEvenAsASpare) {
  FindCards(2);
  const DeviceId card = rig_.backends[0].devices[0].id;
  ASSERT_OK(ledger().Prepare(ClaimOf("claim", card, {Whole(card)})));
  RunFor({});
  EXPECT_EQ(HealthyIds(kGpu), std::vector{rig_.backends[0].devices[1].id.str()});
  EXPECT_EQ(Allocatable(kGpuMemory), 64);
  ASSERT_OK(ReleaseNow(ledger(), "claim"));
  RunFor({});
  EXPECT_EQ(Allocatable(kGpu), 2);
}

TEST_F(DeviceListPublisherTest, NoClaimGetsACardUntilADaemonHasReadTheCheckpointOrFoundNone) {
  rig_.backends = {SimulatedDevices("mi210", 1)};
  const DeviceId card = rig_.backends[0].devices[0].id;
  rig_.Give(card, FrontEnd::kDra);
  files_.Write(kCheckpoint, "{");
  RunFor({});
  const AllocationRequest claim = ClaimOf("claim", card, {Whole(card)});
  EXPECT_THAT(ledger().Prepare(claim), FailsWith("until the kubelet's checkpoint can be read"));
  files_.Remove(kCheckpoint);
  RunFor({});
  EXPECT_OK(ledger().Prepare(claim));
}

// The pod has no room yet, since the daemon has not learnt the pods' priorities.
TEST_F(DeviceListPublisherTest, ACardThatTheKubeletHasGivenOutIsListedOnlyUnderThatName) {
  FindCards(1);
  Admit(WholePod("admitted"));
  rig_.backends[0].devices[0].resource = "amd.com/renamed";
  rig_.Scan();
  RunFor({});
  ASSERT_EQ(ledger().snapshot()->RoomOf("admitted"), nullptr);
  EXPECT_EQ(Allocatable("amd.com/renamed"), 0);
  EXPECT_EQ(Allocatable(kGpu), 1);
  EXPECT_OK(Start("admitted"));
}

}  // namespace
}  // namespace accelslice
