#include "daemon/dra/claim_preparer.h"

#include <future>

#include "daemon/dra/claim_garbage_collector.h"
#include "daemon/dra/claim_request.h"
#include "daemon/dra/pool_entries.h"
#include "tests/unit/daemon/dra/fake_resource_api.h"
#include "tests/unit/daemon/kube/fake_api.h"
#include "tests/unit/daemon/ledger/rig.h"
#include "tests/unit/fake_clock.h"
#include "tests/unit/file_tree.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

bool NeverPause(Duration) { return false; }
bool ExpectNoPause(Duration) {
  ADD_FAILURE() << "the call waits for what will not pass";
  return false;
}

class ClaimPreparerTest : public testing::Test {
 protected:
  ClaimPreparerTest() {
    for (int card : {0, 1}) rig_.Give(Card(card), FrontEnd::kDra);
  }

  DeviceId Card(int index) { return rig_.backends[0].devices[index].id; }
  AllocationResult WholeCard(int index, const std::string& request = "gpu") {
    return {request, "node", PoolNameOf(Card(index))};
  }
  // A claim that is reserved for the pod "pod-<name>", which the API server lacks.
  ObjectReference Allocate(const std::string& name, std::vector<AllocationResult> results) {
    const ObjectReference claim = {name + "-uid", "ml", name};
    resources_.claims[name] = {claim, std::move(results), {{"pod-" + name, "ml", name}}};
    return claim;
  }
  void SetBusy(const std::string& pod_uid, bool busy) {
    cgroups_.Write("/kubepods/pod" + pod_uid + "/cgroup.events",
                   busy ? "populated 1" : "populated 0");
  }
  absl::StatusOr<AllocationRequest> Prepare(const ObjectReference& claim,
                                            const ClaimPreparer::Pause& pause = NeverPause) {
    return preparer_.Prepare({&claim, 1}, pause).at(0);
  }
  absl::Status Unprepare(const std::string& uid) {
    return preparer_.Unprepare(std::vector<ObjectReference>{{uid}}, NeverPause).at(0);
  }

  Rig rig_{{SimulatedDevices("mi210", 2)}};
  FakeClock clock_;
  FakeApi api_;
  FakeResourceApi resources_;
  ClusterCache cache_{api_};
  const FileTree cgroups_{{"/kubepods/cgroup.events", ""}};
  ClaimProcesses processes_{cache_, cgroups_.Path()};
  WaitingClaims waiting_{clock_};
  ClaimPreparer preparer_{"node", rig_.ledger(), resources_, cache_, processes_, waiting_};
};

TEST_F(ClaimPreparerTest, RepeatedCallsChangeNothingAndALaterAllocationGetsNewNames) {
  const ObjectReference claim = Allocate("a", {WholeCard(0)});
  const AllocationRequest first = Prepare(claim).value();
  EXPECT_EQ(Prepare(claim).value(), first);
  resources_.error = absl::UnavailableError("away");
  EXPECT_EQ(Prepare(claim, ExpectNoPause).value(), first);
  EXPECT_OK(Unprepare(claim.uid));
  EXPECT_OK(Unprepare(claim.uid));
  EXPECT_THAT(rig_.specs, IsEmpty());

  resources_.error = absl::OkStatus();
  EXPECT_NE(Prepare(claim).value().SpecNames(), first.SpecNames());
}

TEST_F(ClaimPreparerTest, TwoPodsThatAskAtOnceGetTheSameAnswer) {
  resources_.claims[Allocate("a", {WholeCard(0)}).name].pods.clear();
  const ObjectReference claim = resources_.claims["a"].claim;
  for (int round = 0; round < 50; ++round) {
    auto other = std::async(std::launch::async, [&] { return Prepare(claim); });
    const absl::StatusOr<AllocationRequest> own = Prepare(claim);
    ASSERT_EQ(other.get().value(), own.value());
    ASSERT_OK(Unprepare(claim.uid));
  }
}

