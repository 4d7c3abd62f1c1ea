#include "daemon/cdi/unread_specs.h"

#include <future>

#include "daemon/cdi/spec_directory.h"
#include "tests/sim/kubelet/await.h"
#include "tests/unit/file_tree.h"
#include "tests/unit/running_loop.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

// A wait that ran to this limit would fail the test by its timeout.
constexpr std::chrono::hours kNoLimit(1);

class UnreadSpecsTest : public ::testing::Test {
 protected:
  absl::Status Write(const std::string& name, const std::string& value = "first") {
    return directory_.Write({.names = {name}, .edits = {.env = {{kDevicesVariable, value}}}},
                            [] { return std::string(); });
  }

  // As the container runtime does.
  absl::Status Open(const std::string& name) {
    return ReadFile(directory_.PathOf(name), 4096).status();
  }

  // Events are handled in order, so after this the earlier ones have been handled too.
  void HandleEvents() {
    ASSERT_OK(Write("last"));
    ASSERT_OK(Open("last"));
    ASSERT_OK(sim::Await("the last event", [&] { return !unread_.Contains("last"); }));
    ASSERT_OK(directory_.Remove("last"));
  }

  void AwaitRead(const std::vector<std::string>& names, Duration limit) {
    unread_.AwaitRead(names, limit);
  }

  const FileTree files_ = {};
  Clock clock_;
  Loop loop_{clock_};
  UnreadSpecs unread_{loop_};
  SpecDirectory directory_{files_.Path("/cdi"), files_.Path("/state"), files_.root(), {}, unread_};
  const RunningLoop running_{loop_};
};

TEST_F(UnreadSpecsTest, ASpecIsUnreadUntilItsOwnFileIsOpened) {
  ASSERT_OK(Write("a"));
  ASSERT_OK(Write("b"));
  ASSERT_OK(Open("a"));
  HandleEvents();
  EXPECT_FALSE(unread_.Contains("a"));
  EXPECT_TRUE(unread_.Contains("b"));
}

TEST_F(UnreadSpecsTest, TheWaitEndsWhenTheLastOfTheSpecsIsOpened) {
  ASSERT_OK(Write("a"));
  ASSERT_OK(Write("b"));
  const std::future<void> wait =
      std::async(std::launch::async, [&] { AwaitRead({"a", "b", "never-written"}, kNoLimit); });
  EXPECT_OK(Open("a"));
  HandleEvents();
  EXPECT_EQ(wait.wait_for(Duration()), std::future_status::timeout);
  EXPECT_OK(Open("b"));
  wait.wait();
}

TEST_F(UnreadSpecsTest, ASpecThatNobodyOpensIsWaitedForOnlyOnce) {
  ASSERT_OK(Write("a"));
  AwaitRead({"a"}, std::chrono::milliseconds(1));
  EXPECT_FALSE(unread_.Contains("a"));
}

TEST_F(UnreadSpecsTest, OurOwnCheckOfASpecIsNotTakenForTheRuntimesReading) {
  ASSERT_OK(Write("a"));
  ASSERT_OK(Write("a"));
  HandleEvents();
  EXPECT_TRUE(unread_.Contains("a"));
}

TEST_F(UnreadSpecsTest, ASpecMustBeReadAgainOnlyIfItHasChanged) {
  ASSERT_OK(Write("a"));
  ASSERT_OK(Open("a"));
  HandleEvents();
  ASSERT_OK(Write("a"));
  EXPECT_FALSE(unread_.Contains("a"));
  ASSERT_OK(Write("a", "second"));
  EXPECT_TRUE(unread_.Contains("a"));
}

TEST_F(UnreadSpecsTest, ARemovedSpecIsForgotten) {
  ASSERT_OK(Write("a"));
  ASSERT_OK(directory_.Remove("a"));
  EXPECT_OK(sim::Await("the removal", [&] { return !unread_.Contains("a"); }));
}

}  // namespace
}  // namespace accelslice
