#include "backends/ascend/planner.h"

#include <deque>

#include "backends/ascend/models.h"
#include "backends/ascend/names.h"
#include "tests/unit/status_matchers.h"

namespace accelslice::ascend {
namespace {

using ::testing::ElementsAre;

// One chip, and the slices granted on it. None of them is partitioned.
class Bench {
 public:
  explicit Bench(absl::string_view variant_name) {
    device_.attributes.Set(kVariant, variant_name);
    device_.nominal_gib = VariantOf(device_)->nominal_gib;
    device_.memory = Mebibytes::FromGib(device_.nominal_gib);
  }

  // The template that the request gets.
  absl::StatusOr<std::string> Grant(int gib, std::optional<int> percent = {}) {
    const auto slice = AscendPlanner().Plan({Mebibytes::FromGib(gib), percent}, usage_, {});
    if (!slice.ok()) return slice.status();
    usage_.slices.push_back(&slices_.emplace_back(*slice));
    return slice->attributes.Text(kTemplate);
  }

  Attributes& AddForeign(int place, const std::string& name, int vgroup = 0) {
    return device_.partitions[PartitionName(place, name)]
        .Set(kTemplate, name)
        .Set(kPlace, place)
        .Set(kVgroup, vgroup);
  }

  Capacity Remaining() const { return AscendPlanner().Remaining(usage_, {}); }
  const Slice& last() const { return slices_.back(); }

