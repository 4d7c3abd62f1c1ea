#include "daemon/deviceplugin/stock/preemptor.h"

#include "daemon/ledger/refusal.h"
#include "tests/unit/daemon/deviceplugin/plugin_rig.h"
#include "tests/unit/daemon/kube/fake_api.h"
#include "tests/unit/ledger_steps.h"

namespace accelslice {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

struct PreemptionApi : FakeApi {
  absl::Status CheckEviction(const PodObject& object) override {
    if (object.pod.uid == broken) return absl::InternalError("two budgets");
    return budgeted.contains(object.pod.uid) ? absl::ResourceExhaustedError("budget")
                                             : absl::OkStatus();
  }
  absl::Status Evict(const PodObject& object) override {
    evicted.push_back(object.pod.uid);
    return absl::OkStatus();
  }
  absl::Status RecordEvent(const Event& event) override {
    reasons.push_back(event.reason);
    return absl::OkStatus();
  }

  std::set<std::string> budgeted;
  std::string broken;
  std::vector<std::string> evicted;
  std::vector<std::string> reasons;
};

class PreemptorTest : public PluginRig {
 protected:
  // The first card holds 40 and 24 GiB, and the second 32, 16 and 16. Two more are taken whole.
  PreemptorTest() {
    config_.Set({.preempt_for_priority = true});
    FindCards(4);
    for (const char* pod : {"whole1", "whole2"}) EXPECT_OK(Schedule(WholePod(pod), 1000));
    const std::pair<const char*, int> pods[] = {
        {"a40", 40}, {"a24", 24}, {"b32", 32}, {"b16", 16}, {"c16", 16}};
    for (const auto& [pod, gib] : pods) EXPECT_OK(Schedule(SlicedPod(pod, gib), 0));
  }

  PodObject& Object(const std::string& pod) { return objects_[pod]; }
  absl::Status Schedule(const sim::Pod& pod, int priority) {
    Object(pod.name) = {.pod = {pod.name, "default", pod.name}, .priority = priority};
    return AdmitAndStart(pod);
  }
  void Await(const sim::Pod& pod, int priority = 10) {
    ASSERT_EQ(RefusalOf(Schedule(pod, priority)), Refusal::kNoRoom);
  }
  const std::vector<std::string>& Victims() {
    RunFor(std::chrono::seconds(10));
    return api_.evicted;
  }

  PreemptionApi api_;
  Preemptor preemptor_{loop_,     api_,   [this] { return objects_; }, ledger(), waiting_,
                       problems_, config_};
};

TEST_F(PreemptorTest, TheFewestPodsOfOneDeviceGoOnceAndTheirRoomIsThePreemptors) {
  Await(SlicedPod("important", 32));
  EXPECT_THAT(Victims(), ElementsAre("b32"));
  EXPECT_THAT(api_.reasons, ElementsAre("PreemptedOnDevice"));
  EXPECT_EQ(preemptor_.evictions(), 1);
  EXPECT_THAT(waiting_.List().front().nominated, ElementsAre(rig_.SlicesOf("b32").front().device));
  ASSERT_OK(ReleaseNow(ledger(), "b32"));
  DropFromCheckpoint("b32");
  EXPECT_OK(Start("important"));
}

TEST_F(PreemptorTest, AClaimIsNotTakenForAPodThatIsAboutToMakeRoom) {
  const DeviceId card = ledger().snapshot()->GrantOf("whole1")->addresses.begin()->first;
  rig_.Give(card, FrontEnd::kDra);
  for (const char* pod : {"whole1", "a24", "c16"}) {
    ASSERT_OK(ReleaseNow(ledger(), pod));
    DropFromCheckpoint(pod);
  }
  RunFor({});
  ASSERT_OK(ledger().Prepare(ClaimOf("claim", card, {Whole(card)})));
  rig_.Give(card, FrontEnd::kDevicePlugin);
  Await(SlicedPod("important", 32));
  EXPECT_THAT(Victims(), ElementsAre("b16"));
}

TEST_F(PreemptorTest, ASmallPodGoesWhereThatIsEnough) {
  Object("b16").priority = -1;
  Await(SlicedPod("important", 8));
  EXPECT_THAT(Victims(), ElementsAre("b16"));
}

TEST_F(PreemptorTest, ALowerPriorityCountsForMoreThanTheNumberOfPods) {
  Object("b16").priority = Object("c16").priority = -1;
  Await(SlicedPod("important", 32));
  EXPECT_THAT(Victims(), ElementsAre("b16", "c16"));
}

TEST_F(PreemptorTest, ADisruptionBudgetTurnsTheChoiceToOtherPods) {
  api_.budgeted = {"b32"};
  Await(SlicedPod("important", 32));
  EXPECT_THAT(Victims(), ElementsAre("a40"));
}

TEST_F(PreemptorTest, APodThatCannotBeEvictedIsPassedOverAndReported) {
  api_.broken = "b32";
  Await(SlicedPod("important", 32));
  EXPECT_THAT(Victims(), ElementsAre("a40"));
  EXPECT_THAT(problems_.List(), ElementsAre("preempting pods: default/b32: two budgets"));
}

TEST_F(PreemptorTest, ACardThatDrainsForALowerPriorityIsOpenToThePreemptor) {
  Object("a40").deleting = true;
  Await(WholePod("whole"), 0);
  Await(SlicedPod("important", 32));
  EXPECT_THAT(Victims(), IsEmpty());
}

TEST_F(PreemptorTest, NobodyGoesUnlessEnoughCan) {
  api_.budgeted = {"a40"};
  Object("b32").static_uid = "b32";
  Await(SlicedPod("important", 48));
  EXPECT_THAT(Victims(), IsEmpty());
  EXPECT_THAT(problems_.List(), IsEmpty());
}

TEST_F(PreemptorTest, PodsThatAreEndingAlreadyCount) {
  Object("a24").deleting = true;
  Await(SlicedPod("important", 48));
  EXPECT_THAT(Victims(), ElementsAre("a40"));
}

TEST_F(PreemptorTest, TwoPodsDoNotCountOnTheSameVictim) {
  Await(SlicedPod("first", 32), 20);
  Await(SlicedPod("second", 32));
  EXPECT_THAT(Victims(), ElementsAre("b32", "a40"));
}

TEST_F(PreemptorTest, AWholePodEmptiesTheCardThatTheKubeletGaveIt) {
  Await(WholePod("important"));
  EXPECT_THAT(Victims(), ElementsAre("a24", "a40"));
}

TEST_F(PreemptorTest, AnEqualPriorityEvictsNobody) {
  Await(SlicedPod("equal", 32), 0);
  EXPECT_THAT(Victims(), IsEmpty());
}

TEST_F(PreemptorTest, APolicyOfNeverEvictsNobody) {
  Await(SlicedPod("polite", 32));
  Object("polite").may_preempt = false;
  EXPECT_THAT(Victims(), IsEmpty());
}

TEST_F(PreemptorTest, ByDefaultNobodyIsEvicted) {
  config_.Set({});
  Await(SlicedPod("important", 32));
  EXPECT_THAT(Victims(), IsEmpty());
}

}  // namespace
}  // namespace accelslice
