#include "daemon/deviceplugin/waiting_pods.h"

#include "tests/unit/daemon/ledger/rig.h"
#include "tests/unit/fake_clock.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

using testing::IsEmpty;
using testing::SizeIs;

class WaitingPodsTest : public ::testing::Test {
 protected:
  void Refuse(const std::string& uid) {
    waiting_.NoteRefusal({uid}, std::nullopt, absl::ResourceExhaustedError("no room"));
  }

  FakeClock clock_;
  WaitingPods waiting_{clock_};
};

TEST_F(WaitingPodsTest, APodWaitsSinceItsFirstRefusalForTheReasonOfItsLast) {
  const TimePoint first = clock_.Now();
  Refuse("a");
  clock_.Advance(std::chrono::seconds(10));
  waiting_.NoteRefusal({"a"}, ToyPod("a"), absl::UnavailableError("no answer"));
  const std::vector<WaitingPod> pods = waiting_.List();
  ASSERT_THAT(pods, SizeIs(1));
  EXPECT_EQ(pods[0].steady_since, first);
  EXPECT_EQ(pods[0].request, ToyPod("a"));
  EXPECT_THAT(pods[0].reason, FailsWith("no answer"));
}

TEST_F(WaitingPodsTest, APodThatHasStartedNoLongerWaitsAndCannotBeEvicted) {
  Refuse("a");
  EXPECT_OK(waiting_.NoteStart("a"));
  EXPECT_THAT(waiting_.List(), IsEmpty());
  EXPECT_FALSE(waiting_.BeginEviction("a"));
}

TEST_F(WaitingPodsTest, APodThatIsBeingEvictedCannotStartUnlessThatIsCancelled) {
  Refuse("a");
  ASSERT_TRUE(waiting_.BeginEviction("a"));
  Refuse("a");
  EXPECT_THAT(waiting_.NoteStart("a"), FailsWith("being evicted"));
  EXPECT_OK(waiting_.NoteStart("another"));
  waiting_.CancelEviction("a");
  EXPECT_OK(waiting_.NoteStart("a"));
}

TEST_F(WaitingPodsTest, APodThatTheKubeletNoLongerHasIsForgotten) {
  Refuse("deleted");
  Refuse("kept");
  waiting_.ForgetAllBut({{"kept", {}}, {"running", {}}});
  const std::vector<WaitingPod> pods = waiting_.List();
  ASSERT_THAT(pods, SizeIs(1));
  EXPECT_EQ(pods[0].pod.uid, "kept");
}

}  // namespace
}  // namespace accelslice
