#include "backends/nvidia/planner.h"

#include <deque>

#include "backends/nvidia/driver.h"
#include "backends/nvidia/names.h"
#include "tests/sim/hardware/simulator.h"
#include "tests/unit/file_tree.h"
#include "tests/unit/status_matchers.h"

namespace accelslice::nvidia {
namespace {

using ::testing::ElementsAre;

// A simulated card, and the slices that have been planned on it.
class OneCard {
 public:
  explicit OneCard(const std::string& profile) {
    const FileTree host;
    EXPECT_OK(sim::Create(profile, host.Path()));
    device = NvidiaDriver(host.root()).Scan().value().devices.at(0);
  }

  absl::StatusOr<Slice> Plan(int gib, std::optional<int> percent = std::nullopt) const {
    return planner_.Plan({Mebibytes::FromGib(gib), percent}, usage_, {});
  }
  Slice Take(int gib, std::optional<int> percent = std::nullopt) {
    usage_.slices.push_back(&slices_.emplace_back(Plan(gib, percent).value()));
    return slices_.back();
  }
  Capacity Remaining() const { return planner_.Remaining(usage_, {}); }

  Device device;

 private:
  NvidiaPlanner planner_;
  std::deque<Slice> slices_;
  DeviceUsage usage_ = {&device};
};

TEST(NvidiaPlanner, OutsideMigASliceIsAMemoryCapThatClaimsNoEnforcement) {
  OneCard card("h100");
  const Slice slice = card.Take(20);
  EXPECT_EQ(slice.memory.count(), card.device.memory.count() / 4);
  EXPECT_EQ(slice.core_percent, 25);
  EXPECT_EQ(slice.memory_enforcement, Enforcement::kNone);
  EXPECT_EQ(slice.core_enforcement, Enforcement::kNone);
  EXPECT_THAT(card.Plan(61), FailsWith("only 60 GiB"));
}

TEST(NvidiaPlanner, OnlyCoresThatAreAskedForAreBooked) {
  OneCard card("h100");
  card.Take(60);
  card.Take(1, 100);
  EXPECT_EQ(card.Remaining(), (Capacity{19, 0}));
  EXPECT_THAT(card.Plan(1, 1), FailsWith("0% of the cores"));
  EXPECT_OK(card.Plan(19));
}

TEST(NvidiaPlanner, AnInstanceIsTheSmallestThatCoversTheRequest) {
  const OneCard card("a100-mig");
  const std::tuple<int, std::optional<int>, const char*> rows[] = {
      {1, {}, "1g.5gb"},   {5, 28, "1g.5gb"},   {6, {}, "1g.10gb"},  {10, 25, "1g.10gb"},
      {5, 29, "2g.10gb"},  {11, {}, "3g.20gb"}, {20, 50, "3g.20gb"}, {1, 58, "4g.20gb"},
      {21, {}, "7g.40gb"}, {1, 72, "7g.40gb"}};
  for (const auto& [gib, percent, profile] : rows) {
    EXPECT_THAT(card.Plan(gib, percent).value().partition, testing::HasSubstr(profile)) << gib;
  }
  const Slice half = card.Plan(20).value();
  EXPECT_EQ(half.memory, Mebibytes(19968));
  EXPECT_EQ(half.core_percent, 42);
  EXPECT_EQ(half.core_enforcement, Enforcement::kHardware);
}

TEST(NvidiaPlanner, SmallInstancesLeaveRoomForTheLargest) {
  OneCard card("a100-mig");
  const std::vector<std::string> names = {card.Take(5).partition, card.Take(10, 29).partition,
                                          card.Take(20, 58).partition};
  EXPECT_THAT(names, ElementsAre("mig-1g.5gb-at-6", "mig-2g.10gb-at-4", "mig-4g.20gb-at-0"));
  // No instance starts at the last place.
  EXPECT_EQ(card.Remaining(), Capacity());
  EXPECT_THAT(card.Plan(1), FailsWith("every place for a MIG instance of 1g.5gb is taken"));
}

TEST(NvidiaPlanner, SevenOfTheSmallestInstancesFit) {
  OneCard card("a100-mig");
  for (int count = 0; count < 7; ++count) card.Take(5);
  EXPECT_EQ(card.Remaining(), Capacity());
}

TEST(NvidiaPlanner, GarbledProfilesOfferNothing) {
  OneCard card("a100-mig");
  card.device.attributes.Set(kMigProfiles, "1g 1 4864 0 0,2g x,");
  EXPECT_EQ(card.Remaining(), Capacity());
  EXPECT_THAT(card.Plan(1), FailsWith("no MIG profile"));
}

}  // namespace
}  // namespace accelslice::nvidia
