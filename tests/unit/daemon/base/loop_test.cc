#include "daemon/base/loop.h"

#include <sys/eventfd.h>

#include "tests/unit/fake_clock.h"
#include "tests/unit/file_tree.h"
#include "tests/unit/pause_point.h"
#include "tests/unit/running_loop.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

class LoopTest : public ::testing::Test {
 protected:
  // A task that counts its runs, passes `pause_`, and asks to run again after `period`, if any.
  Loop::Task& AddTask(Loop::TaskOptions options, std::optional<Duration> period = {}) {
    return loop_.Add(std::move(options), [this, period](TimePoint now) {
      ++runs_;
      pause_.Pass();
      return period ? now + *period : kNever;
    });
  }

  int RunsAfter(Duration duration) {
    clock_.Advance(duration);
    loop_.RunDueTasks();
    loop_.Join();
    return runs_;
  }

  absl::Status AwaitRuns(int runs) {
    return sim::Await("a run", [&] { return runs_ >= runs; });
  }

  absl::Status StartAndPause() {
    pause_.Arm();
    loop_.RunDueTasks();
    return pause_.AwaitPaused();
  }

  FakeClock clock_;
  std::atomic<int> runs_ = 0;
  PausePoint pause_;
  Loop loop_{clock_};
};

TEST_F(LoopTest, ATaskRunsAtOnceAndThenAtTheTimeThatItReturned) {
  AddTask({}, seconds(5));
  EXPECT_EQ(RunsAfter({}), 1);
  EXPECT_EQ(RunsAfter(milliseconds(4999)), 1);
  EXPECT_EQ(RunsAfter(milliseconds(1)), 2);
}

TEST_F(LoopTest, TasksRunInTheOrderOfAdd) {
  std::string order;
  for (const char name : {'b', 'c', 'a'}) {
    loop_.Add({}, [&order, name](TimePoint) {
      order += name;
      return kNever;
    });
  }
  loop_.RunDueTasks();
  EXPECT_EQ(order, "bca");
}

TEST_F(LoopTest, ATaskWithoutADueTimeRunsOnlyWhenWoken) {
  Loop::Task& task = AddTask({});
  EXPECT_EQ(RunsAfter({}), 1);
  EXPECT_EQ(RunsAfter(std::chrono::hours(24)), 1);
  task.Wake();
  EXPECT_EQ(RunsAfter({}), 2);
  EXPECT_EQ(RunsAfter({}), 2);
}

TEST_F(LoopTest, AWakeDuringARunCausesAnotherRunAfterIt) {
  Loop::Task& task = AddTask({.may_block = true});
  ASSERT_OK(StartAndPause());
  task.Wake();
  loop_.RunDueTasks();
  EXPECT_TRUE(pause_.paused());
  pause_.Resume();
  loop_.Join();
  EXPECT_EQ(runs_, 1);
  EXPECT_EQ(RunsAfter({}), 2);
}

TEST_F(LoopTest, OneRunCoversTheWakesWithinTheDelayOfTheFirst) {
  Loop::Task& task = AddTask({.wake_delay = milliseconds(100)});
  ASSERT_EQ(RunsAfter({}), 1);
  task.Wake();
  EXPECT_EQ(RunsAfter(milliseconds(99)), 1);
  task.Wake();
  EXPECT_EQ(RunsAfter(milliseconds(1)), 2);
  EXPECT_EQ(RunsAfter(seconds(1)), 2);
}

TEST_F(LoopTest, AWakeDoesNotPutOffARunThatIsDueSooner) {
  Loop::Task& task = AddTask({.wake_delay = seconds(10)}, seconds(1));
  ASSERT_EQ(RunsAfter({}), 1);
  task.Wake();
  EXPECT_EQ(RunsAfter(seconds(1)), 2);
}

TEST_F(LoopTest, ATaskThatBlocksHoldsUpNoOther) {
  AddTask({.may_block = true});
  ASSERT_OK(StartAndPause());
  AddTask({});
  loop_.RunDueTasks();
  EXPECT_EQ(runs_, 2);
  EXPECT_TRUE(pause_.paused());
  pause_.Resume();
}

TEST_F(LoopTest, ARunningLoopNoticesAWakeThatCameDuringARun) {
  Loop::Task& task = AddTask({.may_block = true});
  pause_.Arm();
  const RunningLoop running(loop_);
  ASSERT_OK(pause_.AwaitPaused());
  task.Wake();
  pause_.Resume();
  ASSERT_OK(AwaitRuns(2));
  task.Wake();
  EXPECT_OK(AwaitRuns(3));
}

