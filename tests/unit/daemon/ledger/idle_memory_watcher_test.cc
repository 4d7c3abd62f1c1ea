#include "daemon/ledger/idle_memory_watcher.h"

#include "tests/unit/daemon/ledger/rig.h"
#include "tests/unit/fake_clock.h"
#include "tests/unit/ledger_steps.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

using std::chrono::hours;
using std::chrono::minutes;
using std::chrono::seconds;
using testing::HasSubstr;

class IdleMemoryWatcherTest : public ::testing::Test {
 protected:
  Device& card() { return rig_.backends[0].devices[0]; }

  void Use(int gib, const std::map<int, int>& gib_by_process = {}) {
    card().readings.memory_used = Mebibytes::FromGib(gib);
    card().consumption_by_process.emplace();
    for (const auto& [pid, used] : gib_by_process)
      (*card().consumption_by_process)[pid] = {Mebibytes::FromGib(used)};
  }

  void RunWithoutScanAfter(Duration duration) {
    watcher_.Wake();
    clock_.Advance(duration);
    loop_.RunDueTasks();
  }
  // Scans at the default interval.
  void RunFor(Duration duration) {
    for (; duration > Duration(); duration -= seconds(5)) {
      rig_.Scan();
      RunWithoutScanAfter(seconds(5));
    }
  }

  // The card is idle for a scan and has a pod for another, which then ends.
  void RunPod() {
    RunFor(seconds(5));
    ASSERT_OK(rig_.ledger().Prepare(PodOf("a", {Sliced(16)})));
    RunFor(seconds(5));
    ASSERT_OK(ReleaseNow(rig_.ledger(), "a"));
  }
  void LeaveBehind(int gib, const std::map<int, int>& gib_by_process = {}) {
    Use(0);
    RunPod();
    Use(gib, gib_by_process);
    RunFor(seconds(20));
  }

  // Empty unless the card is held back.
  std::string Reason() {
    std::map<DeviceId, std::string> held_back = rig_.ledger().snapshot()->held_back;
    return held_back[card().id];
  }

  FakeClock clock_;
  Loop loop_{clock_};
  Rig rig_{{SimulatedDevices("mi210", 1)}};
  IdleMemoryWatcher watcher_{loop_, rig_.ledger()};
};

TEST_F(IdleMemoryWatcherTest, ACardWithMemoryLeftInUseTakesNoPodUntilItIsClean) {
  LeaveBehind(9, {{41, 1}, {42, 8}});
  EXPECT_THAT(Reason(), HasSubstr("9 GiB stayed in use after its last pod"));
  EXPECT_THAT(Reason(), HasSubstr("process 42"));
  EXPECT_THAT(rig_.ledger().Prepare(PodOf("b", {Whole(card().id)})), FailsWith("is held back"));
  EXPECT_THAT(rig_.ledger().Prepare(PodOf("b", {Sliced(1)})), FailsWith("is held back"));

  RunFor(hours(2));
  EXPECT_NE(Reason(), "");
  Use(1, {{41, 1}});
  RunFor(seconds(5));
  EXPECT_OK(rig_.ledger().Prepare(PodOf("b", {Sliced(1)})));
}

TEST_F(IdleMemoryWatcherTest, TheNextPodIsNotDelayedAndDoesNotMakeTheMemoryCountAsIdle) {
  Use(0);
  RunPod();
  Use(8);
  RunFor(seconds(10));
  RunPod();
  RunFor(seconds(20));
  EXPECT_THAT(Reason(), HasSubstr("8 GiB stayed in use"));
}

TEST_F(IdleMemoryWatcherTest, AReadingFromBeforeThePodEndedHoldsNothingBack) {
  Use(0);
  RunPod();
  Use(8);
  RunFor(seconds(5));
  RunWithoutScanAfter(minutes(5));
  EXPECT_EQ(Reason(), "");
}

TEST_F(IdleMemoryWatcherTest, ADriverThatIsStillFreeingMemoryIsGivenTime) {
  Use(0);
  RunPod();
  for (int gib = 60; gib >= 0; gib -= 4) {
    Use(gib);
    RunFor(seconds(5));
    ASSERT_EQ(Reason(), "") << gib;
  }
}

