#include "daemon/deviceplugin/stock/unplaceable_requests.h"

#include "tests/unit/daemon/ledger/rig.h"
#include "tests/unit/ledger_steps.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

constexpr TimePoint kStart;

class UnplaceableRequestsTest : public ::testing::Test {
 protected:
  static constexpr Capacity kFree = {40, 100};

  UnplaceableRequestsTest() {
    for (const char* name : {"a", "b"})
      EXPECT_OK(rig_.ledger().Prepare(PodOf(name, {Sliced(44, 50)})));
  }
  Capacity Listed() {
    std::map<std::string, Capacity> free = {{kGpu, kFree}, {kToy, kFree}};
    unplaceable_.Limit(*rig_.ledger().snapshot(), free);
    EXPECT_EQ(free[kToy], kFree);
    return free[kGpu];
  }

  Rig rig_{{SimulatedDevices("mi210", 2)}};
  UnplaceableRequests unplaceable_;
};

TEST_F(UnplaceableRequestsTest, TheNodeListsLessThanAnEvictedPodAsksUntilItWouldFit) {
  unplaceable_.Add(PodOf("evicted", {Sliced(30, 10)}), kStart);
  EXPECT_EQ(Listed(), (Capacity{29, 100}));
  ASSERT_OK(ReleaseNow(rig_.ledger(), "a"));
  EXPECT_EQ(Listed(), kFree);
  ASSERT_OK(rig_.ledger().Prepare(PodOf("a", {Sliced(44, 50)})));
  EXPECT_EQ(Listed(), kFree);
}

TEST_F(UnplaceableRequestsTest, APodThatLacksCoresLimitsOnlyCores) {
  unplaceable_.Add(PodOf("evicted", {Sliced(8, 70)}), kStart);
  EXPECT_EQ(Listed(), (Capacity{40, 69}));
}

TEST_F(UnplaceableRequestsTest, ContainersAddUpAndTheSmallestPodCounts) {
  unplaceable_.Add(PodOf("three", {Sliced(12, 5), Sliced(12, 5), Sliced(12, 5)}), kStart);
  EXPECT_EQ(Listed(), (Capacity{35, 100}));
  unplaceable_.Add(PodOf("one", {Sliced(21, 5)}), kStart);
  EXPECT_EQ(Listed(), (Capacity{20, 100}));
}

TEST_F(UnplaceableRequestsTest, AnInitContainerIsNotAddedToTheSliceThatItBorrows) {
  ContainerRequest init = Sliced(30, 5);
  ContainerRequest app = Sliced(8, 5);
  init.slice = app.slice = 0;
  unplaceable_.Add(PodOf("evicted", {init, app}), kStart);
  EXPECT_EQ(Listed(), (Capacity{29, 100}));
}

TEST_F(UnplaceableRequestsTest, ARequestExpiresUnlessItsPodIsEvictedAgain) {
  unplaceable_.Add(PodOf("evicted", {Sliced(30, 10)}), kStart);
  const TimePoint again = kStart + std::chrono::minutes(10);
  unplaceable_.Add(PodOf("replacement", {Sliced(30, 10)}), again);
  EXPECT_FALSE(unplaceable_.Expire(kStart + UnplaceableRequests::kLifetime));
  EXPECT_TRUE(unplaceable_.Expire(again + UnplaceableRequests::kLifetime));
}

}  // namespace
}  // namespace accelslice
