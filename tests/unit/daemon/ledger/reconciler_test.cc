#include "daemon/ledger/reconciler.h"

#include "tests/unit/daemon/ledger/rig.h"
#include "tests/unit/fake_clock.h"
#include "tests/unit/ledger_steps.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

using std::chrono::seconds;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

class ReconcilerTest : public ::testing::Test {
 protected:
  // The pod "a" runs on a toy device, and the reconciler has nothing left to do.
  void SetUp() override {
    ASSERT_OK(rig_.ledger().Prepare(ToyPod("a")));
    RunAfter({});
    RunAfter({});
  }

  void RunAfter(Duration duration) {
    clock_.Advance(duration);
    loop_.RunDueTasks();
    loop_.Join();
  }

  auto& partitions() { return rig_.backends[0].devices[0].partitions; }
  std::vector<Slice> Leftovers() { return rig_.ledger().snapshot()->records->leftovers; }

  FakeClock clock_;
  Loop loop_{clock_};
  Rig rig_{{ToyDevices(1), SimulatedDevices("mi210", 1)}};
  Problems problems_;
  Reconciler reconciler_{loop_, "toy", rig_.ledger(), problems_};
};

TEST_F(ReconcilerTest, AReleasedSlicesPartitionIsDestroyedAtOnceAndNoOther) {
  ASSERT_OK(rig_.ledger().Prepare(ToyPod("b")));
  RunAfter({});
  ASSERT_OK(ReleaseNow(rig_.ledger(), "a"));
  RunAfter({});
  EXPECT_THAT(partitions(), ElementsAre(testing::Key(rig_.SlicesOf("b").at(0).partition)));
  EXPECT_THAT(Leftovers(), IsEmpty());
}

TEST_F(ReconcilerTest, AFailedDestructionIsAProblemUntilARetrySucceeds) {
  rig_.driver_error = absl::UnavailableError("busy");
  ASSERT_OK(ReleaseNow(rig_.ledger(), "a"));
  RunAfter({});
  EXPECT_THAT(problems_.List(), ElementsAre("toy: destroying released slices: q0 of toy-0: busy"));
  rig_.driver_error = absl::OkStatus();
  RunAfter({});
  EXPECT_THAT(Leftovers(), SizeIs(1));
  RunAfter(seconds(1));
  EXPECT_THAT(partitions(), IsEmpty());
  EXPECT_THAT(problems_.List(), IsEmpty());
}

TEST_F(ReconcilerTest, WhatAResetWipedIsMadeAgainAfterTheNextScan) {
  const auto specs = std::exchange(rig_.specs, {});
  partitions().clear();
  rig_.Scan();
  RunAfter({});
  EXPECT_THAT(partitions(), SizeIs(1));
  EXPECT_EQ(rig_.specs, specs);
}

TEST_F(ReconcilerTest, AScanThatFindsNoChangeCausesNoWork) {
  rig_.spec_error = absl::InternalError("no write is expected");
  rig_.Scan();
  RunAfter(seconds(60));
  EXPECT_THAT(problems_.List(), IsEmpty());
}

TEST_F(ReconcilerTest, AFailedRestoreNamesThePodAndIsTriedAgain) {
  rig_.specs.clear();
  rig_.spec_error = absl::PermissionDeniedError("read-only");
  partitions().clear();
  rig_.Scan();
  RunAfter({});
  RunAfter({});
  EXPECT_THAT(problems_.List(), ElementsAre(HasSubstr("restoring slices: default/a: read-only")));
  rig_.spec_error = absl::OkStatus();
  RunAfter(seconds(1));
  EXPECT_THAT(rig_.specs, SizeIs(1));
  EXPECT_THAT(problems_.List(), IsEmpty());
}

TEST_F(ReconcilerTest, AnAbsentDeviceIsNoProblemAndIsRestoredWhenItReturns) {
  rig_.backends[0].devices.clear();
  rig_.Scan();
  RunAfter({});
  EXPECT_THAT(problems_.List(), IsEmpty());
  rig_.backends[0] = ToyDevices(1);
  rig_.Scan();
  RunAfter({});
  EXPECT_THAT(partitions(), SizeIs(1));
}

TEST_F(ReconcilerTest, AnotherBackendsSlicesAreLeftToItsOwnReconciler) {
  Loop other_loop(clock_);
  const Reconciler other(other_loop, "hip", rig_.ledger(), problems_);
  ASSERT_OK(rig_.ledger().Prepare(ToyPod("b")));
  ASSERT_OK(rig_.ledger().Prepare(PodOf("gpu", {Sliced(8)})));
  ASSERT_OK(ReleaseNow(rig_.ledger(), "a"));
  rig_.specs.clear();
  other_loop.RunDueTasks();
  other_loop.Join();
  EXPECT_THAT(Leftovers(), SizeIs(1));
  EXPECT_THAT(rig_.specs, ElementsAre(testing::Key("gpu-c0")));
}

}  // namespace
}  // namespace accelslice
