#include "tests/unit/backends/limiter/limiter_test.h"

#include <csignal>
#include <filesystem>
#include <random>

#include "backends/limiter/allocation_table.h"

namespace accelslice {
namespace {

TEST_F(Limiter, EveryFamilyStopsAtTheCapByEveryRoute) {
  const std::vector<std::pair<std::string, std::string>> families = {
      {"hipMalloc", "hipFree"},
      {"hipMallocManaged", "hipFree"},
      {"hipExtMallocWithFlags", "hipFree"},
      {"hipMallocAsync", "hipFreeAsync"},
      {"hipMallocFromPoolAsync", "hipFreeAsync"},
      {"hipMemCreate", "hipMemRelease"},
      {"hipMallocPitch", "hipFree"},
      {"hipMemAllocPitch", "hipFree"},
      {"hipMalloc3D", "hipDeviceReset"},
      {"hipMallocArray", "hipFreeArray"},
      {"hipMalloc3DArray", "hipFreeArray"},
      {"hipMallocMipmappedArray", "hipFreeMipmappedArray"},
      {"hipArrayCreate", "hipArrayDestroy"},
      {"hipArray3DCreate", "hipArrayDestroy"},
      {"hipMipmappedArrayCreate", "hipMipmappedArrayDestroy"},
      {"hsa_memory_allocate", "hsa_memory_free"},
      {"hsa_amd_memory_pool_allocate", "hsa_amd_memory_pool_free"},
      {"hsa_amd_vmem_handle_create", "hsa_amd_vmem_handle_release"}};
  for (const auto& [allocate, free] : families) {
    ExpectStopAtTheCap(allocate, free, allocate.starts_with("hip") ? "0x2" : "0x1008");
  }
}

TEST_F(Limiter, EveryQueryReportsTheSliceByEveryRoute) {
  for (const std::string query :
       {"hip-free", "hip-total", "hip-device", "hip-properties", "hip-properties-5",
        "hip-properties-6", "hip-properties-by-version", "hsa-free", "hsa-total"}) {
    ExpectReportOfTheSlice(query);
  }
}

TEST_F(Limiter, AGraphsMemoryCountsFromItsLaunch) {
  EXPECT_EQ(Run("workload_linked linked fill:graph"), "8 0x2\n");
  EXPECT_EQ(Run("workload_linked linked fill:graph", /*limited=*/false), "2048 0x0\n");
}

TEST_F(Limiter, HostMemoryAndFailedCallsDoNotCount) {
  EXPECT_EQ(Run("workload_linked linked fill:host fill:invalid ask:hip-free"),
            "2048 0x0\n0 0x1\n8\n");
  EXPECT_EQ(Run("workload_linked linked fill:hip-host ask:hip-free"), "2048 0x0\n8\n");
}

TEST_F(Limiter, ProcessesShareTheCapAndAKilledOnesShareComesBack) {
  const auto workload = Hold("workload_linked linked fill:hipMalloc");
  EXPECT_EQ(Run("workload_linked linked fill:hsa_memory_allocate"), "0 0x1008\n");
  EXPECT_EQ(ReadLimiterUse(directory_, kCap)->used, kCap);

  ASSERT_OK(workload->Stop(SIGKILL));
  const LimiterUse use = ReadLimiterUse(directory_, kCap).value();
  EXPECT_EQ(use.used, Mebibytes());
  EXPECT_EQ(use.peak, kCap);
  EXPECT_EQ(use.refused, 2);
  EXPECT_EQ(Run("workload_linked linked fill:hipMalloc"), "8 0x2\n");
}

TEST_F(Limiter, AKilledProcessesShareComesBackToOneThatIsAlreadyRunning) {
  const auto workload = Hold("workload_linked linked fill:hipMalloc");
  const auto other = Start("workload_linked linked fill:hipMalloc wait fill:hipMalloc");
  ASSERT_OK(sim::Await("a refusal", [&] { return other->Output() == "0 0x2\n"; }));
  ASSERT_OK(workload->Stop(SIGKILL));
  ASSERT_OK(other->Stop(SIGUSR1));
  EXPECT_EQ(other->Output(), "0 0x2\n8 0x2\n");
}

TEST_F(Limiter, AForkedChildNeitherGetsASecondCapNorFreesItsParentsShare) {
  EXPECT_EQ(Run("workload_linked linked fill:hipMalloc fork drain:hipFree fill:hipMalloc"),
            "8 0x2\n0 0x2\n");
  EXPECT_EQ(Run("workload_linked linked fill:hipMalloc drain:hipFree fork fill:hipMalloc"),
            "8 0x2\n8 0x2\n");
}

TEST_F(Limiter, ClosingDescriptorsNeitherLiftsTheCapNorRefusesAll) {
  EXPECT_EQ(Run("workload_linked linked fill:hipMalloc close fork fill:hipMalloc"),
            "8 0x2\n0 0x2\n");
  EXPECT_EQ(Run("workload_linked linked ask:hip-free fork close fill:hipMalloc"), "8\n8 0x2\n");
}

TEST_F(Limiter, FilesThatAPowerCutLeftEmptyAreMadeAgain) {
  tree_.Write("/container/limit", "");
  tree_.Write("/container/counters", "");
  ASSERT_OK(copies_.Provide(directory_, kOneSlice));
  EXPECT_EQ(Run("workload_linked linked fill:hipMalloc"), "8 0x2\n");
}

TEST_F(Limiter, AMissingLibraryIsMadeAgainOrTheSliceIsRefused) {
  tree_.Remove("/container/limiter.so");
  tree_.Remove("/copies");
  tree_.Write("/copies", "in the way");
  EXPECT_THAT(copies_.Provide(directory_, kOneSlice), FailsWith(tree_.Path("/copies")));

  tree_.Remove("/copies");
  ASSERT_OK(copies_.Provide(directory_, kOneSlice));
  EXPECT_EQ(Run("workload_linked linked fill:hipMalloc"), "8 0x2\n");
}

TEST_F(Limiter, RacingThreadsAndProcessesGetExactlyTheCap) {
  tree_.Write("/container/limit", absl::StrCat(Mebibytes(5000).bytes()));
  std::vector<std::unique_ptr<sim::Process>> racers(4);
  for (auto& racer : racers) racer = Start("workload_linked linked race:hipMalloc wait");
  int sum = 0;
  for (const auto& racer : racers) {
    ASSERT_OK(sim::Await("a count", [&] { return racer->Output().ends_with('\n'); }));
    sum += std::stoi(racer->Output());
  }
  EXPECT_EQ(sum, 5000);
}

TEST_F(Limiter, AProcessWithoutARuntimeIsLeftAloneAndNothingIsReported) {
  EXPECT_THAT(Run("/bin/ls -l /proc/self/fd/"), testing::Not(testing::HasSubstr("counters")));
  EXPECT_FALSE(ReadLimiterUse(directory_, kCap).has_value());
}

TEST_F(Limiter, WithoutItsCountersItCapsEachProcessAndSaysSo) {
  tree_.Write("/container/counters", "");
  const auto process = Start("workload_linked linked fill:hipMalloc fork fill:hipMalloc");
  ASSERT_OK(process->Wait());
  EXPECT_EQ(process->Output(), "8 0x2\n8 0x2\n");
  EXPECT_THAT(process->Log(), testing::ContainsRegex("counters.*not for its container"));
  EXPECT_FALSE(ReadLimiterUse(directory_, kCap).has_value());
}

TEST_F(Limiter, OneProcessThatCannotReadTheCapSaysSoAndNoCapIsReported) {
  const auto capped = Hold("workload_linked linked fill:hipMalloc");
  tree_.Write("/container/limit", "");
  const auto uncapped = Hold("workload_linked linked fill:hipMalloc");
  EXPECT_EQ(uncapped->Output(), "2048 0x0\n");
  EXPECT_THAT(uncapped->Log(), testing::ContainsRegex("limit.*not capped"));
  EXPECT_FALSE(ReadLimiterUse(directory_, kCap).has_value());
}

TEST_F(Limiter, AProcessThatLosesSightOfTheCountersKeepsItsCapAndNoCapIsReported) {
  const auto process = Start("workload_linked linked ask:hip-total wait fill:hipMalloc");
  ASSERT_OK(sim::Await("the total", [&] { return process->Output() == "8\n"; }));
  std::filesystem::rename(directory_, tree_.Path("/moved"));
  ASSERT_OK(process->Stop(SIGUSR1));
  EXPECT_EQ(process->Output(), "8\n8 0x2\n");
  EXPECT_FALSE(ReadLimiterUse(tree_.Path("/moved"), kCap).has_value());
}

TEST_F(Limiter, ItsPreloadsCoverAPodsOwnMountAndDoNotTakeItsPath) {
  const Mount preloads = copies_.Provide(directory_, kOneSlice).value().mounts.back();
  EXPECT_EQ(preloads.container_path, "/.accelslice/etc/ld.so.preload");
  EXPECT_EQ(std::filesystem::read_symlink(directory_ + "/etc"), "../etc");
}

TEST_F(Limiter, DebiansRealHipRuntimeBehavesTheSame) {
  const std::string plain = Run("real_hip", /*limited=*/false);
  EXPECT_THAT(plain, testing::HasSubstr("has hipGetProcAddress 0"));
  EXPECT_EQ(Run("real_hip"), plain);
  EXPECT_TRUE(ReadLimiterUse(directory_, kCap).has_value()) << "the limiter saw none of the calls";
}

TEST_F(Limiter, NeedsNothingButGlibc217) {
  const std::string library =
      Run("/usr/bin/readelf -W --dynamic --version-info " + directory_ + "/limiter.so");
  // An old loader insists on the file that a symbol's version names.
  EXPECT_THAT(library, testing::HasSubstr("File: libdl.so.2"));
  EXPECT_THAT(library, testing::Not(testing::ContainsRegex("RPATH|RUNPATH")));
  EXPECT_THAT(library, testing::Not(testing::ContainsRegex(
                           "GLIBC_2\\.(1[89]|[2-9][0-9])|GLIBC_ABI|libstdc|libgcc|libm\\.")));
}

TEST_F(Limiter, WhateverAContainerWritesStaysWithinItsCap) {
  tree_.Write("/container/counters", std::string(3 * sizeof(limiter::Counters), '\xff'));
  const LimiterUse use = ReadLimiterUse(directory_, kCap).value();
  EXPECT_EQ(use.used, Mebibytes());
  EXPECT_EQ(use.peak, kCap);
}

TEST_F(Limiter, ACopyStaysUntilItsLastUserHasGone) {
  const std::string copies = tree_.Path("/copies");
  tree_.Write("/copies/0-limiter.so", "an earlier release's");
  tree_.Write("/old/limit", "1");
  std::filesystem::create_hard_link(copies + "/0-limiter.so", tree_.Path("/old/limiter.so"));
  ASSERT_OK(copies_.Provide(tree_.Path("/old"), kOneSlice));
  ASSERT_OK(copies_.RemoveUnused());
  EXPECT_EQ(*tree_.root().Read("/old/limiter.so"), "an earlier release's");
  EXPECT_EQ(ListDirectory(copies)->size(), 3);

  tree_.Remove("/old");
  ASSERT_OK(copies_.RemoveUnused());
  EXPECT_EQ(ListDirectory(copies)->size(), 2);
  tree_.Remove("/container");
  ASSERT_OK(copies_.RemoveUnused());
  EXPECT_EQ(ListDirectory(copies)->size(), 0);
}

TEST(AllocationTable, AgreesWithAMapOverRandomUse) {
  std::mt19937 random(1);
  limiter::AllocationTable table;
  std::map<uintptr_t, uint64_t> expected;
  for (uint64_t step = 1; step < 200000; ++step) {
    const uintptr_t key = (1 + random() % 5000) << 21;
    const auto held = expected.extract(key);
    ASSERT_EQ(table.Take(key).bytes, held ? held.mapped() : 0) << step;
    if (random() % 3 == 0) continue;
    ASSERT_TRUE(table.Put(key, {step, step % 7})) << step;
    expected[key] = step;
    if (step % 1000 != 0) continue;
    uint64_t owned = 0;
    std::erase_if(expected, [&](const auto& entry) {
      return entry.second % 7 == 3 && (owned += entry.second) != 0;
    });
    table.TakeAll([](const auto& allocation) { return allocation.owner == 3; },
                  [&](const auto& allocation) { owned -= allocation.bytes; });
    ASSERT_EQ(owned, 0) << step;
  }
  table.Clear();
}

}  // namespace
}  // namespace accelslice
