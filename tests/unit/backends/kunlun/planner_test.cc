#include "backends/kunlun/planner.h"

#include <deque>

#include "backends/kunlun/names.h"
#include "tests/unit/status_matchers.h"

namespace accelslice::kunlun {
namespace {

class KunlunPlanning : public ::testing::Test {
 protected:
  KunlunPlanning() { Install("KL3", 96, 12); }

  void Install(const char* chip, int gib, int clusters) {
    Device card{.memory = Mebibytes::FromGib(gib), .nominal_gib = gib, .cores = clusters};
    card.attributes.Set(kChip, chip);
    cards_.assign(8, card);
    host_.clear();
    for (const Device& device : cards_) host_.push_back({&device});
  }

  absl::StatusOr<Slice> Take(int card, int gib, std::optional<int> percent = {}) {
    absl::StatusOr<Slice> slice =
        planner_.Plan({Mebibytes::FromGib(gib), percent}, host_[card], host_);
    if (slice.ok()) host_[card].slices.push_back(&slices_.emplace_back(*slice));
    return slice;
  }

  Capacity Left(int card) const { return planner_.Remaining(host_[card], host_); }

  KunlunPlanner planner_;
  std::vector<Device> cards_;
  std::vector<DeviceUsage> host_;
  std::deque<Slice> slices_;
};

TEST_F(KunlunPlanning, FourQuartersFillACard) {
  for (int taken = 0; taken < 4; ++taken) {
    EXPECT_EQ(Left(0), (Capacity{96 - 24 * taken, 100 - 25 * taken}));
    const Slice slice = Take(0, 24, 25).value();
    EXPECT_EQ(slice.memory, Mebibytes(24576));
    EXPECT_EQ(slice.attributes.Number(kFunction), taken);
  }
  EXPECT_EQ(Left(0), Capacity());
  EXPECT_THAT(Take(0, 1), FailsWith("split into 4 with 4 in use"));
}

TEST_F(KunlunPlanning, TheSmallestShapeCoversMemoryAndCores) {
  EXPECT_EQ(Take(0, 1, 33).value().partition, "sriov-4");
  EXPECT_EQ(Take(1, 1, 34).value().partition, "sriov-2");
  EXPECT_EQ(Take(2, 25).value().partition, "sriov-2");
  EXPECT_EQ(Take(3, 1, 75).value().partition, "");
}

TEST_F(KunlunPlanning, MoreThanHalfTakesTheWholeCardUnsplit) {
  const Slice slice = Take(0, 49).value();
  EXPECT_EQ(slice.partition, "");
  EXPECT_EQ(slice.memory, Mebibytes::FromGib(96));
  EXPECT_EQ(Left(0), Capacity());
  EXPECT_THAT(Take(0, 1), FailsWith("one slice has all of it"));
  cards_[0].partitions["sriov-2"];
  EXPECT_THAT(planner_.SliceEdits(cards_[0], slice), FailsWith("has since been split"));
}

TEST_F(KunlunPlanning, ACardInUseIsNeverResplit) {
  ASSERT_OK(Take(0, 48));
  EXPECT_THAT(Take(0, 96), FailsWith("needs the whole card"));
  EXPECT_EQ(Take(0, 24).value().partition, "sriov-2");
  ASSERT_OK(Take(1, 24));
  EXPECT_THAT(Take(1, 48), FailsWith("needs 1/2 of a card, and it is split into 4"));
}

TEST_F(KunlunPlanning, ACardIsHalvedWhenTheHandlesForQuartersAreLacking) {
  for (int card = 0; card < 5; ++card) ASSERT_OK(Take(card, 24));
  ASSERT_OK(Take(5, 48));
  EXPECT_EQ(Left(6), (Capacity{96, 100}));
  EXPECT_EQ(Take(6, 1).value().partition, "sriov-2");
}

TEST_F(KunlunPlanning, AFreedFunctionIsUsedAgain) {
  for (int i = 0; i < 3; ++i) ASSERT_OK(Take(0, 24));
  host_[0].slices.erase(host_[0].slices.begin() + 1);
  EXPECT_EQ(Take(0, 24).value().attributes.Number(kFunction), 1);
}

TEST_F(KunlunPlanning, AnAdministratorsSplitIsUsedAndCountsAgainstTheHostsLimit) {
  cards_[0].partitions["sriov-4"].Set(kFunctions, 4);
  EXPECT_THAT(Take(0, 24), FailsWith("administrator"));
  EXPECT_EQ(Left(0), Capacity());
  for (int card = 1; card < 6; ++card) ASSERT_OK(Take(card, 24));
  EXPECT_THAT(Take(6, 24), FailsWith("32 device handles, and 0 are free"));
  EXPECT_EQ(Left(6), Capacity());
  EXPECT_OK(Take(5, 24));
  EXPECT_OK(Take(6, 96));
}

TEST_F(KunlunPlanning, EveryCardCanBeHalved) {
  for (int card = 0; card < 8; ++card) EXPECT_OK(Take(card, 48));
}

TEST_F(KunlunPlanning, AnR300SplitsIntoThirdsOrHalves) {
  Install("KL2", 32, 8);
  EXPECT_EQ(Take(0, 8, 25).value().memory, Mebibytes(10920));
  EXPECT_EQ(Left(0), (Capacity{20, 50}));
  EXPECT_EQ(Take(1, 16).value().core_percent, 37);
  EXPECT_EQ(Take(2, 16, 50).value().partition, "");
}

}  // namespace
}  // namespace accelslice::kunlun