TEST_F(ClaimPreparerTest, TheCombinedSpecComesLastUnderANameThatNoRequestCanHave) {
  const AllocationRequest request =
      Prepare(Allocate("a", {WholeCard(0, "x/first"), WholeCard(1, "y")})).value();
  const std::vector<PreparedDevice> devices = PreparedDevicesOf(request);
  ASSERT_THAT(devices, SizeIs(3));
  EXPECT_EQ(devices[0].request, "x");
  EXPECT_EQ(devices[2].request, "(whole claim)");
  EXPECT_EQ(devices[2].cdi_id, "accelslice.io/slice=" + request.combined_cdi_name);
}

TEST_F(ClaimPreparerTest, ARequestOfTwoDevicesNamesItsSpecOnce) {
  const auto devices =
      PreparedDevicesOf(Prepare(Allocate("a", {WholeCard(0), WholeCard(1)})).value());
  ASSERT_THAT(devices, SizeIs(2));
  EXPECT_NE(devices[0].cdi_id, "");
  EXPECT_EQ(devices[1], (PreparedDevice{"gpu", PoolNameOf(Card(1))}));
}

TEST_F(ClaimPreparerTest, RefusesAtOnceWhatWaitingCannotMend) {
  Allocate("a", {WholeCard(0)});
  EXPECT_THAT(Prepare({"earlier-uid", "ml", "a"}, ExpectNoPause), FailsWith("has been deleted"));
  EXPECT_THAT(Prepare({"b-uid", "ml", "b"}, ExpectNoPause), FailsWith("has been deleted"));
  EXPECT_THAT(Prepare(Allocate("c", {}), ExpectNoPause), FailsWith("not allocated"));
  EXPECT_THAT(Prepare(Allocate("d", {{"gpu", "other-node", PoolNameOf(Card(0))}}), ExpectNoPause),
              FailsWith("not allocated"));
  EXPECT_THAT(waiting_.List(), SizeIs(4));
  clock_.Advance(std::chrono::minutes(6));
  EXPECT_THAT(waiting_.List(), IsEmpty());
}

TEST_F(ClaimPreparerTest, AClaimWaitsForRoomOnOneReadAndHoldsUpNoOther) {
  ASSERT_OK(Prepare(Allocate("old", {WholeCard(0)})));
  const std::vector claims = {Allocate("a", {WholeCard(0)}), Allocate("b", {WholeCard(1)})};
  int pauses = 0;
  const auto results = preparer_.Prepare(claims, [&](Duration) {
    EXPECT_NE(rig_.ledger().snapshot()->GrantOf("b-uid"), nullptr);
    EXPECT_EQ(RefusalOf(waiting_.List().at(0).reason), Refusal::kNoRoom);
    return ++pauses < 3 || Unprepare("old-uid").ok();
  });
  EXPECT_OK(results[0]);
  EXPECT_EQ(resources_.claim_reads, 3);
  EXPECT_THAT(waiting_.List(), IsEmpty());
}

TEST_F(ClaimPreparerTest, AClaimWaitsForTheApiServerAndThenForTheScan) {
  const ObjectReference claim = Allocate("a", {WholeCard(0)});
  resources_.error = absl::PermissionDeniedError("starting");
  rig_.ledger().Observe(
      std::make_shared<BackendDevices>(BackendDevices{"hip", rig_.backends[0].planner}));
  int pauses = 0;
  EXPECT_OK(Prepare(claim, [&](Duration) {
    resources_.error = absl::OkStatus();
    if (++pauses == 2) rig_.Scan();
    return pauses <= 2;
  }));
  EXPECT_EQ(pauses, 2);
}

