#include "daemon/deviceplugin/device_list_publisher.h"

#include "daemon/ledger/refusal.h"
#include "tests/unit/daemon/deviceplugin/plugin_rig.h"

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
