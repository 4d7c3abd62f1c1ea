// When the node's offer falls, and how far.

#include "daemon/kubelet/dead_ends.h"
#include "daemon/kubelet/fall_pacer.h"
#include "tests/unit/daemon/ledger/rig.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using Amounts = FallPacer::Amounts;

class FallPacerTest : public ::testing::Test, public Herald {
 protected:
  std::shared_future<void> Announce(Amounts amounts) override {
    announced_.push_back(std::move(amounts));
    return heard_;
  }

  const Clock::time_point start_ = Clock::time_point(1000s);
  const Amounts fall_ = {{"memory", 10}};
  std::vector<Amounts> announced_;
  std::promise<void> answer_;
  const std::shared_future<void> heard_ = answer_.get_future();
  FallPacer pacer_{this};
};

TEST_F(FallPacerTest, WithoutAFallThereIsNothingToWaitFor) {
  EXPECT_FALSE(pacer_.Holds({}, start_, start_));
  pacer_.Published({{"memory", 10}}, start_);
  pacer_.Published({{"memory", 20}}, start_);
  EXPECT_EQ(pacer_.next_look(), Alarm::kNever);
  EXPECT_THAT(announced_, IsEmpty());
}

TEST_F(FallPacerTest, AFallWaitsForALullThenForTheSchedulerToHear) {
  answer_.set_value();
  EXPECT_TRUE(pacer_.Holds(fall_, start_, start_ + 1s));
  EXPECT_EQ(pacer_.next_look(), start_ + 2s);
  EXPECT_THAT(announced_, IsEmpty());
  EXPECT_TRUE(pacer_.Holds(fall_, start_, start_ + 2s));
  EXPECT_FALSE(pacer_.Holds(fall_, start_, pacer_.next_look()));
  EXPECT_THAT(announced_, ElementsAre(fall_));
}

TEST_F(FallPacerTest, ASilentApiServerDelaysAFallOnlySoLong) {
  EXPECT_TRUE(pacer_.Holds(fall_, start_, start_ + 2s));
  EXPECT_TRUE(pacer_.Holds(fall_, start_, start_ + 4999ms));
  EXPECT_FALSE(pacer_.Holds(fall_, start_, start_ + 5s));
}

TEST_F(FallPacerTest, ANewWaveStartsTheWaitAgain) {
  answer_.set_value();
  EXPECT_TRUE(pacer_.Holds(fall_, start_, start_ + 2s));
  EXPECT_TRUE(pacer_.Holds(fall_, start_ + 2100ms, start_ + 3s));
  EXPECT_TRUE(pacer_.Holds(fall_, start_ + 2100ms, start_ + 4100ms));
  EXPECT_THAT(announced_, ElementsAre(fall_, fall_));
}

TEST_F(FallPacerTest, ANodeThatIsNeverQuietStillFalls) {
  FallPacer pacer(nullptr);
  for (Clock::time_point now = start_; now < start_ + 30s; now += 1s) {
    EXPECT_TRUE(pacer.Holds(fall_, now, now));
  }
  EXPECT_FALSE(pacer.Holds(fall_, start_ + 30s, start_ + 30s));
}

TEST_F(FallPacerTest, APublishedFallIsRepeatedOnceWithTheLatestAmount) {
  pacer_.Published({{"cores", 5}, {"memory", 20}}, start_);
  pacer_.Published({{"cores", 5}, {"memory", 10}}, start_);
  pacer_.Published({{"cores", 5}, {"memory", 15}}, pacer_.next_look());
  EXPECT_THAT(announced_, ElementsAre(fall_, Amounts{{"memory", 15}}));
  EXPECT_EQ(pacer_.next_look(), Alarm::kNever);
}

// Two cards, each with 20 GiB and about half its cores free.
class DeadEndsTest : public ::testing::Test {
 protected:
  static constexpr Capacity kFree = {40, 100};

  DeadEndsTest() {
    for (const char* name : {"a", "b"})
      EXPECT_OK(rig_.ledger().Admit(PodOf(name, {Sliced(44, 50)})));
  }
  Capacity Offered() {
    std::map<std::string, Capacity> free = {{kGpu, kFree}, {kToy, kFree}};
    dead_ends_.Limit(*rig_.ledger().snapshot(), free);
    EXPECT_EQ(free[kToy], kFree);
    return free[kGpu];
  }

  Rig rig_{{SimulatedFleet("mi210", 2)}};
  DeadEnds dead_ends_;
};

TEST_F(DeadEndsTest, TheNodeOffersLessThanAnEvictedPodAsksUntilItWouldFit) {
  dead_ends_.Add(PodOf("evicted", {Sliced(30, 10)}));
  EXPECT_EQ(Offered(), (Capacity{29, 100}));
  ASSERT_OK(rig_.ledger().End("a"));
  EXPECT_EQ(Offered(), kFree);
  ASSERT_OK(rig_.ledger().Admit(PodOf("a", {Sliced(44, 50)})));
  EXPECT_EQ(Offered(), kFree);
}

TEST_F(DeadEndsTest, APodThatLacksCoresLimitsOnlyCores) {
  dead_ends_.Add(PodOf("evicted", {Sliced(8, 70)}));
  EXPECT_EQ(Offered(), (Capacity{40, 69}));
}

TEST_F(DeadEndsTest, ContainersAddUpAndTheSmallestPodCounts) {
  dead_ends_.Add(PodOf("three", {Sliced(12, 5), Sliced(12, 5), Sliced(12, 5)}));
  EXPECT_EQ(Offered(), (Capacity{35, 100}));
  dead_ends_.Add(PodOf("one", {Sliced(21, 5)}));
  EXPECT_EQ(Offered(), (Capacity{20, 100}));
}

TEST_F(DeadEndsTest, AnInitContainerIsNotAddedToTheSliceThatItBorrows) {
  Holder init = Sliced(30, 5);
  Holder app = Sliced(8, 5);
  init.slice = app.slice = 0;
  dead_ends_.Add(PodOf("evicted", {init, app}));
  EXPECT_EQ(Offered(), (Capacity{29, 100}));
}

}  // namespace
}  // namespace accelslice
