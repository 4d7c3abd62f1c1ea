#include "hal/planner.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace accelslice {
namespace {

Device Card() { return {.memory = Mebibytes(65520), .nominal_gib = 64}; }

TEST(Planner, AQuarterOfTheNominalSizeIsAQuarterOfTheRealOne) {
  EXPECT_EQ(ScaledMemory({Mebibytes::FromGib(16)}, Card()).count(), 16380);
}

TEST(Planner, CoresFollowMemoryUnlessAskedFor) {
  EXPECT_EQ(CoreSteps({Mebibytes::FromGib(16)}, Card(), 104), 26);
  EXPECT_EQ(CoreSteps({Mebibytes::FromGib(16), 50}, Card(), 104), 52);
}

TEST(Planner, CoresRoundDownButNotToNothing) {
  EXPECT_EQ(CoreSteps({Mebibytes::FromGib(1), 25}, Card(), 38), 9);
  EXPECT_EQ(CoreSteps({Mebibytes::FromGib(1), 1}, Card(), 38), 1);
}

TEST(Planner, APartitionThatNoSliceNamesIsForeign) {
  const Device device = {.partitions = {{"ours", {}}, {"theirs", {}}}};
  const Slice slice = {.partition = "ours"};
  EXPECT_THAT((DeviceUsage{&device, {&slice}}).ForeignPartitions(), testing::ElementsAre("theirs"));
}

}  // namespace
}  // namespace accelslice
