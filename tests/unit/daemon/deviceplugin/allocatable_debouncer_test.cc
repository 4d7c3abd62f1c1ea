#include "daemon/deviceplugin/allocatable_debouncer.h"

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
  EXPECT_EQ(debouncer_.next_run(), kNever);
  EXPECT_THAT(announced_, IsEmpty());
}

TEST_F(AllocatableDebouncerTest, AFallWaitsForALullThenForTheSchedulerToHear) {
  answer_.set_value();
  EXPECT_TRUE(debouncer_.Holds(fall_, start_, start_ + 1s));
  EXPECT_EQ(debouncer_.next_run(), start_ + 2s);
  EXPECT_THAT(announced_, IsEmpty());
  EXPECT_TRUE(debouncer_.Holds(fall_, start_, start_ + 2s));
  EXPECT_FALSE(debouncer_.Holds(fall_, start_, debouncer_.next_run()));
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
  debouncer_.Published({{"cores", 5}, {"memory", 15}}, debouncer_.next_run());
  EXPECT_THAT(announced_, ElementsAre(fall_, Amounts{{"memory", 15}}));
  EXPECT_EQ(debouncer_.next_run(), kNever);
}

// Two cards, each with 20 GiB and about half its cores free.
}  // namespace
}  // namespace accelslice
