#include <list>
#include <random>
#include <set>

#include "absl/strings/strip.h"
#include "backends/hip/core_steps.h"
#include "backends/hip/names.h"
#include "tests/unit/backends/hip/kfd_tree.h"
#include "tests/unit/status_matchers.h"

namespace accelslice::hip {
namespace {

const std::shared_ptr<const Planner> kPlanner = MakeBackend().planner;

// One device, as the driver describes it, and the slices granted on it.
struct Gpu {
  explicit Gpu(const Properties& properties, int64_t vram_mib = 65520,
               const Settings& settings = {}) {
    const KfdTree tree;
    tree.AddGpu(2, properties, vram_mib);
    device = MakeBackend().make_driver(tree.root(), settings)->Scan().value().devices.at(0);
  }

  DeviceUsage usage() const {
    DeviceUsage usage{&device};
    for (const Slice& slice : slices) usage.slices.push_back(&slice);
    return usage;
  }
  absl::StatusOr<Slice> Grant(int gib, std::optional<int> percent = std::nullopt) {
    auto slice = kPlanner->Plan({Mebibytes::FromGib(gib), percent}, usage(), {});
    if (slice.ok()) slices.push_back(*slice);
    return slice;
  }
  Capacity Remaining() const { return kPlanner->Remaining(usage(), {}); }
  std::string Mask(const Slice& slice) const {
    return kPlanner->SliceEdits(device, slice).value().env.at("HSA_CU_MASK");
  }

