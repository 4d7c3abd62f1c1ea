// The count of CUs that HIP gets from ROCr. The stand-in card has 104.
#include "tests/unit/backends/limiter/limiter_test.h"

namespace accelslice {
namespace {

class HsaLimiter : public Limiter {
 protected:
  // What HIP takes for the device's CUs, and then for its physical ones.
  std::string Cus(const std::string& variables, const std::string& route = "workload_linked linked",
                  bool limited = true) {
    return Run(absl::StrCat("/usr/bin/env ", variables, " " RUNTIMES_DIR "/", route,
                            " count:hip-cus count:hip-physical-cus"),
               limited);
  }
};

TEST_F(HsaLimiter, HipCountsOnlyTheCusOfTheMask) {
  for (const std::string& route : Routes("hip-cus")) {
    EXPECT_EQ(Cus("HSA_CU_MASK=0:26-51", route), "26\n104\n") << route;
    EXPECT_EQ(Cus("HSA_CU_MASK=0:26-51", route, /*limited=*/false), "104\n104\n") << route;
  }
  EXPECT_EQ(Cus("HSA_CU_MASK=0:0"), "1\n104\n");
  EXPECT_EQ(Cus("HSA_CU_MASK=0:0-25,40,52-103"), "79\n104\n");
}

TEST_F(HsaLimiter, AWorkloadCanAskForTheCountOfTheDevice) {
  EXPECT_EQ(Cus("HSA_CU_MASK=0:0-25 ACCELSLICE_CU_COUNT=device"), "104\n104\n");
  EXPECT_EQ(Cus("HSA_CU_MASK=0:0-25 ACCELSLICE_CU_COUNT=slice"), "26\n104\n");
}

TEST_F(HsaLimiter, HipCountsEveryCuWithoutTheMaskOfASlice) {
  EXPECT_EQ(Cus("HOME=/"), "104\n104\n");
  EXPECT_EQ(Cus("HSA_CU_MASK=0:0-25 HSA_CU_MASK_SKIP_INIT=1"), "104\n104\n");
  for (const std::string mask : {"", "0:", "1:0-25", "0:0xff", "0:7-0", "0:0-7,7", "0:0-", "0:0,",
                                 "0:0-104", "0:0-99999999999", "0:0-7;1:0-7"}) {
    EXPECT_EQ(Cus("HSA_CU_MASK=" + mask), "104\n104\n") << mask;
  }
}

}  // namespace
}  // namespace accelslice