TEST_F(IdleMemoryWatcherTest, WhatACardUsesWhileIdleDoesNotCount) {
  Use(4);
  RunFor(minutes(1));
  Use(9);
  RunFor(minutes(1));
  RunPod();
  Use(10);
  RunFor(minutes(1));
  EXPECT_EQ(Reason(), "");
}

TEST_F(IdleMemoryWatcherTest, AHostsProcessMayGrowOrRestart) {
  Use(2, {{7, 2}});
  RunPod();
  Use(6, {{7, 6}});
  RunFor(minutes(1));
  EXPECT_EQ(Reason(), "");
  RunPod();
  Use(6, {{8, 6}});
  RunFor(minutes(1));
  EXPECT_EQ(Reason(), "");
}

TEST_F(IdleMemoryWatcherTest, AnIntegratedGpuIsNeverHeldBack) {
  card().integrated = true;
  LeaveBehind(8);
  EXPECT_EQ(Reason(), "");
}

TEST_F(IdleMemoryWatcherTest, ACardThatWasNeverSeenIdleIsNotHeldBack) {
  ASSERT_OK(rig_.ledger().Prepare(PodOf("a", {Sliced(16)})));
  Use(8);
  RunFor(seconds(5));
  ASSERT_OK(ReleaseNow(rig_.ledger(), "a"));
  RunFor(minutes(1));
  EXPECT_EQ(Reason(), "");
}

TEST_F(IdleMemoryWatcherTest, ProcessesStandInForACardsOwnReading) {
  Use(0);
  RunPod();
  Use(0, {{42, 8}});
  card().readings = {};
  RunFor(seconds(20));
  EXPECT_THAT(Reason(), HasSubstr("8 GiB stayed in use"));
}

TEST_F(IdleMemoryWatcherTest, AHoldOutlastsBadHealth) {
  LeaveBehind(8, {{42, 8}});
  for (const Health& bad : {Health::Unknown("the worker crashed"), Health::Unhealthy("too hot")}) {
    card().health = bad;
    Use(0);
    RunFor(minutes(1));
    EXPECT_NE(Reason(), "");
    card().health = {};
    Use(8, {{42, 8}});
    RunFor(seconds(5));
    EXPECT_NE(Reason(), "");
  }
}

TEST_F(IdleMemoryWatcherTest, AHoldOutlastsAMissedReadingButNotADriverThatStaysSilent) {
  LeaveBehind(8);
  for (const int silence : {5, 15, 20}) {
    Use(8);
    RunFor(seconds(5));
    card().readings = {};
    card().consumption_by_process.reset();
    RunFor(seconds(silence));
    EXPECT_EQ(Reason().empty(), silence == 20) << silence;
  }
}

TEST_F(IdleMemoryWatcherTest, MemoryOfNoProcessIsAcceptedAfterAnHour) {
  LeaveBehind(8);
  RunFor(minutes(59));
  EXPECT_NE(Reason(), "");
  RunFor(minutes(1));
  EXPECT_EQ(Reason(), "");
  RunPod();
  RunFor(minutes(1));
  EXPECT_EQ(Reason(), "");
}

TEST_F(IdleMemoryWatcherTest, UncordonAcceptsTheCardAsItIs) {
  LeaveBehind(8, {{42, 8}});
  ASSERT_NE(Reason(), "");
  ASSERT_OK(rig_.ledger().Cordon(card().id.str(), std::nullopt));
  RunPod();
  RunFor(minutes(1));
  EXPECT_EQ(Reason(), "");
}

TEST_F(IdleMemoryWatcherTest, APodThatTheKubeletGaveTheCardAtTheLastMomentStarts) {
  LeaveBehind(8);
  ASSERT_NE(Reason(), "");
  rig_.ledger().SetReservationRule(
      [id = card().id](const Snapshot&) { return Reservations{.allocated = {{id, "b"}}}; });
  RunWithoutScanAfter(seconds(1));
  EXPECT_OK(rig_.ledger().Prepare(PodOf("b", {Whole(card().id)})));
}

}  // namespace
}  // namespace accelslice
