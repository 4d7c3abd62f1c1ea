#include "daemon/kubelet/usage_meter.h"

#include "tests/unit/daemon/kubelet/claim_pods.h"
#include "tests/unit/fake_clock.h"
#include "tests/unit/file_tree.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr char kPod[] = "aaaaaaaa-0000-4000-8000-000000000000";
constexpr char kOtherPod[] = "bbbbbbbb-0000-4000-8000-000000000000";

class UsageMeterTest : public ::testing::Test {
 protected:
  Device& card() { return rig_.backends[0].devices[0]; }

  void AddProcess(int pid, const std::string& pod, const std::string& container, int mib,
                  std::optional<double> percent = {}) {
    host_.Write(absl::StrCat("/proc/", pid, "/cgroup"), "0::/kubepods/pod" + pod + "/4f1c\n");
    host_.Write(absl::StrCat("/proc/", pid, "/mountinfo"),
                absl::StrCat("2 1 8:1 /pods/", pod, "/containers/", container, "/9a /log rw\n"));
    if (!card().consumption_by_process) card().consumption_by_process.emplace();
    (*card().consumption_by_process)[pid] = {Mebibytes(mib), percent};
  }

  void Claim(const std::string& name, const std::vector<int>& gibs) {
    rig_.Give(card().id, FrontEnd::kDra);
    ASSERT_OK(rig_.ledger().Prepare(SlicesClaim(name, card().id, gibs)));
  }

  SliceUsages Measure() {
    rig_.Scan();
    meter_.Wake();
    clock_.Advance(std::chrono::seconds(5));
    loop_.RunDueTasks();
    loop_.Join();
    return meter_.usages();
  }
  SliceUsage Measure(const std::string& pod, size_t slice = 0) {
    return Measure().at({pod, slice});
  }

  FakeClock clock_;
  Loop loop_{clock_};
  const FileTree host_;
  Rig rig_{{SimulatedDevices("mi210", 1), ToyDevices(1)}};
  Problems problems_;
  PodsByUid pods_;
  UsageMeter meter_{loop_, rig_.ledger(), [this] { return pods_; }, host_.root(), problems_};
};

TEST_F(UsageMeterTest, AContainersProcessesAreSummedAndNobodyElses) {
  ASSERT_OK(rig_.ledger().Prepare(PodOf(kPod, {Sliced(16)})));
  AddProcess(1, kPod, "c0", 1000, 10);
  AddProcess(2, kPod, "c0", 500, 5);
  AddProcess(3, kOtherPod, "c0", 4000, 50);
  EXPECT_EQ(Measure(kPod).measured, (Consumption{Mebibytes(1500), 15}));
  EXPECT_EQ(Measure().size(), 1);
}

TEST_F(UsageMeterTest, TwoContainersOfOnePodOnOneCardAreToldApart) {
  ASSERT_OK(rig_.ledger().Prepare(PodOf(kPod, {Sliced(16), Sliced(8)})));
  AddProcess(1, kPod, "c1", 700);
  AddProcess(2, kPod, "c0", 300);
  AddProcess(3, kPod, "without-a-slice", 50);
  EXPECT_EQ(Measure(kPod, 0).measured, (Consumption{Mebibytes(300)}));
  EXPECT_EQ(Measure(kPod, 1).measured, (Consumption{Mebibytes(700)}));
}

TEST_F(UsageMeterTest, APodsOnlySliceNeedsNoMountToBeCharged) {
  ASSERT_OK(rig_.ledger().Prepare(PodOf(kPod, {Sliced(16)})));
  AddProcess(1, kPod, "c0", 300);
  host_.Remove("/proc/1/mountinfo");
  EXPECT_EQ(Measure(kPod).measured.memory_used, Mebibytes(300));
}

TEST_F(UsageMeterTest, AClaimsSliceHasTheProcessesOfAllItsPods) {
  Claim("share", {16});
  AddProcess(1, kPod, "main", 20000);
  AddProcess(2, kOtherPod, "main", 10000);
  EXPECT_THAT(Measure(), IsEmpty());
  AddPod(pods_, kPod, {Using("main", "share")});
  AddPod(pods_, kOtherPod, {Using("main", "share")});
  EXPECT_THAT(Measure("share-uid").overrun,
              HasSubstr("request c0 of claim ml/share uses 30000 MiB"));
}