  Device device;
  std::list<Slice> slices;
};

struct Chip {
  const char* name;
  Properties properties;
  int64_t vram_mib;
  int cus_together;  // One CU on each XCC, or a WGP.
};

class HipChip : public ::testing::TestWithParam<Chip> {
 protected:
  Gpu gpu_{GetParam().properties, GetParam().vram_mib};
};

INSTANTIATE_TEST_SUITE_P(
    , HipChip,
    ::testing::Values(Chip{"Mi210", kMi210, 65520, 1}, Chip{"Mi300xSpx", kMi300x, 196592, 8},
                      Chip{"Mi300xCpx", kMi300xCpx, 24574, 1}, Chip{"Rdna", kRdna, 16368, 2},
                      Chip{"RdnaOnAnOldKernel",
                           With(kRdna, {{"gfx_target_version", 0}, {"wave_front_size", 32}}), 16368,
                           2}),
    [](const auto& chip) { return chip.param.name; });

TEST_P(HipChip, FourQuartersFillIt) {
  EXPECT_EQ(gpu_.Remaining(), (Capacity{gpu_.device.nominal_gib, 100}));
  for (int i = 0; i < 4; ++i) ASSERT_OK(gpu_.Grant(gpu_.device.nominal_gib / 4, 25));
  EXPECT_EQ(gpu_.Remaining(), Capacity());
}

TEST_P(HipChip, MasksStayDisjointAndValid) {
  std::mt19937 random(1);
  const auto below = [&](size_t limit) { return static_cast<int>(random() % limit); };
  const int together = GetParam().cus_together;
  for (int round = 0; round < 300; ++round) {
    const int gib = 1 + below(gpu_.device.nominal_gib / 4);
    const int percent = 1 + below(30);
    const Capacity before = gpu_.Remaining();
    if (!gpu_.Grant(gib, percent).ok()) {
      ASSERT_TRUE(gib > before.memory_gib || percent > before.core_percent);
      gpu_.slices.erase(std::next(gpu_.slices.begin(), below(gpu_.slices.size())));
    }

    std::set<int> taken;
    Mebibytes memory;
    for (const Slice& slice : gpu_.slices) {
      const std::string mask = gpu_.Mask(slice);
      const auto cus = ParseRanges(absl::StripPrefix(mask, "0:"), gpu_.device.cores);
      ASSERT_OK(cus);
      std::map<int, int> groups;
      for (const int cu : *cus) {
        ASSERT_TRUE(taken.insert(cu).second) << "CU " << cu << " is granted twice";
        ++groups[cu / together];
      }
      for (const auto& [group, size] : groups) ASSERT_EQ(size, together) << mask;
      memory += slice.memory;
    }
    ASSERT_LE(memory, gpu_.device.memory);
  }
}

TEST(HipPlanner, GrantsTheNearestShareAndSaysWhatHoldsIt) {
  Gpu gpu(kMi300x, 196592);
  const Slice slice = gpu.Grant(48).value();
  EXPECT_EQ(gpu.Mask(slice), "0:0-71");
  EXPECT_EQ(slice.memory, Mebibytes(49148));
  EXPECT_EQ(slice.core_percent, 24);
  EXPECT_EQ(slice.core_enforcement, Enforcement::kRuntime);
  EXPECT_EQ(slice.memory_enforcement, Enforcement::kNone);
}

TEST(HipPlanner, JoinsHolesAndSaysWhatIsFree) {
  Gpu gpu(kMi210);
  ASSERT_OK(gpu.Grant(16));
  ASSERT_OK(gpu.Grant(16));
  gpu.slices.pop_front();
  EXPECT_THAT(gpu.Grant(49, 1), FailsWith("48 GiB and 75%"));
  EXPECT_THAT(gpu.Grant(1, 80), FailsWith("48 GiB and 75%"));
  EXPECT_EQ(gpu.Mask(gpu.Grant(1, 75).value()), "0:0-25,52-103");
  EXPECT_EQ(gpu.Remaining(), Capacity());
}

TEST(HipPlanner, SmallSlicesThatRoundTheirCoresUpLeaveAllTheRestOnOffer) {
  Gpu apu(With(kRdna, {{"simd_count", 80}}), 96 << 10);
  for (int i = 0; i < 4; ++i) ASSERT_OK(apu.Grant(2));
  EXPECT_EQ(apu.Remaining().memory_gib, 88);
  EXPECT_EQ(apu.Mask(apu.Grant(88).value()), "0:8-39");
}

TEST(HipPlanner, AnImpliedShareLeavesCoresForTheMemoryThatRemains) {
  Gpu gpu(kMi210);
  ASSERT_OK(gpu.Grant(16, 50));
  EXPECT_EQ(gpu.Mask(gpu.Grant(16).value()), "0:52-77");
  EXPECT_EQ(gpu.Mask(gpu.Grant(16).value()), "0:78-90");
  EXPECT_EQ(gpu.Mask(gpu.Grant(16).value()), "0:91-103");
}

constexpr char kScratchLimit[] = "HSA_SCRATCH_SINGLE_LIMIT_ASYNC";

TEST(HipPlanner, AQueueKeepsScratchInProportionToItsSlice) {
  Gpu gpu(kMi300x, 288 << 10);
  for (const auto& [gib, mib] : {std::pair{1, 140}, {48, 6 << 10}, {200, 24 << 10}}) {
    EXPECT_EQ(kPlanner->SliceEdits(gpu.device, gpu.Grant(gib).value())->env.at(kScratchLimit),
              absl::StrCat(Mebibytes(mib).bytes()));
  }
  Gpu older(kMi210);
  EXPECT_FALSE(
      kPlanner->SliceEdits(older.device, older.Grant(1).value())->env.contains(kScratchLimit));
}

TEST(HipPlanner, SettingsLeaveScratchAndTheCountOfCusToRocm) {
  const auto variables = [](const Settings& settings) {
    Gpu gpu(kMi300x, 196592, settings);
    return kPlanner->SliceEdits(gpu.device, gpu.Grant(48).value()).value().env;
  };
  EXPECT_THAT(variables({{"scratchLimit", "none"}}),
              ::testing::ElementsAre(::testing::Key("HSA_CU_MASK")));
  EXPECT_THAT(variables({{"cuCount", "device"}}),
              ::testing::ElementsAre(::testing::Pair("ACCELSLICE_CU_COUNT", "device"),
                                     ::testing::Key("HSA_CU_MASK"), ::testing::Key(kScratchLimit)));
  EXPECT_EQ(variables({{"cuCount", "slice"}, {"scratchLimit", "slice"}}), variables({}));
}

TEST(HipPlanner, AProcessCountsAllCusOnlyIfEveryMaskedSliceAsksForThat) {
  Gpu gpu(kMi300x, 196592, {{"cuCount", "device"}});
  const Slice first = gpu.Grant(48).value();
  const auto count_beside = [&](const Slice& second) {
    const std::vector<DeviceShare> shares = {{&gpu.device, &first}, {&gpu.device, &second}};
    return kPlanner->CombinedEdits(shares).value().env.at("ACCELSLICE_CU_COUNT");
  };
  EXPECT_EQ(count_beside(gpu.Grant(48).value()), "device");
  Gpu plain(kMi300x, 196592, {});
  plain.slices = {first};
  EXPECT_EQ(count_beside(plain.Grant(48).value()), "slice");
}

TEST(HipPlanner, ASliceFromAnEarlierReleaseKeepsItsVariables) {
  const Gpu gpu(kMi300x, 196592, {{"sliceReserveMib", "256"}});
  Slice slice{.device = gpu.device.id, .memory = Mebibytes(49148)};
  slice.attributes.Set(kCus, "0-71");
  EXPECT_THAT(kPlanner->SliceEdits(gpu.device, slice)->env,
              ::testing::ElementsAre(::testing::Key("HSA_CU_MASK")));
}

TEST(HipPlanner, AReserveLowersNewCapsAndIsNeverGrantedAgain) {
  Gpu gpu(kMi210);
  EXPECT_EQ(gpu.Grant(16).value().memory, Mebibytes(16380));
  gpu.device = Gpu(kMi210, 65520, {{"sliceReserveMib", "1024"}}).device;
  for (int i = 0; i < 2; ++i) EXPECT_EQ(gpu.Grant(16).value().memory, Mebibytes(15356));
  EXPECT_EQ(gpu.Remaining(), (Capacity{16, 25}));

  gpu.device = Gpu(kMi210).device;
  EXPECT_THAT(gpu.Grant(17), FailsWith("only 16 GiB"));
  EXPECT_OK(gpu.Grant(16));
  EXPECT_EQ(gpu.Remaining(), Capacity());
}

TEST(HipPlanner, AReserveTakesHalfOfASliceAtMost) {
  Gpu gpu(kMi210, 65520, {{"sliceReserveMib", "4096"}});
  EXPECT_EQ(gpu.Grant(1).value().memory, Mebibytes(512));
  EXPECT_EQ(gpu.Remaining().memory_gib, 63);
}

Gpu SharedMi210() { return Gpu(kMi210, 65520, {{"cores", "shared"}}); }

TEST(HipPlanner, WithSharedCoresOnlyAStatedShareHasAMask) {
  Gpu gpu = SharedMi210();
  const Slice slice = gpu.Grant(1).value();
  EXPECT_FALSE(kPlanner->SliceEdits(gpu.device, slice).value().env.contains("HSA_CU_MASK"));
  EXPECT_EQ(slice.core_percent, 0);
  EXPECT_EQ(slice.core_enforcement, Enforcement::kNone);
  EXPECT_EQ(gpu.Remaining(), (Capacity{63, 100}));

  EXPECT_EQ(gpu.Mask(gpu.Grant(1, 50).value()), "0:0-51");
  EXPECT_EQ(gpu.Mask(gpu.Grant(1, 50).value()), "0:52-103");
  EXPECT_EQ(gpu.Remaining(), (Capacity{61, 0}));
  EXPECT_THAT(gpu.Grant(1, 1), FailsWith("0% of the cores"));
  EXPECT_THAT(gpu.Grant(62), FailsWith("only 61 GiB"));
  EXPECT_EQ(gpu.Grant(61).value().core_percent, 0);
}

TEST(HipPlanner, AnExclusiveSliceKeepsItsCoresAfterAChangeToShared) {
  Gpu gpu(kMi210);
  ASSERT_OK(gpu.Grant(16));
  gpu.device = SharedMi210().device;
  EXPECT_EQ(gpu.Mask(gpu.Grant(16).value()), "0:26-51");
  gpu.slices.clear();
  EXPECT_EQ(gpu.Grant(16).value().core_percent, 0);
}

TEST(HipPlanner, AfterAChangeToExclusiveNoSliceJoinsOneWithoutAMask) {
  Gpu gpu = SharedMi210();
  ASSERT_OK(gpu.Grant(1));
  ASSERT_OK(gpu.Grant(1, 25));
  gpu.device = Gpu(kMi210).device;
  EXPECT_OK(kPlanner->SliceEdits(gpu.device, gpu.slices.front()));
  EXPECT_EQ(gpu.Remaining(), Capacity());
  EXPECT_THAT(gpu.Grant(1), FailsWith("still runs on all its CUs"));
  gpu.slices.pop_front();
  EXPECT_EQ(gpu.Mask(gpu.Grant(16).value()), "0:26-51");
}

TEST(HipPlanner, OnlyMaxSlicesLimitsTheNumberOfSlices) {
  Gpu limited(kMi210, 65520, {{"maxSlices", "13"}});
  for (int i = 0; i < 13; ++i) ASSERT_OK(limited.Grant(1));
  EXPECT_EQ(limited.Remaining(), Capacity());
  EXPECT_THAT(limited.Grant(1), FailsWith("maxSlices of 13"));
  limited.device = Gpu(kMi210).device;
  for (int i = 13; i < 64; ++i) ASSERT_OK(limited.Grant(1));
}

TEST(HipPlanner, AStoredMaskThatDoesNotFitIsNeverUsedOrOverlapped) {
  Gpu gpu(kMi300x, 196592);
  ASSERT_OK(gpu.Grant(1));
  for (const char* cus : {"", "x", "7-0", "0-3", "4-11", "0-6,8", "0-7,0-7", "304-311", "-8"}) {
    gpu.slices.front().attributes.Set(kCus, cus);
    EXPECT_THAT(kPlanner->SliceEdits(gpu.device, gpu.slices.front()), FailsWith(cus));
    EXPECT_THAT(gpu.Grant(1), FailsWith("do not fit"));
    EXPECT_EQ(gpu.Remaining(), Capacity());
  }
}

TEST(HipPlanner, LinkCostRisesWithXgmiHopsThenPcieThenSockets) {
  const KfdTree tree;
  for (int node = 2; node <= 6; ++node) {
    tree.AddGpu(node, With(kMi210, {{"hive_id", node <= 4 ? 7 : 0}}));
    tree.AddLink(node, node == 6 ? 1 : 0, 2, 20);
  }
  for (const auto& [peer, weight] : {std::pair{3, 15}, {4, 45}}) {
    tree.AddLink(2, peer, 11, weight);
    tree.AddLink(peer, 2, 11, weight);
  }
  const std::vector<Device> gpus = tree.Scan().devices;
  ASSERT_EQ(gpus.size(), 5U);
  for (size_t i = 1; i < gpus.size(); ++i) {
    EXPECT_LT(kPlanner->LinkCost(gpus[0], gpus[i - 1]), kPlanner->LinkCost(gpus[0], gpus[i]));
    EXPECT_EQ(kPlanner->LinkCost(gpus[0], gpus[i]), kPlanner->LinkCost(gpus[i], gpus[0]));
  }
}

}  // namespace
}  // namespace accelslice::hip
