#include "backends/intel/consumption.h"

#include "tests/sim/hardware/intel/clients.h"
#include "tests/unit/backends/intel/node.h"

namespace accelslice::intel {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Key;
using ::testing::Optional;
using ::testing::Pair;
using ::testing::SizeIs;
using namespace std::chrono_literals;

constexpr char kRenderNode[] = "/dev/dri/renderD128";

void Use(const Node& node, const sim::IntelClient& client,
         std::optional<PciAddress> function = {}) {
  sim::Tree tree(node.tree.Path());
  sim::WriteIntelClient(tree, function.value_or(node.card), client);
  ASSERT_OK(tree.status());
}

Consumption Of(int mib, std::optional<double> percent = {}) { return {Mebibytes(mib), percent}; }

// Intel's i915 with its files in sysfs, upstream i915, and xe.
class EachFormat : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(Intel, EachFormat, testing::Values("max1550", "a770-iris", "b60"));

TEST_P(EachFormat, AProcessHasItsClientsMemoryAndTheBusiestClassOfEngines) {
  Node node(GetParam());
  sim::IntelClient first{.pid = 100, .id = 1, .memory = Mebibytes(3000), .compute = 70s};
  sim::IntelClient second{.pid = 100, .id = 2, .memory = Mebibytes(500), .descriptor = 4};
  sim::IntelClient other{.pid = 200, .id = 3};
  for (const auto& client : {first, second, other}) Use(node, client);
  Use(node, {.pid = 300, .id = 4, .memory = Mebibytes(9)}, node.cards.back());
  EXPECT_THAT(node.Look().consumption_by_process,
              Optional(ElementsAre(Pair(100, Of(3500)), Pair(200, Of(0)))));

  first.compute += 6s;
  second.compute += 2s;
  second.copy += 3s;
  other.copy += 1s;
  for (sim::IntelClient client : {first, second, other}) {
    client.uptime += 10s;
    Use(node, client);
  }
  EXPECT_THAT(node.Look(10s).consumption_by_process,
              Optional(ElementsAre(Pair(100, Of(3500, 40)), Pair(200, Of(0, 10)))));
}

TEST_P(EachFormat, ACounterThatStepsBackIsNotCountedTwice) {
  Node node(GetParam());
  sim::IntelClient client{.pid = 100, .id = 1};
  const auto utilization_at = [&](std::chrono::seconds copy) {
    client.copy = copy;
    client.uptime += 10s;
    Use(node, client);
    return node.Look(10s).consumption_by_process.value().at(100).utilization_percent;
  };
  EXPECT_EQ(utilization_at(20s), std::nullopt);
  EXPECT_EQ(utilization_at(15s), 0);
  EXPECT_EQ(utilization_at(21s), 10);
  EXPECT_EQ(utilization_at(40s), 100);
}

TEST_P(EachFormat, TheClientsOfASuspendedCardAreNotRead) {
  Node node(GetParam());
  Use(node, {.pid = 100, .id = 1});
  node.Write("power/runtime_status", "suspended");
  EXPECT_EQ(node.Look().consumption_by_process, std::nullopt);
}

class EitherFunction : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(Intel, EitherFunction, testing::Values("flex170", "b60"));

TEST_P(EitherFunction, HasTheSumOfItsOwnClients) {
  Node node(GetParam());
  const Slice idle = node.Quarter();
  ASSERT_OK(node.driver.CreatePartition(node.Look(), idle));
  Slice busy = idle;
  busy.attributes.Set("function", 1);
  PciAddress function = node.card;
  function.function = 2;
  Use(node, {.pid = 100, .id = 1, .memory = Mebibytes(1000)}, function);
  Use(node, {.pid = 101, .id = 2, .memory = Mebibytes(24)}, function);
  node.Look();
  Use(node, {.pid = 100, .id = 1, .memory = Mebibytes(1000), .compute = 5s, .uptime = 10s},
      function);

  const Device device = node.Look(10s);
  EXPECT_EQ(device.consumption_by_partition.at(IntelPlanner().MeasuredPartition(busy)),
            Of(1024, 25));
  EXPECT_EQ(device.consumption_by_partition.at(IntelPlanner().MeasuredPartition(idle)), Of(0, 0));
  EXPECT_THAT(device.consumption_by_process, Optional(ElementsAre(Key(100), Key(101))));
}

TEST(IntelConsumption, AClientThatProcessesShareCountsOnceAndEndsWithTheLast) {
  Node node("b60");
  node.tree.Link("/proc/1/fd/0", "/dev/null");
  sim::IntelClient client{.pid = 100, .id = 1, .memory = Mebibytes(700)};
  Use(node, client);
  client.descriptor = 9;
  Use(node, client);
  client.pid = 101;
  Use(node, client);
  EXPECT_THAT(node.Look().consumption_by_process, Optional(ElementsAre(Pair(100, Of(700)))));
  node.tree.Remove("/proc/100");
  EXPECT_THAT(node.Look().consumption_by_process, Optional(ElementsAre(Pair(101, Of(700)))));
  node.tree.Remove("/proc/101");
  EXPECT_THAT(node.Look().consumption_by_process, Optional(IsEmpty()));
}

TEST(IntelConsumption, AClosedClientThatSysfsStillListsDoesNotCount) {
  Node node("max1550");
  Use(node, {.pid = 100, .id = 1, .memory = Mebibytes(700)});
  node.Write("drm/card1/clients/1/pid", "<100>");
  EXPECT_THAT(node.Look().consumption_by_process, Optional(IsEmpty()));
}

TEST(IntelConsumption, SizesComeInBytesKibOrMibAndAnythingElseIsUnknown) {
  Node node("b60");
  const auto memory_with = [&](const std::string& second_tile) {
    Use(node, {.pid = 100, .id = 1, .memory = Mebibytes(700)});
    node.tree.Replace("/proc/100/fdinfo/3", "drm-shared-vram0:\t0",
                      "drm-resident-vram1:\t" + second_tile);
    return node.Look().consumption_by_process.value().at(100).memory_used;
  };
  EXPECT_EQ(memory_with("1048577"), Mebibytes(701));
  EXPECT_EQ(memory_with("2052 KiB"), Mebibytes(702));
  for (const char* text : {"", "-1", "3 pages", "18446744073709551615 MiB"}) {
    EXPECT_EQ(memory_with(text), std::nullopt) << text;
  }
}

TEST(IntelConsumption, AnIntegratedGpuGivesNoMemory) {
  Node node("a770-iris");
  node.card = node.cards.back();
  Use(node, {.pid = 100, .id = 1});
  node.Look();
  Use(node, {.pid = 100, .id = 1, .copy = 5s});
  EXPECT_THAT(node.Look(10s).consumption_by_process,
              Optional(ElementsAre(Pair(100, Consumption{.utilization_percent = 50}))));
}

TEST(IntelConsumption, WhatTheKernelDoesNotTellIsUnknown) {
  Node node("b60");
  EXPECT_EQ(node.Look().consumption_by_process, std::nullopt) << "without /proc";

  Use(node, {.pid = 100, .id = 1});
  node.tree.Write("/proc/100/fdinfo/3", "pos:\t0\nflags:\t02100002\n");
  EXPECT_EQ(node.Look().consumption_by_process, std::nullopt) << "under an old kernel";

  Use(node, {.pid = 100, .id = 1});
  // Permissions would not keep root out.
  node.tree.Link("/proc/1/fd", "fd");
  const Device device = node.Look();
  EXPECT_EQ(device.consumption_by_process, std::nullopt) << "with a process that cannot be read";
  EXPECT_EQ(device.health, Health());
}

TEST(IntelConsumption, AReadThatHangsLeavesTheCardHealthy) {
  Node node("b60");
  Use(node, {.pid = 100, .id = 1});
  sim::Tree tree(node.tree.Path());
  tree.Block("/proc/100/fdinfo/3");
  const Device device = node.Look();
  EXPECT_EQ(device.health, Health());
  EXPECT_EQ(device.consumption_by_process, std::nullopt);
  tree.Remove("/proc/100");
}

TEST(IntelConsumption, AReadInSysfsThatHangsCostsOnlyThatCardsUse) {
  Node node("max1550");
  Use(node, {.pid = 100, .id = 1});
  Use(node, {.pid = 200, .id = 2}, node.cards.back());
  sim::Tree tree(node.tree.Path());
  const std::string client = node.card.SysfsPath("drm/card1/clients/1");
  tree.Block(client + "/pid");
  const Device device = node.Look();
  EXPECT_EQ(device.health, Health());
  EXPECT_EQ(device.consumption_by_process, std::nullopt);
  node.card = node.cards.back();
  EXPECT_THAT(node.Look().consumption_by_process, Optional(ElementsAre(Key(200))));
  tree.Remove(client);
}

TEST(OpenNodeFinder, SpreadsManyProcessesOverSeveralCalls) {
  const FileTree tree;
  for (int pid = 1; pid <= 25; ++pid) {
    tree.Link(absl::StrCat("/proc/", pid, "/fd/0"), "socket:[1]");
    tree.Link(absl::StrCat("/proc/", pid, "/fd/1"), pid % 5 == 0 ? kRenderNode : "/tmp/card1");
  }
  OpenNodeFinder finder(tree.root(), /*links_per_call=*/20);
  EXPECT_EQ(finder.Find(Instant(0s)), std::nullopt);
  EXPECT_EQ(finder.Find(Instant(5s)), std::nullopt);
  EXPECT_THAT(finder.Find(Instant(10s)), Optional(ElementsAre(Pair(kRenderNode, SizeIs(5)))));
}

TEST(OpenNodeFinder, FindsANewProcessAtOnceAndAnOldOneWithinAMinute) {
  const FileTree tree;
  tree.Link("/proc/1/fd/0", "/dev/null");
  OpenNodeFinder finder(tree.root());
  EXPECT_THAT(finder.Find(Instant(0s)), Optional(IsEmpty()));
  EXPECT_THAT(finder.Find(Instant(1h)), Optional(IsEmpty()));

  tree.Link("/proc/1/fd/3", kRenderNode);
  tree.Link("/proc/2/fd/3", kRenderNode);
  EXPECT_THAT(finder.Find(Instant(1h + 5s)).value().at(kRenderNode), ElementsAre(OpenFile{2, 3}));
  EXPECT_THAT(finder.Find(Instant(1h + 60s)).value().at(kRenderNode), Contains(OpenFile{1, 3}));
}

}  // namespace
}  // namespace accelslice::intel
