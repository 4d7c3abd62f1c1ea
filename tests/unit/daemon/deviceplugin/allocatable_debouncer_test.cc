// When the node's offer falls, and how far.

#include "daemon/deviceplugin/allocatable_debouncer.h"

#include "daemon/deviceplugin/stock/unplaceable_requests.h"
#include "tests/unit/daemon/ledger/rig.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using Amounts = AllocatableDebouncer::Amounts;

class AllocatableDebouncerTest : public ::testing::Test, public NodeStatusPatcher {
 protected:
  std::shared_future<void> Announce(Amounts amounts) override {
    announced_.push_back(std::move(amounts));
    return heard_;
  }

  const TimePoint start_ = TimePoint(1000s);
  const Amounts fall_ = {{"memory", 10}};
  std::vector<Amounts> announced_;
  std::promise<void> answer_;
  const std::shared_future<void> heard_ = answer_.get_future();
  AllocatableDebouncer debouncer_{this};
};

TEST_F(AllocatableDebouncerTest, WithoutAFallThereIsNothingToWaitFor) {
  EXPECT_FALSE(debouncer_.Holds({}, start_, start_));
  debouncer_.Published({{"memory", 10}}, start_);
  debouncer_.Published({{"memory", 20}}, start_);
  EXPECT_EQ(debouncer_.next_look(), kNever);
  EXPECT_THAT(announced_, IsEmpty());
}

TEST_F(AllocatableDebouncerTest, AFallWaitsForALullThenForTheSchedulerToHear) {
  answer_.set_value();
  EXPECT_TRUE(debouncer_.Holds(fall_, start_, start_ + 1s));
  EXPECT_EQ(debouncer_.next_look(), start_ + 2s);
  EXPECT_THAT(announced_, IsEmpty());
  EXPECT_TRUE(debouncer_.Holds(fall_, start_, start_ + 2s));
  EXPECT_FALSE(debouncer_.Holds(fall_, start_, debouncer_.next_look()));
  EXPECT_THAT(announced_, ElementsAre(fall_));
}

TEST_F(AllocatableDebouncerTest, ASilentApiServerDelaysAFallOnlySoLong) {
  EXPECT_TRUE(debouncer_.Holds(fall_, start_, start_ + 2s));
  EXPECT_TRUE(debouncer_.Holds(fall_, start_, start_ + 4999ms));
  EXPECT_FALSE(debouncer_.Holds(fall_, start_, start_ + 5s));
}

TEST_F(AllocatableDebouncerTest, ANewWaveStartsTheWaitAgain) {
  answer_.set_value();
  EXPECT_TRUE(debouncer_.Holds(fall_, start_, start_ + 2s));
  EXPECT_TRUE(debouncer_.Holds(fall_, start_ + 2100ms, start_ + 3s));
  EXPECT_TRUE(debouncer_.Holds(fall_, start_ + 2100ms, start_ + 4100ms));
  EXPECT_THAT(announced_, ElementsAre(fall_, fall_));
}

TEST_F(AllocatableDebouncerTest, ANodeThatIsNeverQuietStillFalls) {
  AllocatableDebouncer debouncer(nullptr);
  for (TimePoint now = start_; now < start_ + 30s; now += 1s) {
    EXPECT_TRUE(debouncer.Holds(fall_, now, now));
  }
  EXPECT_FALSE(debouncer.Holds(fall_, start_ + 30s, start_ + 30s));
}

TEST_F(AllocatableDebouncerTest, APublishedFallIsRepeatedOnceWithTheLatestAmount) {
  debouncer_.Published({{"cores", 5}, {"memory", 20}}, start_);
  debouncer_.Published({{"cores", 5}, {"memory", 10}}, start_);
  debouncer_.Published({{"cores", 5}, {"memory", 15}}, debouncer_.next_look());
  EXPECT_THAT(announced_, ElementsAre(fall_, Amounts{{"memory", 15}}));
  EXPECT_EQ(debouncer_.next_look(), kNever);
}

// Two cards, each with 20 GiB and about half its cores free.
class UnplaceableRequestsTest : public ::testing::Test {
 protected:
  static constexpr Capacity kFree = {40, 100};

  UnplaceableRequestsTest() {
    for (const char* name : {"a", "b"})
      EXPECT_OK(rig_.ledger().Admit(PodOf(name, {Sliced(44, 50)})));
  }
  Capacity Offered() {
    std::map<std::string, Capacity> free = {{kGpu, kFree}, {kToy, kFree}};
    unplaceable_.Limit(*rig_.ledger().snapshot(), free);
    EXPECT_EQ(free[kToy], kFree);
    return free[kGpu];
  }

  Rig rig_{{SimulatedDevices("mi210", 2)}};
  UnplaceableRequests unplaceable_;
};

TEST_F(UnplaceableRequestsTest, TheNodeOffersLessThanAnEvictedPodAsksUntilItWouldFit) {
  unplaceable_.Add(PodOf("evicted", {Sliced(30, 10)}));
  EXPECT_EQ(Offered(), (Capacity{29, 100}));
  ASSERT_OK(rig_.ledger().End("a"));
  EXPECT_EQ(Offered(), kFree);
  ASSERT_OK(rig_.ledger().Admit(PodOf("a", {Sliced(44, 50)})));
  EXPECT_EQ(Offered(), kFree);
}

TEST_F(UnplaceableRequestsTest, APodThatLacksCoresLimitsOnlyCores) {
  unplaceable_.Add(PodOf("evicted", {Sliced(8, 70)}));
  EXPECT_EQ(Offered(), (Capacity{40, 69}));
}

TEST_F(UnplaceableRequestsTest, ContainersAddUpAndTheSmallestPodCounts) {
  unplaceable_.Add(PodOf("three", {Sliced(12, 5), Sliced(12, 5), Sliced(12, 5)}));
  EXPECT_EQ(Offered(), (Capacity{35, 100}));
  unplaceable_.Add(PodOf("one", {Sliced(21, 5)}));
  EXPECT_EQ(Offered(), (Capacity{20, 100}));
}

TEST_F(UnplaceableRequestsTest, AnInitContainerIsNotAddedToTheSliceThatItBorrows) {
  ContainerRequest init = Sliced(30, 5);
  ContainerRequest app = Sliced(8, 5);
  init.slice = app.slice = 0;
  unplaceable_.Add(PodOf("evicted", {init, app}));
  EXPECT_EQ(Offered(), (Capacity{29, 100}));
}

}  // namespace
}  // namespace accelslice
