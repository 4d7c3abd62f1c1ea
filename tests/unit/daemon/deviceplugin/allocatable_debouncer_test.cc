#include "daemon/deviceplugin/allocatable_debouncer.h"

#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::SizeIs;

// Plays the API server. The node has offered 20 so far.
class AllocatableDebouncerTest : public ::testing::Test, public NodeStatusPatcher {
 protected:
  AllocatableDebouncerTest() { Pace(20, 0s); }

  std::shared_future<bool> Announce(Amounts amounts) override {
    announced_.push_back(amounts.at("memory"));
    if (reachable_ && !node_.empty()) node_ = amounts;
    std::promise<bool> answer;
    answer.set_value(reachable_);
    return answer.get_future();
  }
  Amounts Allocatable() const override { return node_; }
  void Subscribe(std::function<void()>) override {}
  TimePoint LastReport() const override { return last_report_; }
  TimePoint LastOutage() const override { return last_outage_; }
  std::set<std::string> ResourcesOfArrivingPods(const Checkpoint&) const override {
    return arriving_;
  }

  // What the kubelet must list after this time.
  int Pace(int wanted, Duration duration) {
    for (const TimePoint end = now_ + duration;; now_ += 100ms) {
      const Amounts paced = debouncer_.Pace({{"memory", wanted}}, {}, last_allocation_, now_);
      if (now_ >= end) return paced.at("memory");
    }
  }

  TimePoint now_ = TimePoint(1000s);
  TimePoint last_allocation_ = now_;
  Amounts node_ = {{"memory", 20}};
  bool reachable_ = true;
  TimePoint last_report_ = TimePoint::min();
  TimePoint last_outage_ = TimePoint::min();
  std::set<std::string> arriving_;
  std::vector<int> announced_;
  AllocatableDebouncer debouncer_{this};
};

TEST_F(AllocatableDebouncerTest, ARiseWaitsForNothing) {
  EXPECT_EQ(Pace(30, 0s), 30);
  EXPECT_EQ(debouncer_.next_run(), kNever);
  EXPECT_THAT(announced_, IsEmpty());
}

TEST_F(AllocatableDebouncerTest, AFallWaitsForALullThenForTheSchedulerToHear) {
  EXPECT_EQ(Pace(10, 1900ms), 20);
  EXPECT_THAT(announced_, IsEmpty());
  EXPECT_EQ(Pace(10, 1s), 20);
  EXPECT_EQ(Pace(10, 200ms), 10);
  EXPECT_THAT(announced_, ElementsAre(10));
  EXPECT_EQ(debouncer_.next_run(), kNever);
}

TEST_F(AllocatableDebouncerTest, ANewWaveStartsTheWaitAgain) {
  Pace(10, 2500ms);
  last_allocation_ = now_;
  EXPECT_EQ(Pace(10, 1900ms), 20);
  EXPECT_EQ(Pace(10, 100ms), 10);
}

TEST_F(AllocatableDebouncerTest, AReportOfTheOldAmountIsCorrectedAtOnceAndPutsTheFallOff) {
  Pace(10, 2900ms);
  node_["memory"] = 20;
  Pace(10, 0s);
  EXPECT_THAT(announced_, ElementsAre(10, 10));
  EXPECT_EQ(Pace(10, 900ms), 20);
  EXPECT_EQ(Pace(10, 300ms), 10);
}

TEST_F(AllocatableDebouncerTest, AReportThatLandsAfterTheFallUndoesIt) {
  ASSERT_EQ(Pace(10, 5s), 10);
  node_["memory"] = 20;
  EXPECT_EQ(Pace(10, 0s), 20);
  EXPECT_EQ(Pace(10, 2s), 10);
}

TEST_F(AllocatableDebouncerTest, NoListShrinksWhileTheKubeletsReportIsDue) {
  last_report_ = now_ - 7s;
  EXPECT_EQ(Pace(10, 4300ms), 20);
  EXPECT_EQ(Pace(10, 100ms), 10);
}

TEST_F(AllocatableDebouncerTest, AFallWaitsForTheBoundPodsThatAskForItsResource) {
  arriving_ = {"memory"};
  EXPECT_EQ(Pace(10, 60s), 20);
  arriving_ = {"cpu"};
  EXPECT_EQ(Pace(10, 0s), 10);
}

TEST_F(AllocatableDebouncerTest, AFallOutwaitsAnApiOutage) {
  reachable_ = false;
  EXPECT_EQ(Pace(10, 60s), 20);
  EXPECT_THAT(announced_, SizeIs(59));
  reachable_ = true;
  last_outage_ = now_;
  EXPECT_EQ(Pace(10, 59s), 20);
  EXPECT_EQ(node_.at("memory"), 10);
  EXPECT_EQ(Pace(10, 1s), 10);
}

TEST_F(AllocatableDebouncerTest, WithoutAWatchAFallIsAnnouncedAgainAsItGoesOut) {
  node_.clear();
  EXPECT_EQ(Pace(10, 5s), 10);
  EXPECT_THAT(announced_, ElementsAre(10, 10));
}

TEST_F(AllocatableDebouncerTest, AnEarlyAnnouncementIsTakenBackIfTheAmountRecovers) {
  debouncer_.AnnounceEarly();
  EXPECT_EQ(Pace(10, 1500ms), 20);
  Pace(20, 5s);
  EXPECT_THAT(announced_, ElementsAre(10, 20));
  EXPECT_EQ(debouncer_.next_run(), kNever);
}

TEST_F(AllocatableDebouncerTest, AHurriedFallWaitsOnlyForTheScheduler) {
  debouncer_.Hurry(now_);
  EXPECT_EQ(Pace(10, 1100ms), 10);
}

TEST_F(AllocatableDebouncerTest, ANodeThatIsNeverQuietStillFalls) {
  for (int second = 0; second < 30; ++second) {
    last_allocation_ = now_;
    EXPECT_EQ(Pace(10, 1s), 20);
  }
  last_allocation_ = now_;
  EXPECT_EQ(Pace(10, 1100ms), 10);
}

}  // namespace
}  // namespace accelslice
