#include "backends/intel/planner.h"

#include <array>
#include <deque>

#include "backends/intel/names.h"
#include "hal/status.h"
#include "tests/unit/status_matchers.h"

namespace accelslice::intel {
namespace {

using Environment = std::map<std::string, std::string>;
using Links = std::map<std::string, std::string>;

// A card and the slices granted on it, none of them partitioned.
struct Card {
  Card(int mib, int tiles, absl::string_view splits = "") {
    device.memory = Mebibytes(mib);
    device.nominal_gib = device.memory.NearestGib();
    device.attributes.Set(kTiles, tiles);
    if (!splits.empty()) device.attributes.Set(kSplits, splits).Set(kPoolMib, 16000);
  }

  absl::StatusOr<Slice> Take(int gib, std::optional<int> percent = {}) {
    ASSIGN_OR_RETURN(Slice slice, planner.Plan({Mebibytes::FromGib(gib), percent}, usage, {}));
    usage.slices.push_back(&slices.emplace_back(slice));
    return slice;
  }
  Capacity Remaining() const { return planner.Remaining(usage, {}); }
  Environment Variables(const Slice& slice) const { return planner.SliceEdits(device, slice)->env; }

  IntelPlanner planner;
  Device device;
  std::deque<Slice> slices;
  DeviceUsage usage{&device};
};

Card Flex() { return {16288, 1, "1,2,4,5,8,16"}; }
Card Max() { return {131072, 2}; }
Card Arc() { return {16288, 1}; }

TEST(IntelPlanner, FourQuartersFillEachKindOfCard) {
  for (const auto make : {Flex, Max, Arc}) {
    for (const std::optional<int> percent : {std::optional<int>(), std::optional(25)}) {
      Card card = make();
      const int quarter = card.device.nominal_gib / 4;
      for (int left = 4; left > 0; --left) {
        EXPECT_EQ(card.Remaining(), (Capacity{left * quarter, left * 25}));
        ASSERT_OK(card.Take(quarter, percent));
      }
      EXPECT_EQ(card.Remaining(), Capacity());
      EXPECT_FALSE(card.Take(1).ok());
    }
  }
}

TEST(IntelPlanner, TheSmallestFunctionCoversMemoryAndCores) {
  EXPECT_EQ(Flex().Take(1)->partition, "sriov-16");
  EXPECT_EQ(Flex().Take(3)->partition, "sriov-5");
  EXPECT_EQ(Flex().Take(5)->partition, "sriov-2");
  EXPECT_EQ(Flex().Take(9)->partition, "sriov-1");
  EXPECT_EQ(Flex().Take(1, 30)->partition, "sriov-4");
  EXPECT_EQ(Flex().Take(1, 50)->partition, "sriov-2");
}

TEST(IntelPlanner, ASplitThatIsOnlyPlannedBindsLaterSlices) {
  Card card = Flex();
  ASSERT_OK(card.Take(4));
  EXPECT_THAT(card.Take(8), FailsWith("split into 4 functions, which are too small"));
  const Slice second = card.Take(1).value();
  EXPECT_EQ(second.memory, Mebibytes(4000));
  EXPECT_EQ(second.attributes.Number(kFunction), 1);
  EXPECT_THAT(card.planner.SliceEdits(card.device, second), FailsWith("has no render node"));
}

TEST(IntelPlanner, AnAdministratorsSplitTakesTheWholeCard) {
  Card card = Flex();
  card.device.partitions["sriov-4"] = {};
  EXPECT_EQ(card.Remaining(), Capacity());
  EXPECT_THAT(card.Take(4), FailsWith("taken by sriov-4"));
}

TEST(IntelPlanner, ACardThatIsSharedIsNotSplit) {
  Card card = Arc();
  ASSERT_OK(card.Take(4));
  card.device.attributes = Flex().device.attributes;
  EXPECT_THAT(card.Take(4), FailsWith("no longer offers"));
}

TEST(IntelPlanner, OnlyAWholeTileIsEnforced) {
  Card card = Max();
  const Slice share = card.Take(16).value();
  EXPECT_EQ(share.memory_enforcement, Enforcement::kNone);
  EXPECT_EQ(share.core_enforcement, Enforcement::kNone);
  EXPECT_EQ(card.Take(16)->attributes, share.attributes);

  const Slice tile = card.Take(64).value();
  EXPECT_EQ(tile.memory_enforcement, Enforcement::kRuntime);
  EXPECT_EQ(tile.core_enforcement, Enforcement::kRuntime);
  EXPECT_EQ(card.Variables(tile),
            (Environment{{"ZE_AFFINITY_MASK", "1"}, {"ZE_FLAT_DEVICE_HIERARCHY", "FLAT"}}));
}

TEST(IntelPlanner, AShareLargerThanATileIsSpreadOverAll) {
  Card card = Max();
  EXPECT_EQ(card.Variables(card.Take(96).value()),
            (Environment{{"ZE_FLAT_DEVICE_HIERARCHY", "COMPOSITE"}}));
  EXPECT_EQ(card.Remaining(), (Capacity{32, 25}));
}

TEST(IntelPlanner, WholeDevicesAreLinkedByPathAndLeftToTheirOwnersVariables) {
  const Device first{.pci_address = {.bus = 0x29},
                     .device_nodes = {"/dev/dri/renderD128", "/dev/dri/card1"}};
  const Device third{.pci_address = {.bus = 0x9a},
                     .device_nodes = {"/dev/dri/renderD130", "/dev/dri/card3"}};
  const ContainerEdits edits = IntelPlanner().WholeEdits(std::array{&first, &third});
  EXPECT_EQ(edits.links, (Links{{"/dev/dri/by-path/pci-0000:29:00.0-card", "../card1"},
                                {"/dev/dri/by-path/pci-0000:29:00.0-render", "../renderD128"},
                                {"/dev/dri/by-path/pci-0000:9a:00.0-card", "../card3"},
                                {"/dev/dri/by-path/pci-0000:9a:00.0-render", "../renderD130"}}));
  EXPECT_EQ(edits.nodes.size(), 4);
  EXPECT_EQ(edits.env, Environment());
}

TEST(IntelPlanner, AShareIsLinkedByItsCardsAddressAndHasNoPartitionToMeasure) {
  Card card = Arc();
  card.device.pci_address = {.bus = 3};
  card.device.device_nodes = {"/dev/dri/renderD129"};
  const Slice share = card.Take(4).value();
  EXPECT_EQ(card.planner.SliceEdits(card.device, share)->links,
            (Links{{"/dev/dri/by-path/pci-0000:03:00.0-render", "../renderD129"}}));
  EXPECT_EQ(card.planner.MeasuredPartition(share), "");
}

TEST(IntelPlanner, AnImpliedShareMakesDoWithTheCoresThatAreFree) {
  Card card = Arc();
  ASSERT_OK(card.Take(4, 70));
  EXPECT_EQ(card.Take(8).value().core_percent, 20);
  EXPECT_EQ(card.Take(4).value().core_percent, 10);
}

TEST(IntelPlanner, AnImpliedShareGoesToATileThatHasItsCores) {
  Card card = Max();
  ASSERT_OK(card.Take(1, 45));
  const Slice slice = card.Take(32).value();
  EXPECT_EQ(slice.attributes.Number(kTile), 1);
  EXPECT_EQ(slice.core_percent, 25);
}

TEST(IntelPlanner, MemoryOnATileWithoutCoresIsNotCountedAsFree) {
  Card card = Max();
  ASSERT_OK(card.Take(1, 50));
  EXPECT_EQ(card.Remaining(), (Capacity{64, 50}));
}

}  // namespace
}  // namespace accelslice::intel
