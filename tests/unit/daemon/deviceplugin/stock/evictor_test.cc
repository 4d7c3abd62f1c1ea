#include "daemon/deviceplugin/stock/evictor.h"

#include "daemon/ledger/refusal.h"
#include "tests/unit/daemon/deviceplugin/plugin_rig.h"
#include "tests/unit/daemon/kube/fake_api.h"
#include "tests/unit/ledger_steps.h"

namespace accelslice {
namespace {

using std::chrono::seconds;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

// It may not watch, so every look at a pod is a call to GetPod.
struct EvictionApi : FakeApi {
  absl::StatusOr<PodObject> GetPod(const std::string&, const std::string& name) override {
    if (!objects.contains(name)) return absl::NotFoundError(name);
    const PodObject object = objects.at(name);
    after_get();
    return object;
  }
  absl::Status EvictPending(const PodObject& object) override {
    before_eviction();
    if (eviction_error.ok()) evicted.push_back(object);
    return eviction_error;
  }
  absl::Status RecordEvent(const Event& event) override {
    warnings.push_back(absl::StrCat(event.pod->Describe(), " ", event.reason, ": ", event.message));
    return absl::OkStatus();
  }

  absl::StatusOr<bool> JobIgnoresEviction(const PodObject&) override { return job_ignores; }

  absl::StatusOr<bool> job_ignores = false;
  std::map<std::string, PodObject> objects;
  std::function<void()> after_get = [] {};
  std::function<void()> before_eviction = [] {};
  absl::Status eviction_error;
  std::vector<PodObject> evicted;
  std::vector<std::string> warnings;
};

class EvictorTest : public PluginRig {
 protected:
  // Well past the default wait.
  static constexpr seconds kLong{40};

  // The pod is a controller's, and pending.
  std::optional<Refusal> Schedule(const sim::Pod& pod) {
    api_.objects[pod.name] = {.pod = {pod.name, "default", pod.name},
                              .resource_version = "7",
                              .has_controller = true,
                              .pending = true};
    return RefusalOf(AdmitAndStart(pod));
  }

  // Two cards have 20 GiB free each, and the pod "stuck" asks for 30.
  void ScheduleStuckPod() {
    FindCards(2);
    ASSERT_OK(AdmitAndStart(SlicedPod("a", 44)));
    ASSERT_OK(AdmitAndStart(SlicedPod("b", 44)));
    ASSERT_EQ(Schedule(SlicedPod("stuck", 30)), Refusal::kNoRoom);
  }

  void MakeRoom() { ASSERT_OK(ReleaseNow(ledger(), "a")); }

