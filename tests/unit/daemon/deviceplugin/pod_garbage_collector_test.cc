#include "daemon/deviceplugin/pod_garbage_collector.h"

#include "tests/unit/daemon/deviceplugin/plugin_rig.h"

namespace accelslice {
namespace {

using std::chrono::seconds;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

// The pod "a" runs on a slice of one of two cards.
class PodGarbageCollectorTest : public PluginRig {
 protected:
  void SetUp() override {
    FindCards(2);
    ASSERT_OK(AdmitAndStart(SlicedPod("a", 16)));
  }

  void End(const std::string& pod) {
    StopProcesses(pod);
    DropFromCheckpoint(pod);
  }

  PodGarbageCollector collector_{loop_,
                                 files_.Path("/plugins"),
                                 files_.Path("/cgroup"),
                                 ledger(),
                                 resolver_,
                                 pre_start_,
                                 waiting_,
                                 problems_};
};

TEST_F(PodGarbageCollectorTest, AnEndedPodIsReleasedWithinASecondAndNoOther) {
  ASSERT_OK(AdmitAndStart(SlicedPod("b", 16)));
  End("a");
  RunFor(seconds(1));
  EXPECT_FALSE(HasGrant("a"));
  EXPECT_TRUE(HasGrant("b"));
  EXPECT_THAT(rig_.specs, SizeIs(1));
}

TEST_F(PodGarbageCollectorTest, AClaimIsNotTakenForAPodThatHasEnded) {
  End("a");
  ASSERT_OK(ledger().Prepare(ClaimOf("claim", rig_.backends[0].devices[1].id, {Sliced(16, 25)})));
  RunFor(seconds(3));
  EXPECT_FALSE(HasGrant("a"));
  files_.Remove(kCheckpoint);
  RunFor(seconds(3));
  EXPECT_TRUE(HasGrant("claim"));
  EXPECT_THAT(problems_.List(), IsEmpty());
}

TEST_F(PodGarbageCollectorTest, RunningPodsCauseNoCallToTheKubelet) {
  lists_of_pods_ = 0;
  RunFor(seconds(10));
  EXPECT_EQ(lists_of_pods_, 0);
}

TEST_F(PodGarbageCollectorTest, APodThatTheKubeletHasForgottenKeepsItsGrantWhileItHasProcesses) {
  DropFromCheckpoint("a");
  RunFor(seconds(10));
  EXPECT_TRUE(HasGrant("a"));
  StopProcesses("a");
  RunFor(seconds(1));
  EXPECT_FALSE(HasGrant("a"));
}

TEST_F(PodGarbageCollectorTest, APodWithoutProcessesKeepsItsGrantWhileTheKubeletHasIt) {
  StopProcesses("a");
  RunFor(seconds(3));
  EXPECT_TRUE(HasGrant("a"));
}

TEST_F(PodGarbageCollectorTest, IdlePodsMakeItAskForAFreshCheckpointOnceASecondAtFirst) {
  ASSERT_OK(AdmitAndStart(SlicedPod("b", 16)));
  StopProcesses("a");
  StopProcesses("b");
  int resends = 0;
  on_resend_ = [&] { ++resends; };
  RunFor(seconds(3));
  EXPECT_EQ(resends, 3);
  on_resend_ = [this] { DropFromCheckpoint("a"); };
  RunFor(seconds(2));
  EXPECT_FALSE(HasGrant("a"));
}

TEST_F(PodGarbageCollectorTest, APodThatStaysIdleAndListedCausesTwoCallsAMinute) {
  StopProcesses("a");
  RunFor(seconds(70));
  lists_of_pods_ = 0;
  RunFor(seconds(60));
  EXPECT_EQ(lists_of_pods_, 2);
  EXPECT_TRUE(HasGrant("a"));
}

TEST_F(PodGarbageCollectorTest, ALongIdlePodDelaysNeitherAnothersReleaseNorItsOwn) {
  ASSERT_OK(AdmitAndStart(SlicedPod("b", 16)));
  StopProcesses("a");
  RunFor(seconds(70));
  StopProcesses("b");
  on_resend_ = [this] { DropFromCheckpoint("b"); };
  RunFor(seconds(2));
  EXPECT_FALSE(HasGrant("b"));

  on_resend_ = [] {};
  RunFor(seconds(70));
  ASSERT_OK(sim::PodCgroups(files_.Path("/cgroup"), {}).Remove("a", sim::QosClass::kBestEffort));
  on_resend_ = [this] { DropFromCheckpoint("a"); };
  RunFor(seconds(2));
  EXPECT_FALSE(HasGrant("a"));
}

TEST_F(PodGarbageCollectorTest, AGarbledOrMissingCheckpointReleasesNothing) {
  End("a");
  files_.Write(kCheckpoint, R"({"Data":)");
  RunFor(seconds(2));
  EXPECT_THAT(problems_.List(), ElementsAre(HasSubstr("cut off or garbled")));
  files_.Remove(kCheckpoint);
  RunFor(seconds(2));
  EXPECT_THAT(problems_.List(), SizeIs(1));
  EXPECT_TRUE(HasGrant("a"));
  WriteCheckpoint();
  RunFor(seconds(1));
  EXPECT_FALSE(HasGrant("a"));
  EXPECT_THAT(problems_.List(), IsEmpty());
}

TEST_F(PodGarbageCollectorTest, AMissingCheckpointIsNoProblemOnANodeWithoutGrants) {
  End("a");
  RunFor(seconds(1));
  files_.Remove(kCheckpoint);
  RunFor(seconds(2));
  EXPECT_THAT(problems_.List(), IsEmpty());
}

TEST_F(PodGarbageCollectorTest, MissingCgroupsReleaseNothingAndAreNoProblemBeforeTheKubeletStarts) {
  End("a");
  files_.Remove("/cgroup");
  RunFor(seconds(3));
  EXPECT_TRUE(HasGrant("a"));
  EXPECT_THAT(problems_.List(), IsEmpty());
}

TEST_F(PodGarbageCollectorTest, AReleaseThatCannotBeSavedIsTriedAgain) {
  End("a");
  rig_.disk_error = absl::ResourceExhaustedError("disk full");
  RunFor(seconds(1));
  EXPECT_THAT(problems_.List(), ElementsAre("releasing ended pods: disk full"));
  rig_.disk_error = absl::OkStatus();
  RunFor(seconds(1));
  EXPECT_FALSE(HasGrant("a"));
}

TEST_F(PodGarbageCollectorTest, ADeletedPodNoLongerWaits) {
  ASSERT_THAT(AdmitAndStart(SlicedPod("large", 65)), FailsWith("ask for less"));
  RunFor(seconds(1));
  EXPECT_THAT(waiting_.List(), SizeIs(1));
  End("large");
  RunFor(seconds(1));
  EXPECT_THAT(waiting_.List(), IsEmpty());
}

TEST_F(PodGarbageCollectorTest, APodThatRunsOnAWholeCardWithoutAGrantIsAdopted) {
  const std::vector<Device>& cards = rig_.backends[0].devices;
  const Device& free = cards[rig_.SlicesOf("a").at(0).device == cards[0].id ? 1 : 0];
  Inherit("old", free);
  Admit(SlicedPod("not-started", 8));
  RunFor(seconds(1));
  ASSERT_TRUE(HasGrant("old"));
  EXPECT_THAT(ledger().snapshot()->GrantOf("old")->request.containers[0].whole,
              ElementsAre(free.id));
  EXPECT_FALSE(HasGrant("not-started"));
}

TEST_F(PodGarbageCollectorTest, AStaticPodThatReturnsDuringARoundKeepsItsNewGrant) {
  ASSERT_OK(AdmitAndStart(SlicedPod("static", 16)));
  End("static");
  // The idle "a" causes a resend when "static" has been seen to end but is not yet released.
  StopProcesses("a");
  absl::Status returned = absl::UnknownError("it has not returned");
  on_resend_ = [&] {
    if (!returned.ok()) returned = AdmitAndStart(SlicedPod("static", 16));
  };
  RunFor(seconds(2));
  ASSERT_OK(returned);
  EXPECT_TRUE(HasGrant("static"));
  EXPECT_THAT(rig_.specs, SizeIs(2));
}

}  // namespace
}  // namespace accelslice
