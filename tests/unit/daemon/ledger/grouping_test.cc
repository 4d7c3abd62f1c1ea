#include "daemon/ledger/grouping.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <random>
#include <set>

#include "gtest/gtest.h"

namespace accelslice {
namespace {

// Devices known by their index, and the cost between any two.
class Node : private Planner {
 public:
  Node(int count, std::function<int(int, int)> cost) : devices_(count), cost_(std::move(cost)) {}

  std::set<int> Best(size_t size, const std::set<int>& required = {}) const {
    std::vector<const Device*> all;
    std::vector<const Device*> must;
    for (const Device& device : devices_) {
      all.push_back(&device);
      if (required.contains(Index(device))) must.push_back(&device);
    }
    std::set<int> group;
    for (const Device* device : BestGroup(*this, all, must, size)) group.insert(Index(*device));
    return group;
  }

  // The cost inside the group, then among the rest.
  std::pair<int, int> Rate(const std::set<int>& group) const {
    std::pair<int, int> rating;
    for (int a = 0; a < std::ssize(devices_); ++a) {
      const bool inside = group.contains(a);
      for (int b = 0; b < a; ++b) {
        if (inside == group.contains(b)) (inside ? rating.first : rating.second) += cost_(a, b);
      }
    }
    return rating;
  }

  void MakeIntegrated(int index) { devices_.at(index).integrated = true; }

  std::function<bool(const std::set<int>&)> passes = [](const std::set<int>&) { return true; };

 private:
  absl::Status CheckGroup(std::span<const Device* const> devices) const override {
    std::set<int> group;
    for (const Device* device : devices) group.insert(Index(*device));
    return passes(group) ? absl::OkStatus() : absl::InvalidArgumentError("not together");
  }

  int Index(const Device& device) const { return static_cast<int>(&device - devices_.data()); }

  int LinkCost(const Device& a, const Device& b) const override {
    return cost_(Index(a), Index(b));
  }
  absl::StatusOr<Slice> Plan(const Request&, const DeviceUsage&,
                             std::span<const DeviceUsage>) const override {
    return absl::UnimplementedError("whole only");
  }
  Capacity Remaining(const DeviceUsage&, std::span<const DeviceUsage>) const override { return {}; }
  ContainerEdits WholeEdits(std::span<const Device* const>) const override { return {}; }
  absl::StatusOr<ContainerEdits> SliceEdits(const Device&, const Slice&) const override {
    return absl::UnimplementedError("whole only");
  }