  EvictionApi api_;
  ClusterCache cache_{api_};
  Evictor evictor_{loop_,      api_,         cache_,    ledger(), waiting_,
                   publisher_, unplaceable_, problems_, config_};
};

TEST_F(EvictorTest, AStuckPodIsEvictedOnceAfterTheWaitWithAnEvent) {
  ScheduleStuckPod();
  RunFor(config_.Get()->evict_after - seconds(1));
  EXPECT_THAT(api_.evicted, IsEmpty());
  RunFor(kLong);
  EXPECT_THAT(api_.evicted, SizeIs(1));
  EXPECT_EQ(evictor_.evictions(), 1);
  EXPECT_THAT(api_.warnings,
              ElementsAre(HasSubstr("default/stuck NoRoomOnDevices: evicted after finding no room "
                                    "on this node for 30s: no device has 30 GiB free")));
}

TEST_F(EvictorTest, ASliceIsNotEvictedForRoomThatALeavingPodsCardIsAboutToOffer) {
  FindCards(1);
  ASSERT_OK(AdmitAndStart(SlicedPod("running", 16)));
  ASSERT_EQ(Schedule(WholePod("whole")), Refusal::kNoRoom);
  ASSERT_EQ(Schedule(SlicedPod("x-behind", 16)), Refusal::kNoRoom);
  RunFor(2 * kLong);
  ASSERT_THAT(api_.evicted, SizeIs(1));
  EXPECT_EQ(api_.evicted[0].pod.name, "whole");
  DropFromCheckpoint("whole");
  EXPECT_OK(Start("x-behind"));
}

TEST_F(EvictorTest, TheEvictionHasTheUidAndTheVersionOfThePodAsLastRead) {
  ScheduleStuckPod();
  api_.after_get = [this] { api_.objects["stuck"].resource_version = "8"; };
  RunFor(kLong);
  ASSERT_THAT(api_.evicted, SizeIs(1));
  EXPECT_EQ(api_.evicted[0].pod.uid, "stuck");
  EXPECT_EQ(api_.evicted[0].resource_version, "8");
}

TEST_F(EvictorTest, TheNodeListsTooLittleForAReplacementBeforeThePodIsEvicted) {
  ScheduleStuckPod();
  RunFor(config_.Get()->evict_after - seconds(1));
  // Allocations hold back a fall in the lists, so the eviction must wait for them to end.
  for (int i = 0; i < 10; ++i) {
    ASSERT_OK(allocator_.Allocate(kGpuCores, std::vector<std::string>{"pct-0"}));
    RunFor(seconds(1));
  }
  EXPECT_EQ(Allocatable(kGpuMemory), 128);
  EXPECT_THAT(api_.evicted, IsEmpty());
  RunFor(seconds(6));
  EXPECT_EQ(Allocatable(kGpuMemory), 44 + 44 + 29);
  EXPECT_THAT(api_.evicted, SizeIs(1));
}

TEST_F(EvictorTest, TheNodeListsAllItsRoomAgainSomeTimeAfterAnEviction) {
  ScheduleStuckPod();
  RunFor(kLong);
  waiting_.ForgetAllBut({});
  ASSERT_EQ(Allocatable(kGpuMemory), 44 + 44 + 29);
  clock_.Advance(UnplaceableRequests::kLifetime);
  RunFor(seconds(1));
  EXPECT_EQ(Allocatable(kGpuMemory), 128);
}

// Each parameter is a field of which the opposite value spares a pod.
class SparedPodTest : public EvictorTest,
                      public ::testing::WithParamInterface<bool PodObject::*> {};

INSTANTIATE_TEST_SUITE_P(Evictor, SparedPodTest,
                         ::testing::Values(&PodObject::has_controller, &PodObject::pending,
                                           &PodObject::deleting, &PodObject::runs_to_completion));

TEST_P(SparedPodTest, IsReadOnceAndNotEvicted) {
  ScheduleStuckPod();
  bool& field = api_.objects["stuck"].*GetParam();
  field = !field;
  int reads = 0;
  api_.after_get = [&] { ++reads; };
  RunFor(kLong);
  EXPECT_EQ(reads, 1);
  EXPECT_THAT(api_.evicted, IsEmpty());
  EXPECT_EQ(Allocatable(kGpuMemory), 128);
}

TEST_F(EvictorTest, ALaterPodOfTheSameNameIsLeftAlone) {
  ScheduleStuckPod();
  api_.objects["stuck"].pod.uid = "later";
  RunFor(kLong);
  EXPECT_THAT(api_.evicted, IsEmpty());
  EXPECT_THAT(problems_.List(), IsEmpty());
}

TEST_F(EvictorTest, NothingIsEvictedWhileTheSettingIsOff) {
  config_.Set({.evict_stuck_pods = false});
  ScheduleStuckPod();
  RunFor(kLong);
  EXPECT_THAT(api_.evicted, IsEmpty());
  config_.Set({});
  RunFor(seconds(5));
  EXPECT_THAT(api_.evicted, SizeIs(1));
}

TEST_F(EvictorTest, APodThatWouldNowFitIsLeftToTheKubeletsNextTry) {
  ScheduleStuckPod();
  MakeRoom();
  RunFor(kLong);
  EXPECT_THAT(api_.evicted, IsEmpty());
}

TEST_F(EvictorTest, APodThatNeverFitsGoesToLookForALargerDevice) {
  FindCards(2);
  EXPECT_EQ(Schedule(SlicedPod("huge", 100)), Refusal::kNeverFits);
  RunFor(kLong);
  EXPECT_THAT(api_.warnings, ElementsAre(HasSubstr("no device has 100 GiB")));
  EXPECT_EQ(Allocatable(kGpuMemory), 99);
}

TEST_F(EvictorTest, AJobsPodWaitsOn) {
  ScheduleStuckPod();
  api_.objects["stuck"].job = "train";
  RunFor(kLong);
  EXPECT_THAT(api_.evicted, IsEmpty());
  MakeRoom();
  EXPECT_OK(Start("stuck"));
}

TEST_F(EvictorTest, AJobThatMayNotBeReadIsTakenToCountEvictions) {
  ScheduleStuckPod();
  api_.objects["stuck"].job = "train";
  api_.job_ignores = absl::PermissionDeniedError("forbidden");
  RunFor(kLong);
  EXPECT_THAT(api_.evicted, IsEmpty());
  EXPECT_THAT(problems_.List(), IsEmpty());
}

TEST_F(EvictorTest, AJobThatIgnoresEvictionsHasItsPodEvicted) {
  ScheduleStuckPod();
  api_.objects["stuck"].job = "train";
  api_.job_ignores = true;
  RunFor(kLong);
  EXPECT_THAT(api_.evicted, SizeIs(1));
}

TEST_F(EvictorTest, APodForWhichRoomIsBeingMadeWaitsOn) {
  ScheduleStuckPod();
  waiting_.Nominate("stuck", {rig_.backends[0].devices[0].id});
  RunFor(kLong);
  EXPECT_THAT(api_.evicted, IsEmpty());
}

TEST_F(EvictorTest, APodThatStartsWhileItIsReadIsNotEvicted) {
  ScheduleStuckPod();
  // The first read marks the pod, and the second would evict it.
  int reads = 0;
  api_.after_get = [&] {
    if (++reads != 2) return;
    MakeRoom();
    EXPECT_OK(Start("stuck"));
  };
  RunFor(kLong);
  EXPECT_TRUE(HasGrant("stuck"));
  EXPECT_THAT(api_.evicted, IsEmpty());
}

TEST_F(EvictorTest, APodDoesNotStartWhileItsEvictionIsUnderWay) {
  ScheduleStuckPod();
  absl::Status started;
  api_.before_eviction = [&] {
    MakeRoom();
    started = Start("stuck");
  };
  RunFor(kLong);
  EXPECT_THAT(started, FailsWith("being evicted"));
  EXPECT_THAT(api_.evicted, SizeIs(1));
}

TEST_F(EvictorTest, ARefusedEvictionIsAProblemUntilARetrySucceeds) {
  ScheduleStuckPod();
  api_.eviction_error = absl::ResourceExhaustedError("budget");
  RunFor(kLong);
  EXPECT_THAT(problems_.List(), ElementsAre("evicting stuck pods: default/stuck: budget"));
  EXPECT_THAT(api_.warnings, IsEmpty());
  api_.eviction_error = absl::OkStatus();
  RunFor(seconds(2));
  EXPECT_THAT(api_.evicted, SizeIs(1));
  EXPECT_THAT(problems_.List(), IsEmpty());
}

TEST_F(EvictorTest, TheNodeListsTooLittleForAsLongAsAnEvictionIsRefused) {
  ScheduleStuckPod();
  api_.eviction_error = absl::ResourceExhaustedError("budget");
  RunFor(kLong);
  clock_.Advance(UnplaceableRequests::kLifetime);
  RunFor(seconds(4));
  EXPECT_EQ(Allocatable(kGpuMemory), 44 + 44 + 29);
}

TEST_F(EvictorTest, APodWhoseEvictionWasRefusedCanStillStart) {
  ScheduleStuckPod();
  api_.eviction_error = absl::AbortedError("the pod has changed");
  RunFor(kLong);
  MakeRoom();
  EXPECT_OK(Start("stuck"));
}

}  // namespace
}  // namespace accelslice
