#include "daemon/deviceplugin/pod_queue.h"

#include "daemon/ledger/refusal.h"
#include "tests/unit/daemon/deviceplugin/plugin_rig.h"
#include "tests/unit/ledger_steps.h"

namespace accelslice {
namespace {

using std::chrono::seconds;

class PodQueueTest : public PluginRig {
 protected:
  // Created in the order of the calls.
  void Create(const std::string& pod, int priority = 0) {
    objects_[pod] = {.priority = priority, .created = absl::FromUnixSeconds(std::ssize(objects_))};
  }
  void End(const std::string& pod) {
    DropFromCheckpoint(pod);
    ASSERT_OK(ReleaseNow(ledger(), pod));
  }
  bool HasRoom(const std::string& pod) { return ledger().snapshot()->RoomOf(pod) != nullptr; }

  // The kubelet lists four cards' worth, but only one card is left, and the pod "running" fills it.
  void Overload() {
    FindCards(4);
    for (const char* pod : {"w1", "w2", "w3"}) ASSERT_OK(AdmitAndStart(WholePod(pod)));
    ASSERT_OK(AdmitAndStart(SlicedPod("running", 64)));
  }
};

TEST_F(PodQueueTest, AnAdmittedPodKeepsItsRoomFromLaterPods) {
  FindCards(1);
  Create("downloading");
  Admit(SlicedPod("downloading", 16));
  RunFor(seconds(1));
  EXPECT_TRUE(HasRoom("downloading"));
  EXPECT_FALSE(HasGrant("downloading"));

  EXPECT_EQ(RefusalOf(AdmitAndStart(WholePod("later"))), Refusal::kNoRoom);
  EXPECT_OK(Start("downloading"));
  EXPECT_TRUE(ledger().snapshot()->reserved_grants->empty());
}

TEST_F(PodQueueTest, AReservedCardIsNoLongerOfferedWhole) {
  FindCards(2);
  Admit(SlicedPod("downloading", 16));
  RunFor(seconds(10));
  EXPECT_EQ(Allocatable(kGpu), 1);
}

TEST_F(PodQueueTest, AReservationEndsWithItsPod) {
  FindCards(2);
  Admit(SlicedPod("deleted", 16));
  RunFor(seconds(10));
  DropFromCheckpoint("deleted");
  ASSERT_OK(resolver_.Sync().status());
  EXPECT_OK(AdmitAndStart(SlicedPod("next", 64)));
  EXPECT_FALSE(HasRoom("deleted"));
}

TEST_F(PodQueueTest, APodWithRoomStartsWithoutAnotherListOfPods) {
  FindCards(1);
  Admit(SlicedPod("a", 16));
  Admit(SlicedPod("b", 16));
  RunFor(seconds(3));
  EXPECT_OK(Start("a"));
  EXPECT_OK(Start("b"));
  EXPECT_EQ(lists_of_pods_, 1);
}

TEST_F(PodQueueTest, RoomGoesByPriorityAndThenByAgeWhoeverAsksFirst) {
  Overload();
  Create("old");
  Create("young");
  Create("important", 10);
  for (const char* pod : {"young", "old", "important"}) {
    ASSERT_EQ(RefusalOf(AdmitAndStart(SlicedPod(pod, 40))), Refusal::kNoRoom);
  }
  End("running");
  EXPECT_EQ(RefusalOf(Start("young")), Refusal::kNoRoom);
  EXPECT_EQ(RefusalOf(Start("old")), Refusal::kNoRoom);
  EXPECT_OK(Start("important"));
  End("important");
  EXPECT_EQ(RefusalOf(Start("young")), Refusal::kNoRoom);
  EXPECT_OK(Start("old"));
}

TEST_F(PodQueueTest, APodThatDoesNotFitHoldsBackOthersOnlyFromItsNominatedDevice) {
  Overload();
  End("running");
  ASSERT_OK(AdmitAndStart(SlicedPod("half", 32)));
  Create("important", 10);
  ASSERT_EQ(RefusalOf(AdmitAndStart(SlicedPod("important", 48))), Refusal::kNoRoom);
  waiting_.Nominate("important", {ledger().snapshot()->GrantOf("half")->slices.front().device});
  EXPECT_EQ(RefusalOf(AdmitAndStart(SlicedPod("small", 8))), Refusal::kNoRoom);
  waiting_.Nominate("important", {});
  EXPECT_OK(Start("small"));
}

TEST_F(PodQueueTest, ADaemonThatStartsLearnsThePrioritiesBeforeItReservesRoom) {
  FindCards(2);
  ASSERT_OK(AdmitAndStart(SlicedPod("running", 44)));
  Admit(SlicedPod("a", 40));
  Admit(SlicedPod("important", 40));
  RunFor(seconds(1));
  Create("important", 10);
  RunFor(seconds(1));
  EXPECT_TRUE(HasRoom("important"));
  EXPECT_FALSE(HasRoom("a"));
}

TEST_F(PodQueueTest, ACardDrainsForAWholePodButForThoseAheadOfIt) {
  FindCards(1);
  ASSERT_OK(AdmitAndStart(SlicedPod("running", 16)));
  Create("whole");
  Create("later");
  Create("important", 10);
  ASSERT_EQ(RefusalOf(AdmitAndStart(WholePod("whole"))), Refusal::kNoRoom);
  EXPECT_EQ(RefusalOf(AdmitAndStart(SlicedPod("later", 16))), Refusal::kNoRoom);
  EXPECT_OK(AdmitAndStart(SlicedPod("important", 16)));
  End("running");
  End("important");
  EXPECT_OK(Start("whole"));
}

TEST_F(PodQueueTest, APodWhoseCardIsCordonedBeforeItStartsMovesToAnother) {
  FindCards(2);
  Admit(SlicedPod("downloading", 16));
  RunFor(seconds(3));
  const DeviceId reserved = ledger().snapshot()->RoomOf("downloading")->slices.front().device;
  ASSERT_OK(ledger().Cordon(reserved.str(), "repair").status());
  ASSERT_OK(Start("downloading"));
  EXPECT_NE(ledger().snapshot()->GrantOf("downloading")->slices.front().device, reserved);
}

}  // namespace
}  // namespace accelslice
