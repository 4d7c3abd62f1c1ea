// A container with several devices. Its programs see them in another order than the daemon lists
// them, as after a *_VISIBLE_DEVICES of their own.

#include <csignal>

#include "tests/unit/backends/limiter/limiter_test.h"

namespace accelslice {
namespace {

LimiterShare Share(absl::string_view address, std::optional<int> mib = std::nullopt) {
  LimiterShare share = {.address = PciAddress::Parse(address).value()};
  if (mib) share.cap = Mebibytes(*mib);
  return share;
}

class ByDevice : public Limiter {
 protected:
  // Device 0 has 12 MiB, device 1 has 8, and device 2 is whole.
  void SetUp() override {
    Give({Share("0000:63:00.0", 8), Share("0000:43:00.0"), Share("0001:c3:00.0", 12)},
         "0001:c3:00.0,0000:63:00.0,0000:43:00.0");
  }

  void Give(const std::vector<LimiterShare>& shares, const std::string& seen) {
    ASSERT_OK(copies_.Provide(directory_, shares));
    variables_ = "STAND_IN_DEVICES=" + seen;
  }

  std::string Command(const std::string& steps,
                      const std::string& route = "workload_linked linked") {
    return absl::StrCat("/usr/bin/env ", variables_, " " RUNTIMES_DIR "/", route, " ", steps);
  }

  // One word for each line: a fill's count, or a query's answer.
  std::string Counts(const std::string& steps,
                     const std::string& route = "workload_linked linked") {
    std::string counts;
    for (const absl::string_view line :
         absl::StrSplit(Run(Command(steps, route)), '\n', absl::SkipEmpty())) {
      absl::StrAppend(&counts, counts.empty() ? "" : " ", line.substr(0, line.find(' ')));
    }
    return counts;
  }

  LimiterUse Use(size_t index) { return ReadLimiterUse(directory_, Mebibytes(64), index).value(); }

