#include "daemon/deviceplugin/pre_start_handler.h"

#include <future>

#include "daemon/ledger/refusal.h"
#include "tests/unit/daemon/deviceplugin/plugin_rig.h"
#include "tests/unit/ledger_steps.h"

namespace accelslice {
namespace {

using sim::App;
using testing::IsEmpty;
using testing::SizeIs;
using Ids = std::vector<std::string>;

class PreStartHandlerTest : public PluginRig {};

TEST_F(PreStartHandlerTest, TheFirstCallPlacesTheWholePod) {
  FindCards(1);
  Admit({"a", {App("x", {{kGpuMemory, 1}}), App("y", {{kGpuMemory, 16}, {kGpuCores, 25}})}});
  ASSERT_OK(pre_start_.Handle(kGpuMemory, Ids{"gib-0"}));
  ASSERT_THAT(rig_.SlicesOf("a"), SizeIs(2));
  EXPECT_THAT(rig_.specs, SizeIs(2));
  const AllocationRequest request = ledger().snapshot()->GrantOf("a")->request;
  EXPECT_EQ(request.owner.Describe(), "default/a");
  EXPECT_EQ(request.containers[1].request, (Request{Mebibytes::FromGib(16), 25}));
}

TEST_F(PreStartHandlerTest, ARestartingContainerNeedsNeitherTheListOfPodsNorTheDisk) {
  FindCards(1);
  ASSERT_OK(AdmitAndStart(SlicedPod("a", 16)));
  const auto specs = rig_.specs;
  lists_of_pods_ = 0;
  rig_.disk_error = absl::InternalError("no save is expected");
  EXPECT_OK(Start("a"));
  EXPECT_EQ(lists_of_pods_, 0);
  EXPECT_EQ(rig_.specs, specs);
}

TEST_F(PreStartHandlerTest, APodWithoutRoomWaitsAndStartsOnceThereIsSome) {
  FindCards(2);
  ASSERT_OK(AdmitAndStart(SlicedPod("a", 44)));
  ASSERT_OK(AdmitAndStart(SlicedPod("b", 44)));
  EXPECT_EQ(RefusalOf(AdmitAndStart(SlicedPod("c", 30))), Refusal::kNoRoom);
  ASSERT_THAT(waiting_.List(), SizeIs(1));
  EXPECT_EQ(waiting_.List()[0].pod.Describe(), "default/c");
  ASSERT_OK(ReleaseNow(ledger(), "a"));
  EXPECT_OK(Start("c"));
  EXPECT_THAT(waiting_.List(), IsEmpty());
}

TEST_F(PreStartHandlerTest, AMalformedPodWaitsWithTheAdviceAndWithoutARequest) {
  FindCards(1);
  EXPECT_THAT(AdmitAndStart({"a", {App("main", {{kGpuCores, 25}})}}), FailsWith("cores alone"));
  ASSERT_THAT(waiting_.List(), SizeIs(1));
  EXPECT_EQ(waiting_.List()[0].request, std::nullopt);
}

TEST_F(PreStartHandlerTest, APodWhoseSpecCannotBeWrittenWaitsWithoutAGrant) {
  FindCards(1);
  rig_.spec_error = absl::PermissionDeniedError("read-only");
  EXPECT_THAT(AdmitAndStart(SlicedPod("a", 16)), FailsWith("read-only"));
  EXPECT_FALSE(HasGrant("a"));
  EXPECT_THAT(waiting_.List(), SizeIs(1));
  rig_.spec_error = absl::OkStatus();
  EXPECT_OK(Start("a"));
}

TEST_F(PreStartHandlerTest, BadIdsAreRefusedWithoutAWait) {
  FindCards(1);
  const TimePoint start = clock_.Now();
  EXPECT_THAT(pre_start_.Handle(kGpuMemory, {}), FailsWith("empty"));
  EXPECT_THAT(pre_start_.Handle(kGpuMemory, Ids{"gib-1", "gib-1"}), FailsWith("repeated"));
  EXPECT_THAT(pre_start_.Handle(kGpuMemory, Ids{"gib-999"}), FailsWith("unknown"));
  EXPECT_EQ(clock_.Now(), start);
}

TEST_F(PreStartHandlerTest, IdsThatNoPodHasAreGivenUpWellWithinTheKubeletsDeadline) {
  FindCards(1);
  const TimePoint start = clock_.Now();
  EXPECT_THAT(pre_start_.Handle(kGpuMemory, Ids{"gib-1"}), FailsWith("has 0 pods"));
  EXPECT_LT(clock_.Now() - start, std::chrono::seconds(10));
}

TEST_F(PreStartHandlerTest, ALaggingCheckpointDoesNotPassAPodOffAsTheOneThatHadItsIds) {
  FindCards(1);
  Admit(SlicedPod("before", 16));
  const std::string lagging = ReadFile(files_.Path(kCheckpoint), 1 << 20).value();
  DropFromCheckpoint("before");
  files_.Write(kCheckpoint, lagging);
  Allocate(SlicedPod("after", 16));
  on_resend_ = [this] { WriteCheckpoint(); };
  EXPECT_OK(Start("after"));
  EXPECT_TRUE(HasGrant("after"));
  EXPECT_FALSE(HasGrant("before"));
}

TEST_F(PreStartHandlerTest, AWholeDeviceThatHasMovedToAnotherNodeIsRefused) {
  FindCards(1);
  ASSERT_OK(AdmitAndStart(WholePod("a")));
  rig_.backends[0].devices[0].device_nodes = {"/dev/dri/renderD200"};
  rig_.Scan();
  EXPECT_THAT(Start("a"), FailsWith("is now at /dev/dri/renderD200"));
}

TEST_F(PreStartHandlerTest, APodOfThePluginBeforeOursStartsEvenOnACordonedCard) {
  FindCards(1);
  const Device& card = rig_.backends[0].devices[0];
  Inherit("old", card);
  ASSERT_OK(ledger().Cordon(card.id.str(), "repairs"));
  EXPECT_OK(Start("old"));
}

TEST_F(PreStartHandlerTest, ACardThatIsFoundAfterTheCheckpointWasReadIsNotGrantedTwice) {
  rig_.backends = {SimulatedDevices("mi210", 1)};
  Inherit("old", rig_.backends[0].devices[0]);
  // The handler's two steps, with the first scan between them.
  ASSERT_OK(resolver_.Sync());
  rig_.Scan();
  EXPECT_EQ(RefusalOf(ledger().Prepare(PodOf("new", {Sliced(16)}))), Refusal::kNoRoom);
}

TEST_F(PreStartHandlerTest, ASlowListOfPodsHoldsUpOnlyThePodThatAskedForIt) {
  FindCards(1);
  Admit(SlicedPod("slow", 16));
  Admit(SlicedPod("quick", 16));
  listing_pods_.Arm();
  std::future<absl::Status> slow = std::async(std::launch::async, [&] { return Start("slow"); });
  ASSERT_OK(listing_pods_.AwaitPaused());
  const TimePoint start = clock_.Now();
  EXPECT_OK(Start("quick"));
  listing_pods_.Resume();
  EXPECT_OK(slow.get());
  // Had the second call waited, the first would have run out of time and paused before a retry.
  EXPECT_EQ(clock_.Now(), start);
}

}  // namespace
}  // namespace accelslice
