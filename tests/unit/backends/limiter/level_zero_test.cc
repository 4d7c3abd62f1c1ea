#include "tests/unit/backends/limiter/limiter_test.h"

namespace accelslice {
namespace {

class LevelZeroLimiter : public Limiter {
 protected:
  void SetUp() override {
    if (!kHasLevelZero) GTEST_SKIP() << kNoLevelZero;
    Limiter::SetUp();
  }
};

TEST_F(LevelZeroLimiter, EveryFamilyStopsAtTheCapByEveryRoute) {
  for (const auto& [allocate, free] : {std::pair{"zeMemAllocDevice", "zeMemFree"},
                                       {"zeMemAllocShared", "zeMemFreeExt"},
                                       {"zePhysicalMemCreate", "zePhysicalMemDestroy"},
                                       {"zeImageCreate", "zeImageDestroy"}}) {
    ExpectStopAtTheCap(allocate, free, "0x70000003");
  }
}

TEST_F(LevelZeroLimiter, EveryQueryReportsTheSliceByEveryRoute) {
  ExpectReportOfTheSlice("ze-free");
  ExpectReportOfTheSlice("ze-total");
}

TEST_F(LevelZeroLimiter, HostMemoryDoesNotCount) {
  EXPECT_EQ(Run("workload_linked linked fill:ze-host ask:hip-free"), "2048 0x0\n8\n");
}

TEST_F(LevelZeroLimiter, SharesTheCapWithAProcessOfAnotherRuntime) {
  const auto workload = Hold("workload_linked linked fill:hipMalloc");
  EXPECT_EQ(Run("workload_linked linked fill:zeMemAllocDevice"), "0 0x70000003\n");
}

TEST_F(LevelZeroLimiter, ExtensionsAndPropertiesReportTheSliceByEveryRoute) {
  const std::string sizes = " ask:ze-physical ask:ze-largest ask:ze-module ask:ze-usable";
  for (const std::string& route : Routes("ze")) {
    EXPECT_EQ(Run(absl::StrCat(route, sizes, " fill:zeMemAllocDevice", sizes)),
              "8\n8\n8\n8\n8 0x70000003\n8\n8\n8\n0\n")
        << route;
    EXPECT_EQ(Run(route + sizes, /*limited=*/false), "65536\n65536\n65536\n65536\n") << route;
  }
}

TEST_F(LevelZeroLimiter, ASliceLargerThanOneModuleIsReportedOnce) {
  tree_.Write("/container/limit", absl::StrCat(Mebibytes::FromGib(48).bytes()));
  EXPECT_EQ(Run("workload_linked linked ask:ze-total ask:ze-physical"), "49152\n49152\n");
}

}  // namespace
}  // namespace accelslice