TEST_F(UsageMeterTest, ContainersWithDifferentClaimsOnOneCardAreToldApart) {
  Claim("left", {16});
  Claim("right", {16});
  AddPod(pods_, kPod, {Using("a", "left"), Using("b", "right")});
  AddProcess(1, kPod, "b", 700);
  AddProcess(2, kPod, "a", 300);
  EXPECT_EQ(Measure("left-uid").measured.memory_used, Mebibytes(300));
  EXPECT_EQ(Measure("right-uid").measured.memory_used, Mebibytes(700));
}

TEST_F(UsageMeterTest, AContainerMayFillBothItsSlicesOfOneCard) {
  Claim("pair", {16, 16});
  AddPod(pods_, kPod, {Using("main", "pair")});
  AddProcess(1, kPod, "main", 32000);
  EXPECT_EQ(Measure().size(), 1);
  EXPECT_EQ(Measure("pair-uid").overrun, "");
  AddProcess(1, kPod, "main", 50000);
  EXPECT_THAT(Measure("pair-uid").overrun, HasSubstr("above its cap of 32760 MiB"));
}

TEST_F(UsageMeterTest, WhatIsNotReportedStaysUnknown) {
  ASSERT_OK(rig_.ledger().Prepare(PodOf(kPod, {Sliced(16)})));
  EXPECT_THAT(Measure(), IsEmpty());
  AddProcess(1, kOtherPod, "c0", 300);
  EXPECT_THAT(Measure(), IsEmpty());
  AddProcess(2, kPod, "c0", 300);
  card().health = Health::Unknown("the driver hangs");
  EXPECT_THAT(Measure(), IsEmpty());
  EXPECT_THAT(problems_.List(), IsEmpty());
}

TEST_F(UsageMeterTest, ASliceWithAPartitionHasThatPartitionsReading) {
  ASSERT_OK(rig_.ledger().Prepare(ToyPod("first")));
  ASSERT_OK(rig_.ledger().Prepare(ToyPod("second")));
  const Consumption reading = {Mebibytes(2000), 20};
  rig_.backends[1].devices[0].consumption_by_partition = {{"q1", reading}};
  EXPECT_EQ(Measure("second").measured, reading);
  EXPECT_EQ(Measure().size(), 1);
}

TEST_F(UsageMeterTest, OverheadIsNoOverrunButOneMebibyteMoreIs) {
  ASSERT_OK(rig_.ledger().Prepare(PodOf(kPod, {Sliced(16)})));
  AddProcess(1, kPod, "c0", 16380 + 4095 + 1024);
  AddProcess(2, kPod, "c0", 1024);
  EXPECT_EQ(Measure(kPod).overrun, "");

  // A small process brings no more allowance than it uses.
  AddProcess(3, kPod, "c0", 1);
  AddProcess(2, kPod, "c0", 1025);
  EXPECT_THAT(Measure(kPod).overrun,
              HasSubstr("uses 22525 MiB of " + card().id.str() + ", above its cap of 16380 MiB"));
}

TEST_F(UsageMeterTest, AFullSliceWhoseQueueKeepsAnEighthAsScratchIsNoOverrun) {
  ASSERT_OK(rig_.ledger().Prepare(PodOf(kPod, {Sliced(48)})));
  const int cap = 49140;
  AddProcess(1, kPod, "c0", cap + cap / 10 + cap / 8 + 1024);
  EXPECT_EQ(Measure(kPod).overrun, "");
}

TEST_F(UsageMeterTest, AHostRootWithoutProcIsAProblem) {
  ASSERT_OK(rig_.ledger().Prepare(PodOf(kPod, {Sliced(16)})));
  card().consumption_by_process.emplace()[1] = {Mebibytes(300)};
  EXPECT_THAT(Measure(), IsEmpty());
  EXPECT_THAT(problems_.List(), ElementsAre(HasSubstr("mount the host's /proc")));
}

}  // namespace
}  // namespace accelslice
