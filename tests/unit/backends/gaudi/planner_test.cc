#include "backends/gaudi/planner.h"

#include <array>
#include <bit>

#include "backends/gaudi/names.h"
#include "daemon/ledger/grouping.h"
#include "tests/unit/status_matchers.h"

namespace accelslice::gaudi {
namespace {

using ::testing::ElementsAre;

Device Card(int number, std::optional<int> module) {
  Device device{.id = DeviceId(absl::StrCat("gaudi-", number)),
                .memory = Mebibytes::FromGib(128),
                .nominal_gib = 128,
                .device_nodes = {absl::StrCat(kComputeNode, number)}};
  device.attributes.Set(kNumber, number);
  if (module) device.attributes.Set(kModule, *module);
  return device;
}

// Sets of modules are bit masks.
unsigned Choose(unsigned free, int size) {
  std::vector<Device> cards;
  for (const int module : {2, 3, 0, 6, 1, 7, 5, 4}) {
    if ((free >> module & 1) != 0) cards.push_back(Card(7 - module, module));
  }
  std::vector<const Device*> available;
  available.reserve(cards.size());
  for (const Device& card : cards) available.push_back(&card);
  unsigned chosen = 0;
  for (const Device* card : BestGroup(GaudiPlanner(), available, {}, size)) {
    chosen |= 1U << card->attributes.Number(kModule);
  }
  return chosen;
}

int AlignedGroups(unsigned modules, int size) {
  const unsigned group = (1U << size) - 1;
  int count = 0;
  for (int first = 0; first < 8; first += size) count += (modules >> first & group) == group;
  return count;
}

TEST(GaudiPlanner, AJobGetsAnAlignedGroupWheneverOneIsFree) {
  for (unsigned free = 1; free < 256; ++free) {
    for (const int size : {2, 4}) {
      if (AlignedGroups(free, size) == 0) continue;
      EXPECT_EQ(AlignedGroups(Choose(free, size), size), 1) << size << " of " << free;
    }
  }
}

TEST(GaudiPlanner, OneCardBreaksNoPairWhileALoneCardIsFree) {
  for (unsigned free = 1; free < 256; ++free) {
    if (std::popcount(free) == 2 * AlignedGroups(free, 2)) continue;
    EXPECT_EQ(AlignedGroups(free & ~Choose(free, 1), 2), AlignedGroups(free, 2)) << free;
  }
}

TEST(GaudiPlanner, APairSparesAFreeFour) { EXPECT_EQ(Choose(0b1100'1111, 2), 0b1100'0000); }

TEST(GaudiPlanner, CardsWithoutModulesAreGroupedBySocket) {
  Device far = Card(2, {});
  far.numa_node = 1;
  EXPECT_LT(GaudiPlanner().LinkCost(Card(0, {}), Card(1, {})),
            GaudiPlanner().LinkCost(Card(0, {}), far));
}

TEST(GaudiPlanner, TheSmallestSliceTakesTheWholeCard) {
  const GaudiPlanner planner;
  const Device card = Card(0, 5);
  const Request request{Mebibytes::FromGib(1), 1};
  EXPECT_EQ(planner.Remaining({&card}, {}), (Capacity{128, 100}));
  const absl::StatusOr<Slice> slice = planner.Plan(request, {&card}, {});
  ASSERT_OK(slice);
  EXPECT_EQ(*slice,
            (Slice{card.id, card.memory, 100, Enforcement::kHardware, Enforcement::kHardware}));
  EXPECT_EQ(*planner.SliceEdits(card, *slice), planner.WholeEdits(std::array{&card}));

  const DeviceUsage taken{&card, {&*slice}};
  EXPECT_EQ(planner.Remaining(taken, {}), Capacity());
  EXPECT_THAT(planner.Plan(request, taken, {}), FailsWith("admits one process"));
}

TEST(GaudiPlanner, VariablesNameTheCardsByNumberAndByModule) {
  using ::testing::Pair;
  const Device first = Card(1, 5);
  const Device second = Card(6, 4);
  const ContainerEdits edits = GaudiPlanner().WholeEdits(std::array{&first, &second});
  EXPECT_THAT(edits.guards, ElementsAre(Pair("HABANA_VISIBLE_DEVICES", "1,6")));
  EXPECT_THAT(edits.env,
              ElementsAre(Pair("HABANA_VISIBLE_MODULES", "4,5"),
                          Pair("HL_VISIBLE_DEVICES", "/dev/accel/accel1,/dev/accel/accel6")));
}

TEST(GaudiPlanner, ModulesAreLeftOutUnlessEachCardHasItsOwn) {
  const Device first = Card(1, 5);
  for (const Device& second : {Card(2, {}), Card(2, 5)}) {
    const ContainerEdits edits = GaudiPlanner().WholeEdits(std::array{&first, &second});
    EXPECT_FALSE(edits.env.contains("HABANA_VISIBLE_MODULES"));
  }
}

}  // namespace
}  // namespace accelslice::gaudi
