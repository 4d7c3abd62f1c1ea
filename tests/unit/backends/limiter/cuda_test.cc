// The cap is 8 MiB, and a context of the stand-in driver takes 2.

#include <set>

#include "tests/unit/backends/limiter/limiter_test.h"

namespace accelslice {
namespace {

using testing::IsSupersetOf;

class CudaLimiter : public Limiter {
 protected:
  void ExpectByEveryRoute(const std::string& steps, const std::string& output) {
    for (const std::string& route : Routes("cuda"))
      EXPECT_EQ(Run(absl::StrCat(route, " ", steps)), output) << route << " " << steps;
  }
};

TEST_F(CudaLimiter, EveryFamilyStopsAtTheCapWithCudasOwnCode) {
  const std::pair<std::string, std::string> families[] = {
      {"cuMemAlloc_v2", "cuMemFree_v2"},
      {"cuMemAllocManaged", "cuMemFree_v2"},
      {"cuMemAllocPitch_v2", "cuMemFreeAsync"},
      {"cuArrayCreate_v2", "cuArrayDestroy"},
      {"cuArray3DCreate_v2", "cuArrayDestroy"},
      {"cuMipmappedArrayCreate", "cuMipmappedArrayDestroy"},
      {"cuMemAllocAsync", "cuMemFreeAsync"},
      {"cuMemAllocAsync_ptsz", "cuMemFreeAsync_ptsz"},
      {"cuMemAllocFromPoolAsync", "cuMemFree_v2"},
      {"cuMemAllocFromPoolAsync_ptsz", "cuMemFreeAsync_ptsz"},
      {"cuMemCreate", "cuMemRelease"},
      {"cuGraphAddMemAllocNode", "cuGraphAddMemFreeNode"},
      {"cuGraphAddNode", "cuGraphAddNode"},
      {"cuGraphAddNode_v2", "cuGraphAddNode_v2"},
      {"cuGraphAddNode_v3", "cuGraphAddNode_v3"}};
  for (const auto& [allocate, free] : families) {
    const std::string steps = absl::StrCat("fill:", allocate, " drain:", free, " fill:", allocate);
    ExpectByEveryRoute(steps, "8 0x2\n8 0x2\n");
    EXPECT_EQ(Run("workload_linked linked " + steps, /*limited=*/false), "2048 0x0\n2048 0x0\n");
  }
}

TEST_F(CudaLimiter, TheDriverReportsTheSlice) {
  ExpectByEveryRoute("ask:cuda-free fill:cuda-async-5 ask:cuda-free ask:cuda-total ask:cuda-device",
                     "8\n1 0x2\n3\n8\n8\n");
}

TEST_F(CudaLimiter, NvmlReportsTheSliceToAnotherProcess) {
  const auto workload = Hold("workload_linked linked fill:cuda-async-5");
  ExpectByEveryRoute("ask:nvml-total ask:nvml-free ask:nvml-used", "8\n3\n5\n");
  const std::string steps = "ask:nvml-2-total ask:nvml-2-free ask:nvml-2-used ask:nvml-2-reserved";
  ExpectByEveryRoute(steps, "8\n3\n5\n0\n");
  tree_.Write("/container/limit", "");
  ExpectByEveryRoute(steps, "65536\n31744\n32768\n1024\n");
}

TEST_F(CudaLimiter, NvmlReportsAnotherContainersUseUnderTheDriversOwnCap) {
  const auto workload = Hold("workload_linked linked fill:cuda-async-5");
  EXPECT_EQ(Run(absl::StrCat("/usr/bin/env STAND_IN_CGROUP_CAP=", kCap.bytes(),
                             " " RUNTIMES_DIR "/workload_linked linked ask:nvml-2-total "
                             "ask:nvml-2-free ask:nvml-2-used")),
            "8\n3\n5\n");
}

TEST_F(CudaLimiter, SizesAreRoundedUpAsTheDriverDoes) {
  ExpectByEveryRoute("fill:cuda-huge fill:cuda-uneven", "0 0x2\n4 0x2\n");
}

TEST_F(CudaLimiter, HostMemorySparseArraysAndFailedCallsDoNotCount) {
  ExpectByEveryRoute("fill:cuda-host fill:cuda-sparse fill:cuda-invalid ask:cuda-free",
                     "2048 0x0\n2048 0x0\n0 0x1\n8\n");
}

TEST_F(CudaLimiter, AnUnknownFreeIsForwardedAndGivesNothingBack) {
  ExpectByEveryRoute("do:free-unknown fill:cuMemAlloc_v2 do:free-unknown ask:cuda-free",
                     "8 0x2\n0\n");
}

TEST_F(CudaLimiter, LaunchesAndOtherNamesAndHandlesAreLeftAlone) {
  ExpectByEveryRoute("do:find-launch do:find-unknown do:find-elsewhere fill:cuda-32-bit",
                     "0 0xc9\n");
}

TEST_F(CudaLimiter, EachVariantOfAContextCounts) {
  for (const std::string variant : {"_v2", "_v3", "_v4"}) {
    const std::string fill = "fill:cuCtxCreate" + variant;
    ExpectByEveryRoute(
        absl::StrCat(fill, " drain:cuCtxDestroy ", fill, " drain:cuCtxDestroy_v2 ask:cuda-free"),
        "4 0x2\n4 0x2\n8\n");
  }
}

TEST_F(CudaLimiter, APrimaryContextCountsOnceAndNeedsRoom) {
  ExpectByEveryRoute("fill:cuDevicePrimaryCtxRetain ask:cuda-free", "2048 0x0\n6\n");
  const auto workload = Hold("workload_linked linked fill:cuMemAlloc_v2");
  ExpectByEveryRoute("fill:cuDevicePrimaryCtxRetain", "0 0x2\n");
}

TEST_F(CudaLimiter, AContextTakesOnlyItsOwnMemoryWithIt) {
  ExpectByEveryRoute(
      "do:cuDevicePrimaryCtxRetain do:cuCtxCreate_v2 fill:cuMemAlloc_v2 do:cuCtxDestroy_v2 "
      "ask:cuda-free",
      "4 0x2\n6\n");
  for (const std::string lasting : {"cuMemAllocAsync", "cuMemCreate"})
    ExpectByEveryRoute("do:cuCtxCreate_v2 fill:" + lasting + " do:cuCtxDestroy_v2 ask:cuda-free",
                       "6 0x2\n2\n");
}

TEST_F(CudaLimiter, APrimaryContextEndsAtAResetOrItsLastRelease) {
  const std::string retain = "do:cuDevicePrimaryCtxRetain ";
  const std::string fill = retain + retain + "fill:cuArrayCreate_v2 ";
  for (const std::string variant : {"", "_v2"}) {
    const std::string release = "do:cuDevicePrimaryCtxRelease" + variant + " ask:cuda-free ";
    ExpectByEveryRoute(absl::StrCat(fill, release, release, retain, "ask:cuda-free"),
                       "6 0x2\n0\n8\n6\n");
    ExpectByEveryRoute(absl::StrCat(fill, "do:cuDevicePrimaryCtxReset", variant, " ask:cuda-free"),
                       "6 0x2\n8\n");
  }
}

TEST_F(CudaLimiter, VirtualMemoryCountsUntilItIsBothReleasedAndUnmapped) {
  ExpectByEveryRoute("fill:cuMemCreate drain:map-and-unmap ask:cuda-free", "8 0x2\n0\n");
  const std::string mapped = "fill:cuMemCreate drain:map-and-release ask:cuda-free ";
  ExpectByEveryRoute(mapped + "do:cuMemUnmap ask:cuda-free", "8 0x2\n0\n8\n");
  ExpectByEveryRoute(mapped +
                         "do:cuMemRetainAllocationHandle do:cuMemUnmap ask:cuda-free "
                         "do:cuMemRelease ask:cuda-free",
                     "8 0x2\n0\n7\n8\n");
}

// With a release threshold of 4 MiB.
constexpr char kFullPool[] = "do:cuMemPoolSetAttribute fill:cuMemAllocAsync drain:cuMemFreeAsync ";

TEST_F(CudaLimiter, WhatAPoolKeepsCountsUntilThePoolLetsItGo) {
  ExpectByEveryRoute(
      absl::StrCat(kFullPool,
                   "ask:cuda-free do:cuCtxSynchronize ask:cuda-free do:cuMemPoolTrimTo "
                   "ask:nvml-free do:cuMemPoolDestroy ask:nvml-free"),
      "8 0x2\n0\n4\n6\n8\n");
}

TEST_F(CudaLimiter, APoolReusesWhatItKeepsAlsoAfterARefusal) {
  ExpectByEveryRoute(
      absl::StrCat(kFullPool, "fill:cuda-async-5 ask:nvml-free fill:cuMemAllocAsync"),
      "8 0x2\n1 0x2\n0\n3 0x2\n");
}

TEST_F(CudaLimiter, APoolIsEmptiedBeforeAnotherAllocatorIsRefused) {
  ExpectByEveryRoute(absl::StrCat(kFullPool, "fill:cuMemAlloc_v2 ask:cuda-pool"),
                     "8 0x2\n8 0x2\n0\n");
  EXPECT_EQ(ReadLimiterUse(directory_, kCap)->refused, 2 * Routes("cuda").size());
}

TEST_F(CudaLimiter, ItsOwnCallsDoNotRuinACapture) {
  ExpectByEveryRoute(
      absl::StrCat(kFullPool, "ask:cuda-free fill:cuMemAlloc_v2 do:cuStreamEndCapture"),
      "8 0x2\n0\n8 0x2\n");
}

class RealCuda : public Limiter {
 protected:
  void SetUp() override {
    Limiter::SetUp();
    if (Start("real_cuda driver", /*limited=*/false)->Wait().value() == 77)
      GTEST_SKIP()
          << "as root, NVIDIA's libraries need a private /dev, and mounting is not allowed";
  }