  std::vector<Device> devices_;
  std::function<int(int, int)> cost_;
};

Node Cards(int partitions, int per_card) {
  return {partitions, [=](int a, int b) { return a / per_card == b / per_card ? 13 : 41; }};
}

std::pair<int, int> BruteForce(const Node& node, int count, int size,
                               const std::set<int>& required) {
  std::pair<int, int> best(INT32_MAX, 0);
  for (unsigned mask = 0; mask < 1U << count; ++mask) {
    if (std::popcount(mask) != size) continue;
    std::set<int> group;
    for (int i = 0; i < count; ++i) {
      if ((mask >> i & 1) != 0) group.insert(i);
    }
    if (std::ranges::includes(group, required)) best = std::min(best, node.Rate(group));
  }
  return best;
}

TEST(Grouping, EqualsBruteForceUpToTwelveDevices) {
  std::mt19937 random(1);
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  for (int round = 0; round < 2000; ++round) {
    // Few kinds and few cost levels make interchangeable devices and ties common.
    const int count = 1 + below(12);
    const int kinds = 1 + below(16);
    const int levels = round % 2 == 0 ? 3 : 100;
    std::vector<int> kind(count);
    std::vector<std::vector<int>> costs(kinds, std::vector<int>(kinds));
    for (int& k : kind) k = below(kinds);
    for (int a = 0; a < kinds; ++a) {
      for (int b = 0; b <= a; ++b) costs[a][b] = costs[b][a] = below(levels);
      if (round % 3 == 0) costs[a][a] /= 4;
    }
    const Node node(count, [&](int a, int b) { return costs[kind[a]][kind[b]]; });
    const int size = below(count + 1);
    std::set<int> required;
    for (int i = below(size + 1) * below(2); i > 0; --i) required.insert(below(count));

    const std::set<int> group = node.Best(size, required);
    ASSERT_EQ(std::ssize(group), size) << "round " << round;
    ASSERT_TRUE(std::ranges::includes(group, required)) << "round " << round;
    ASSERT_EQ(node.Rate(group), BruteForce(node, count, size, required)) << "round " << round;
  }
}

TEST(Grouping, UsesUpAStartedCardBeforeAFullOne) {
  EXPECT_EQ(Cards(63, 8).Best(3), (std::set<int>{56, 57, 58}));
  EXPECT_EQ(Cards(83, 4).Best(2), (std::set<int>{80, 81}));
}

TEST(Grouping, SpansAsFewCardsAsItCan) {
  for (const auto& [partitions, per_card] : {std::pair(63, 8), {80, 8}, {96, 4}}) {
    for (int size = 1; size <= partitions; ++size) {
      const std::set<int> group = Cards(partitions, per_card).Best(size);
      std::set<int> cards;
      for (const int partition : group) cards.insert(partition / per_card);
      EXPECT_EQ(std::ssize(group), size);
      EXPECT_EQ(std::ssize(cards), (size + per_card - 1) / per_card) << partitions << " " << size;
    }
  }
}

TEST(Grouping, TakesAnIntegratedDeviceOnlyWhenNoOtherIsLeft) {
  // By links alone, the integrated ones would be the best single device and the best pair.
  Node node(4, [](int a, int b) { return a + b == 1 ? 1 : a + b == 5 ? 20 : 40; });
  node.MakeIntegrated(0);
  node.MakeIntegrated(1);
  EXPECT_GE(*node.Best(1).begin(), 2);
  EXPECT_EQ(node.Best(2), (std::set<int>{2, 3}));
  EXPECT_TRUE(std::ranges::includes(node.Best(3), std::set<int>{2, 3}));
  const std::set<int> around_one = node.Best(2, {1});
  EXPECT_TRUE(around_one.contains(1) && !around_one.contains(0));
}

TEST(Grouping, KeepsToWholeModulesAlthoughTheLinksDoNotShowThem) {
  const std::vector<int> module = {0, 1, 2, 3, 4, 1, 5, 3};
  Node node(8, [](int, int) { return 15; });
  node.passes = [&](const std::set<int>& group) {
    std::set<int> modules;
    for (const int die : group) modules.insert(module[die]);
    return group.size() == 1 || group.size() == 2 * modules.size();
  };
  EXPECT_EQ(node.Best(4), (std::set<int>{1, 3, 5, 7}));
  EXPECT_EQ(node.Best(2, {7}), (std::set<int>{3, 7}));
  EXPECT_EQ(*node.Best(1).begin() % 2, 0) << "a single die comes from a module that is started";
  EXPECT_EQ(node.Best(3).size(), 3) << "where no group passes, the refusal is left to Allocate";
}

TEST(Grouping, PassesOverTheBestLinkedGroupIfItIsRefused) {
  Node node = Cards(7, 4);
  ASSERT_EQ(node.Best(3), (std::set<int>{4, 5, 6}));
  node.passes = [](const std::set<int>& group) { return group != std::set<int>{4, 5, 6}; };
  EXPECT_EQ(node.Best(3), (std::set<int>{0, 1, 2}));
}

TEST(Grouping, StaysBesideARequiredDeviceOnALargeNode) {
  EXPECT_EQ(Cards(96, 4).Best(4, {41}), (std::set<int>{40, 41, 42, 43}));
}

}  // namespace
}  // namespace accelslice