 private:
  Device device_;
  std::deque<Slice> slices_;
  DeviceUsage usage_{&device_};
};

TEST(AscendPlanner, FourQuartersFillEveryChipWhoseCoresDivideByFour) {
  for (const Variant& variant : Variants()) {
    SCOPED_TRACE(variant.name);
    EXPECT_EQ(Bench(variant.name).Remaining(), (Capacity{variant.nominal_gib, 100}));
    if (variant.ai_cores % 4 != 0 || variant.vnpu_gib != variant.nominal_gib) continue;
    for (const std::optional<int> percent : {std::optional<int>(), std::optional(25)}) {
      Bench bench(variant.name);
      for (int left = 3; left >= 0; --left) {
        ASSERT_OK(bench.Grant(variant.nominal_gib / 4, percent));
        EXPECT_EQ(bench.Remaining(), (Capacity{variant.nominal_gib / 4 * left, 25 * left}));
      }
      EXPECT_THAT(bench.Grant(1), FailsWith("does not fit the 0 AI cores"));
    }
  }
}

TEST(AscendPlanner, TheLastQuarterOfA310PMakesDoWithOneAiCpu) {
  Bench bench("310P-24g");
  const std::vector granted = {*bench.Grant(6), *bench.Grant(6), *bench.Grant(6), *bench.Grant(6)};
  EXPECT_THAT(granted, ElementsAre("vir02", "vir02", "vir02", "vir02_1c"));
}

TEST(AscendPlanner, TwoHalvesFillA310P) {
  Bench bench("310P-24g");
  EXPECT_EQ(bench.Grant(12).value(), "vir04");
  EXPECT_EQ(bench.Grant(12).value(), "vir04_3c");
}

TEST(AscendPlanner, ACoreWithoutAnAiCpuIsNotCountedAsFree) {
  Bench bench("310P-24g");
  for (int i = 0; i < 7; ++i) ASSERT_OK(bench.Grant(3));
  EXPECT_EQ(bench.Remaining(), Capacity());
  EXPECT_THAT(bench.Grant(3), FailsWith("1 AI cores and 0 AI CPUs"));
}

TEST(AscendPlanner, TheSmallestTemplateCoversBothMemoryAndCores) {
  EXPECT_EQ(Bench("910B3").Grant(1).value(), "vir05_1c_16g");
  EXPECT_EQ(Bench("910B3").Grant(16, 29).value(), "vir05_1c_16g");
  EXPECT_EQ(Bench("910B3").Grant(16, 30).value(), "vir10_3c_32g");
  EXPECT_EQ(Bench("910B3").Grant(17, 1).value(), "vir10_3c_32g");
  EXPECT_EQ(Bench("310P-48g").Grant(6).value(), "vir01");
}

TEST(AscendPlanner, ARequestAboveEveryTemplateTakesTheWholeChip) {
  Bench bench("910B3");
  ASSERT_OK(bench.Grant(33));
  EXPECT_EQ(bench.last().partition, "");
  EXPECT_EQ(bench.last().core_percent, 100);
  EXPECT_EQ(bench.Remaining(), Capacity());
  EXPECT_FALSE(bench.Grant(1).ok());

  Bench used("910B3");
  used.AddForeign(0, "vir05_1c_16g");
  EXPECT_THAT(used.Grant(33), FailsWith("the whole chip is not free"));
}

TEST(AscendPlanner, TwoHalvesDoNotFitA30Core910A) {
  Bench bench("910A-30c-32g");
  EXPECT_EQ(bench.Grant(16).value(), "vir16");
  EXPECT_FALSE(bench.Grant(16).ok());
  EXPECT_EQ(bench.Remaining(), (Capacity{14, 46}));
}

TEST(AscendPlanner, IdsComeFromTheTopAndSkipThoseInUse) {
  Bench bench("910B3");
  bench.AddForeign(6, "vir05_1c_16g");
  ASSERT_OK(bench.Grant(16));
  EXPECT_EQ(bench.last().partition, "vnpu7-vir05_1c_16g");
  ASSERT_OK(bench.Grant(16));
  EXPECT_EQ(bench.last().partition, "vnpu5-vir05_1c_16g");
}

TEST(AscendPlanner, ScatteredSmallVnpusBlockTheirVgroups) {
  Bench bench("310P-24g");
  for (int vgroup = 0; vgroup < 3; ++vgroup) bench.AddForeign(vgroup, "vir01", vgroup);
  EXPECT_THAT(bench.Grant(12), FailsWith("vGroups"));
  EXPECT_OK(bench.Grant(6));
  EXPECT_THAT(bench.Grant(6), FailsWith("vGroups"));
  EXPECT_OK(bench.Grant(3));
}

TEST(AscendPlanner, OnlyATemplateWithoutMediaFitsBesideOneThatHasThemAll) {
  Bench bench("310P-24g");
  bench.AddForeign(0, "vir04_4c_dvpp");
  EXPECT_EQ(bench.Remaining(), (Capacity{12, 50}));
  EXPECT_EQ(bench.Grant(6).value(), "vir04_3c_ndvpp");
  EXPECT_EQ(bench.last().memory, Mebibytes::FromGib(12));
  EXPECT_THAT(bench.Grant(6), FailsWith("media units"));
}

TEST(AscendPlanner, AnUnknownTemplateCountsAsWhatTheDriverSays) {
  Bench bench("910B2");
  bench.AddForeign(0, "vir03_1c_8g").Set(kAiCores, 3).Set(kAiCpus, 1);
  EXPECT_EQ(bench.Remaining(), (Capacity{48, 75}));
}

TEST(AscendModels, NamesAndBoardsTellTheFamilies) {
  EXPECT_EQ(FindFamily("910B", 0), Family::k910A);
  EXPECT_EQ(FindFamily("910B4-1", 0), Family::k910B);
  EXPECT_EQ(FindFamily("Ascend910", 0xb1), Family::k910C);
  EXPECT_EQ(FindFamily("310B1", 0), std::nullopt);
  EXPECT_EQ(FindVariant(Family::k310P, 0, 8, Mebibytes(44280))->nominal_gib, 48);
}

TEST(AscendModels, A910BGoesByItsBoardOrElseByItsSize) {
  EXPECT_EQ(FindVariant(Family::k910B, 0x28, 20, Mebibytes(32768))->name, "910B4");
  EXPECT_EQ(FindVariant(Family::k910B, 0x29, 20, Mebibytes(65536))->name, "910B4-64g");
  EXPECT_EQ(FindVariant(Family::k910B, 0x30, 20, Mebibytes(65536)), nullptr);
  EXPECT_EQ(FindVariant(Family::k910B, 0x7f, 20, Mebibytes(65536))->name, "910B3");
}

}  // namespace
}  // namespace accelslice::ascend