  std::set<std::string> Words(const std::string& command, bool limited) {
    return absl::StrSplit(Run(command, limited), absl::ByAnyChar(" \n"), absl::SkipEmpty());
  }
};

TEST_F(RealCuda, TheDriverAnswersAsBeforeExceptPastTheCap) {
  const std::string rest = "unknown 0 0 1\nnvml 1\n";
  EXPECT_EQ(Run("real_cuda driver", /*limited=*/false),
            "small 3 large 3\nsmall 3 large 3\n" + rest);
  EXPECT_EQ(Run("real_cuda driver"), "small 3 large 2\nsmall 3 large 2\n" + rest);
}

TEST_F(RealCuda, EachRuntimeGetsTheLimitersFunctionsAndNoOthersChange) {
  const auto hooked = Words("/usr/bin/nm -D --defined-only " + directory_ + "/limiter.so", false);
  for (const std::string runtime :
       {"static", "libcudart.so.11.0", "libcudart.so.12", "libcudart.so.13"}) {
    std::set<std::string> expected = Words("real_cuda " + runtime, /*limited=*/false);
    EXPECT_THAT(expected, IsSupersetOf({"cuMemAlloc_v2", "cuMemAllocAsync_ptsz", "cuMemGetInfo_v2",
                                        "cuLaunchKernel"}))
        << runtime;
    std::erase_if(expected, [&](const std::string& word) { return hooked.contains(word); });
    EXPECT_FALSE(expected.contains("cuMemAlloc_v2"));
    EXPECT_TRUE(expected.contains("cuLaunchKernel"));
    EXPECT_THAT(Words("real_cuda " + runtime, /*limited=*/true), testing::ContainerEq(expected))
        << runtime;
  }
}

}  // namespace
}  // namespace accelslice