TEST_F(ClaimPreparerTest, AnEarlierAllocationGivesWayOnceNoPodCanBeUsingIt) {
  ASSERT_OK(Prepare(Allocate("a", {WholeCard(0)})));
  const ObjectReference claim = Allocate("a", {WholeCard(1)});
  SetBusy("deleted-1", true);
  SetBusy("0123static", true);
  SetBusy("bystander-1", true);
  api_.pods().list.items["bystander-1"] = {.pod = {"bystander-1", "ml", "bystander"}};
  EXPECT_THAT(Prepare(claim), FailsWith("deleted-1 still has processes"));
  SetBusy("deleted-1", false);
  EXPECT_THAT(Prepare(claim).value().containers.at(0).whole, ElementsAre(Card(1)));
  EXPECT_THAT(rig_.specs, SizeIs(1));
}

TEST_F(ClaimPreparerTest, UnprepareKeepsTheGrantForEachPodThatWasSeenOnItAndNoOther) {
  ASSERT_OK(Prepare(Allocate("a", {WholeCard(0)})));
  const PodObject joiner = {.pod = {"joiner-1", "ml", "joiner"},
                            .containers = {{.claims = {{"a"}}}}};
  processes_.Remember(*rig_.ledger().snapshot(), {{"joiner-1", joiner}});
  for (const char* pod : {"joiner-1", "pod-a", "stranger-1"}) SetBusy(pod, true);
  processes_.Remember(*rig_.ledger().snapshot(), {});
  for (const char* pod : {"joiner-1", "pod-a"}) {
    EXPECT_OK(Unprepare("a-uid"));
    EXPECT_NE(rig_.ledger().snapshot()->GrantOf("a-uid"), nullptr) << pod;
    SetBusy(pod, false);
  }
  EXPECT_OK(Unprepare("a-uid"));
  EXPECT_EQ(rig_.ledger().snapshot()->GrantOf("a-uid"), nullptr);
}

TEST_F(ClaimPreparerTest, NothingIsReleasedWhileTheCgroupsCannotBeRead) {
  ASSERT_OK(Prepare(Allocate("a", {WholeCard(0)})));
  cgroups_.Remove("/kubepods");
  EXPECT_THAT(Unprepare("a-uid"), FailsWith("--cgroup-root"));
  EXPECT_THAT(rig_.specs, SizeIs(1));
}

TEST_F(ClaimPreparerTest, AnAbandonedClaimThatStillExistsIsLeftToTheKubeletForLonger) {
  ASSERT_OK(Prepare(Allocate("deleted", {WholeCard(0)})));
  ASSERT_OK(Prepare(Allocate("named", {WholeCard(1)})));
  resources_.claims.erase("deleted");
  resources_.claims["named"].pods.clear();
  api_.pods().scripts.assign(20, {.events = {WatchEvent<PodObject>()}});
  cache_.WatchPods();
  while (!cache_.watches_pods()) std::this_thread::yield();

  Loop loop(clock_);
  Problems problems;
  ClaimGarbageCollector collector(loop, "node", rig_.ledger(), resources_, cache_, processes_,
                                  problems);
  const auto held_after = [&](int seconds) {
    for (int i = 0; i < seconds; ++i) {
      clock_.Advance(std::chrono::seconds(1));
      loop.RunDueTasks();
      loop.Join();
    }
    return rig_.ledger().snapshot()->GrantsOf(FrontEnd::kDra);
  };
  EXPECT_THAT(held_after(10), ElementsAre(testing::Key("named-uid")));
  EXPECT_THAT(held_after(80), SizeIs(1));
  EXPECT_THAT(held_after(15), IsEmpty());
  cache_.Stop();
}

TEST_F(ClaimPreparerTest, APodsGrantIsNotTouchedThroughItsUid) {
  rig_.Give(Card(0), FrontEnd::kDevicePlugin);
  ASSERT_OK(rig_.ledger().Prepare(PodOf("pod", {Sliced(16)})));
  EXPECT_THAT(Prepare({"pod", "ml", "pod"}), FailsWith("not of a claim"));
  EXPECT_OK(Unprepare("pod"));
  EXPECT_THAT(rig_.SlicesOf("pod"), SizeIs(1));
}

}  // namespace
}  // namespace accelslice