  std::string variables_;
};

TEST_F(ByDevice, EachDeviceHasItsOwnCapAndAWholeOneHasNone) {
  const std::pair<std::string, std::string> families[] = {
      {"hipMalloc", "hipFree"},
      {"hipMallocAsync", "hipFreeAsync"},
      {"hipMemCreate", "hipMemRelease"},
      {"hipMallocArray", "hipFreeArray"},
      {"hsa_amd_memory_pool_allocate", "hsa_amd_memory_pool_free"},
      {"cuMemCreate", "cuMemRelease"},
      {"cuGraphAddMemAllocNode", "cuGraphAddMemFreeNode"},
      {"zeMemAllocDevice", "zeMemFree"},
      {"zeImageCreate", "zeImageDestroy"}};
  for (const auto& [allocate, free] : families) {
    if (!IsBuilt(allocate)) continue;
    const std::string fill = " fill:" + allocate;
    // All is freed while another device is the current one.
    const std::string steps = absl::StrCat("use:0", fill, " use:1", fill, " use:2", fill,
                                           " drain:", free, " use:1", fill, " use:0", fill);
    for (const std::string& route : Routes(allocate))
      EXPECT_EQ(Counts(steps, route), "12 8 2048 8 12") << route << " " << steps;
  }
}

TEST_F(ByDevice, EachQueryReportsItsOwnDevice) {
  for (const std::string query :
       {"hip-total", "hip-device", "hip-properties-6", "hsa-total", "cuda-device", "nvml-total",
        "nvml-2-total", "ze-total", "ze-module"}) {
    if (!IsBuilt(query)) continue;
    const std::string ask = " ask:" + query;
    for (const std::string& route : Routes(query)) {
      EXPECT_EQ(Counts(absl::StrCat("use:0", ask, " use:1", ask, " use:2", ask), route),
                "12 8 65536")
          << route << ask;
    }
  }
  for (const std::string query : {"hip-free", "hsa-free", "nvml-free", "ze-free", "ze-usable"}) {
    if (!IsBuilt(query)) continue;
    EXPECT_EQ(Counts(absl::StrCat("use:1 fill:hipMalloc ask:", query, " use:0 ask:", query)),
              "8 0 12")
        << query;
  }
}

TEST_F(ByDevice, EachSliceHasItsOwnCounters) {
  const auto workload = Hold(Command("use:1 fill:hipMalloc"));
  EXPECT_EQ(Counts("use:1 fill:hipMalloc use:0 fill:hipMalloc"), "0 12");
  EXPECT_EQ(Use(0).used, Mebibytes(8));
  EXPECT_EQ(Use(0).refused, 2);
  EXPECT_EQ(Use(1).used, Mebibytes());
  EXPECT_EQ(Use(1).peak, Mebibytes(12));
  EXPECT_EQ(Use(1).refused, 1);
}

TEST_F(ByDevice, ACudaContextAndItsMemoryCountOnItsDeviceUntilItEnds) {
  const std::string enter = " do:cuDevicePrimaryCtxRetain fill:cuMemAlloc_v2";
  for (const std::string& route : Routes("cuda")) {
    EXPECT_EQ(Counts(absl::StrCat("use:0", enter, " use:2", enter, " use:1", enter,
                                  " ask:cuda-total do:cuDevicePrimaryCtxReset_v2 ask:nvml-free "
                                  "use:0 ask:nvml-free"),
                     route),
              "10 2048 6 8 8 0")
        << route;
  }
}

TEST_F(ByDevice, OrderedMemoryCountsOnTheDeviceOfItsPoolOrElseOfItsStream) {
  EXPECT_EQ(Counts("use:1 do:hipStreamCreate use:2 fill:hipMallocAsync"), "8");
  EXPECT_EQ(Counts("use:1 do:hip-legacy-stream fill:hipMallocAsync"), "8");
  EXPECT_EQ(Counts("use:1 do:hip-pool use:2 fill:hipMallocFromPoolAsync"), "8");
  EXPECT_EQ(Counts("use:1 do:cuCtxCreate_v2 do:cuStreamCreate use:0 do:cuCtxCreate_v2 "
                   "fill:cuMemAllocAsync fill:cuMemAlloc_v2"),
            "6 10");
  for (const std::string pool : {"cuMemPoolCreate", "cuDeviceGetDefaultMemPool"}) {
    EXPECT_EQ(Counts("use:1 do:" + pool + " use:2 do:cuCtxCreate_v2 fill:cuMemAllocFromPoolAsync"),
              "8");
  }
}

TEST_F(ByDevice, WhatAPoolKeepsIsNoRoomOnAnotherDevice) {
  EXPECT_EQ(
      Counts("use:1 do:cuCtxCreate_v2 do:cuMemPoolSetAttribute fill:cuMemAllocAsync "
             "drain:cuMemFreeAsync ask:nvml-free use:0 do:cuCtxCreate_v2 fill:cuMemAllocAsync"),
      "6 0 10");
}

TEST_F(ByDevice, AResetEmptiesOnlyItsOwnDevice) {
  EXPECT_EQ(Counts("use:0 fill:hipMalloc use:1 fill:hipMalloc drain:hipDeviceReset ask:hip-free "
                   "use:0 ask:hip-free"),
            "12 8 8 0");
}

TEST_F(ByDevice, ALoaderThatHasHandlesOfItsOwnIsAskedWithThose) {
  if (!kHasLevelZero) GTEST_SKIP() << kNoLevelZero;
  variables_ += " ZE_ENABLE_LOADER_INTERCEPT=1";
  EXPECT_EQ(
      Counts("use:1 fill:zeMemAllocDevice ask:ze-total ask:ze-free use:0 ask:ze-total ask:ze-free"),
      "8 8 0 12 12");
}

TEST_F(ByDevice, EachDeviceCountsTheCusOfItsOwnMask) {
  variables_ += " HSA_CU_MASK=0:0-25;2:0-7,16-23";
  EXPECT_EQ(Counts("count:hip-cus use:1 count:hip-cus use:2 count:hip-cus"), "26 104 16");
}

TEST_F(ByDevice, MemoryOnADeviceThatItCannotTellCountsAgainstEverySlice) {
  variables_ = "STAND_IN_DEVICES=0001:c3:00.0,silent,0000:99:00.0";
  for (const std::string device : {"use:1", "use:2"}) {
    for (const std::string allocate :
         {"hipMalloc", "hsa_memory_allocate", "cuMemCreate", "zeMemAllocDevice"}) {
      if (!IsBuilt(allocate)) continue;
      EXPECT_EQ(
          Counts(absl::StrCat(device, " ask:nvml-total fill:", allocate, " use:0 ask:hip-free")),
          "8 8 4")
          << device << " " << allocate;
    }
  }
  const auto process = Start(Command("use:1 fill:hipMalloc drain:hipFree use:0 ask:hip-free"));
  ASSERT_OK(process->Wait());
  EXPECT_EQ(process->Output(), "8 0x2\n12\n");
  EXPECT_THAT(process->Log(), testing::HasSubstr("counts against every slice"));
}

TEST_F(ByDevice, TwoSlicesOnOneDeviceAddUpAndEachKeepsItsOwnCap) {
  Give({Share("0000:63:00.0", 3), Share("0000:63:00.0", 4)}, "0000:63:00.0");
  EXPECT_EQ(Counts("ask:hip-total fill:hipMalloc drain:hipFree ask:hip-free"), "7 7 7");
  EXPECT_EQ(Use(0).refused, 1);
  EXPECT_EQ(Use(1).refused, 0);
  // No slice holds one of these by itself, and the second leaves nothing behind.
  const auto workload = Hold(Command("do:cuCtxCreate_v2 do:cuCtxDestroy_v2 fill:cuda-async-5"));
  EXPECT_EQ(workload->Output(), "1 0x2\n");
  EXPECT_EQ(Use(0).used, Mebibytes(3));
  EXPECT_EQ(Use(1).used, Mebibytes(2));
  EXPECT_EQ(Counts("fill:hipMalloc"), "2");
  ASSERT_OK(workload->Stop(SIGKILL));
  EXPECT_EQ(Counts("fill:hipMalloc fork fill:hipMalloc"), "7 0");
}

TEST_F(ByDevice, PartitionsOfOneCardAreToldApartAlthoughHipGivesThemOneAddress) {
  Give({Share("0000:63:00.0"), Share("0000:63:00.1", 8), Share("0000:63:00.5", 12)},
       "0000:63:00.5,0000:63:00.1,0000:63:00.0");
  EXPECT_EQ(Counts("fill:hipMalloc use:1 fill:hipMalloc use:2 fill:hipMalloc drain:hipFree use:1 "
                   "ask:hsa-free"),
            "12 8 2048 8");
}

TEST_F(ByDevice, AFunctionGoesByItsCard) {
  if (!kHasLevelZero) GTEST_SKIP() << kNoLevelZero;
  Give({Share("0000:03:00.0"), Share("0000:63:00.3", 8)}, "0000:03:01.2,0000:63:00.3");
  EXPECT_EQ(Counts("fill:zeMemAllocDevice use:1 fill:hipMalloc"), "2048 8");
}

using CgroupCaps = Limiter;

TEST_F(CgroupCaps, SlicesOfOneRegionAddUpAndOtherSharesHaveNone) {
  std::vector<LimiterShare> shares = {Share("01:00.0", 2), Share("02:00.0", 4), Share("01:00.0", 1),
                                      Share("03:00.0", 8), Share("04:00.0")};
  EXPECT_THAT(copies_.Provide(tree_.Path("/plain"), shares).value().hooks, testing::SizeIs(1));
  shares[0].region = shares[2].region = "first";
  shares[1].region = "second";
  EXPECT_THAT(copies_.Provide(tree_.Path("/capped"), shares).value().hooks.at(1).args,
              testing::ElementsAre("cap-cgroup", "first=3145728", "second=4194304"));
}

}  // namespace
}  // namespace accelslice