TEST_F(LoopTest, ARunningLoopKeepsToDueTimesByItself) {
  Clock real_clock;
  Loop loop(real_clock);
  loop.Add({}, [this](TimePoint now) {
    ++runs_;
    return now + milliseconds(1);
  });
  const RunningLoop running(loop);
  EXPECT_OK(AwaitRuns(3));
}

TEST_F(LoopTest, AnEntryThatComesOrGoesWakesOnlyTheTaskThatWatchesItsDirectory) {
  const FileTree files = {{"/watched/old", ""}, {"/other/old", ""}};
  int other_runs = 0;
  Loop::Task& other = loop_.Add({}, [&](TimePoint) {
    ++other_runs;
    return kNever;
  });
  ASSERT_TRUE(other.WatchDirectory(files.Path("/other")));
  ASSERT_TRUE(AddTask({}).WatchDirectory(files.Path("/watched")));
  {
    const RunningLoop running(loop_);
    ASSERT_OK(AwaitRuns(1));
    files.Remove("/watched/old");
    ASSERT_OK(AwaitRuns(2));
    files.Write("/watched/new", "");
    ASSERT_OK(AwaitRuns(3));
  }
  EXPECT_EQ(other_runs, 1);
}

TEST_F(LoopTest, OnlyADirectoryThatExistsCanBeWatched) {
  const FileTree files = {{"/file", ""}};
  Loop::Task& task = AddTask({});
  EXPECT_FALSE(task.WatchDirectory(files.Path("/file")));
  EXPECT_FALSE(task.WatchDirectory(files.Path("/later")));
  files.Write("/later/file", "");
  EXPECT_TRUE(task.WatchDirectory(files.Path("/later")));
}

TEST_F(LoopTest, AReadableDescriptorWakesItsTask) {
  const FileDescriptor events(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  std::atomic<eventfd_t> received = 0;
  loop_.Add({.descriptor = events.get()}, [&](TimePoint) {
    if (eventfd_t count = 0; eventfd_read(events.get(), &count) == 0) received += count;
    ++runs_;
    return kNever;
  });
  const RunningLoop running(loop_);
  ASSERT_OK(AwaitRuns(1));
  ASSERT_EQ(eventfd_write(events.get(), 7), 0);
  EXPECT_OK(sim::Await("the event", [&] { return received == 7; }));
}

TEST_F(LoopTest, AStuckTaskIsReportedByNameUntilItReturns) {
  AddTask({.name = "scanning toy", .may_block = true});
  ASSERT_OK(StartAndPause());
  clock_.Advance(Loop::kLongestBlockingRun);
  EXPECT_OK(loop_.CheckProgress());
  clock_.Advance(seconds(1));
  EXPECT_THAT(loop_.CheckProgress(), FailsWith("scanning toy has been stuck"));
  pause_.Resume();
  loop_.Join();
  clock_.Advance(2 * Loop::kLongestBlockingRun);
  EXPECT_OK(loop_.CheckProgress());
}

TEST_F(LoopTest, ATaskOnTheLoopsThreadIsStuckAfterThirtySeconds) {
  loop_.Add({.name = "publishing"}, [this](TimePoint) {
    clock_.Advance(seconds(30));
    EXPECT_OK(loop_.CheckProgress());
    clock_.Advance(seconds(1));
    EXPECT_THAT(loop_.CheckProgress(), FailsWith("publishing has been stuck for over 30 seconds"));
    ++runs_;
    return kNever;
  });
  EXPECT_EQ(RunsAfter({}), 1);
  EXPECT_OK(loop_.CheckProgress());
}

TEST_F(LoopTest, ALongRunIsNotStuckWhileItContinues) {
  Loop::Task& task = AddTask({.may_block = true});
  ASSERT_OK(StartAndPause());
  for (int step = 0; step < 3; ++step) {
    EXPECT_TRUE(task.Continue());
    clock_.Advance(Loop::kLongestBlockingRun);
    EXPECT_OK(loop_.CheckProgress());
  }
  pause_.Resume();
}

TEST_F(LoopTest, StopEndsLongRunsAndStartsNoMore) {
  Loop::Task& task = AddTask({});
  loop_.Stop();
  loop_.Run();
  EXPECT_EQ(runs_, 0);
  EXPECT_FALSE(task.Continue());
}

}  // namespace
}  // namespace accelslice
