#include "tests/unit/backends/limiter/limiter_test.h"

namespace accelslice {
namespace {

TEST_F(Limiter, LevelZerosExtensionsAndPropertiesReportTheSliceByEveryRoute) {
  const std::string sizes = " ask:ze-physical ask:ze-largest ask:ze-module ask:ze-usable";
  for (const std::string& route : Routes("ze")) {
    EXPECT_EQ(Run(absl::StrCat(route, sizes, " fill:zeMemAllocDevice", sizes)),
              "8\n8\n8\n8\n8 0x70000003\n8\n8\n8\n0\n")
        << route;
    EXPECT_EQ(Run(route + sizes, /*limited=*/false), "65536\n65536\n65536\n65536\n") << route;
  }
}

TEST_F(Limiter, ALevelZeroSliceLargerThanOneModuleIsReportedOnce) {
  tree_.Write("/container/limit", absl::StrCat(Mebibytes::FromGib(48).bytes()));
  EXPECT_EQ(Run("workload_linked linked ask:ze-total ask:ze-physical"), "49152\n49152\n");
}

}  // namespace
}  // namespace accelslice
