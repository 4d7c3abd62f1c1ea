// What the scheduler sees of each vendor's devices, and that the node can make whatever it chooses.
#include <algorithm>
#include <random>
#include <set>

#include "absl/strings/str_replace.h"
#include "backends/ascend/models.h"
#include "backends/ascend/names.h"
#include "daemon/ledger/refusal.h"
#include "tests/integration/assertions.h"
#include "tests/integration/pool_rig.h"
#include "tests/sim/hardware/profiles.h"

namespace accelslice::sim {
namespace {

using testing::ElementsAre;
using testing::EndsWith;
using testing::IsEmpty;
using testing::SizeIs;

std::string Text(const ResourceDevice& entry, const std::string& attribute) {
  return std::get<std::string>(entry.attributes.at(attribute));
}

std::vector<ResourceDevice> EntriesOf(const std::vector<SliceContent>& pool) {
  std::vector<ResourceDevice> entries;
  for (const SliceContent& slice : pool) {
    entries.insert(entries.end(), slice.devices.begin(), slice.devices.end());
  }
  return entries;
}

std::vector<Device> AscendChips(absl::string_view variant, uint32_t count = 2) {
  std::vector<Device> chips;
  for (uint32_t bus = 0; bus < count; ++bus) {
    Device& chip = chips.emplace_back(Device{.id = DeviceId(absl::StrCat("ascend-", bus)),
                                             .backend = "ascend",
                                             .resource = ascend::k910Resource,
                                             .pci_address = {.bus = bus}});
    chip.attributes.Set(ascend::kVariant, variant);
    chip.nominal_gib = ascend::VariantOf(chip)->nominal_gib;
    chip.memory = Mebibytes::FromGib(chip.nominal_gib);
  }
  return chips;
}

// Claims and releases at random. The scheduler may take any entry that its rules allow.
class RandomClaims {
 public:
  explicit RandomClaims(PoolNode& node) : node_(node), pool_(node.Pool()), scheduler_(pool_) {
    for (const ResourceDevice& entry : EntriesOf(pool_)) {
      const auto cores = entry.capacity.find("cores");
      needs_cores_ |= cores != entry.capacity.end() && cores->second.request_policy->step > 0 &&
                      cores->second.request_policy->default_amount > 0;
    }
  }

  // In phases of one scale, so that devices fill with crumbs as well as with mixed sizes.
  void Run(int steps) {
    ASSERT_THAT(ApiViolations(pool_), IsEmpty());
    constexpr int kLargestPercent[] = {30, 1, 60, 12, 100, 4};
    int prepared = 0;
    for (int step = 0; step < steps; ++step) {
      SCOPED_TRACE(absl::StrCat("step ", step));
      const int largest = kLargestPercent[step * std::ssize(kLargestPercent) / steps];
      const std::vector<AllocationResult> feasible = scheduler_.Feasible(RandomAmounts(largest));
      if (feasible.empty() || Below(8) == 0) {
        for (int64_t ending = 1 + Below(3); ending > 0 && !held_.empty(); --ending) EndOne();
        continue;
      }
      // Mostly among the first, or whole devices would keep the partitions from mixing.
      const int64_t choices = Below(4) == 0 ? std::ssize(feasible) : (std::ssize(feasible) + 2) / 3;
      ASSERT_NO_FATAL_FAILURE(Prepare(absl::StrCat("claim-", step), feasible[Below(choices)]));
      ++prepared;
      if (step % 16 == 0) {
        ASSERT_TRUE(node_.Pool() == pool_) << "claims have changed the pool";
      }
    }
    EXPECT_GE(prepared, steps / 40);
  }

 private:
  int64_t Below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }

  Quantities RandomAmounts(int largest_percent) {
    if (Below(8) == 0) return {};
    const int64_t size = node_.devices().front().nominal_gib * kGib;
    Quantities amounts = {{"memory", 1 + Below(size * largest_percent / 100)}};
    if (needs_cores_ || Below(3) > 0) amounts["cores"] = Below(largest_percent + 1);
    return amounts;
  }

  void Prepare(const std::string& claim, const AllocationResult& result) {
    scheduler_.Allocate(result);
    held_[claim] = result;
    const absl::StatusOr<Grant> grant = node_.Prepare(claim, {result});
    ASSERT_OK(grant) << result.device << " for " << testing::PrintToString(result.requested);
    const ContainerRequest& container = grant->request.containers.at(0);
    const DeviceId id(Text(scheduler_.Entry(result.device), "id"));
    if (result.requested.empty() || !container.slice) {
      ASSERT_THAT(container.whole, ElementsAre(id));
      return;
    }
    ASSERT_EQ(grant->slices.at(0).device, id);
    ASSERT_GE(container.request.memory.count() * kMib, result.requested.at("memory"));
  }

  void EndOne() {
    const auto ending = std::next(held_.begin(), Below(std::ssize(held_)));
    scheduler_.Deallocate(ending->second);
    node_.Unprepare(ending->first);
    held_.erase(ending);
  }

  PoolNode& node_;
  const std::vector<SliceContent> pool_;
  ModelScheduler scheduler_;
  bool needs_cores_ = false;
  std::mt19937_64 random_{static_cast<uint64_t>(GTEST_FLAG_GET(random_seed))};
  std::map<std::string, AllocationResult> held_;
};

struct PoolSetup {
  std::string profile;
  std::string backend;
  std::string kind;
  int quarters = 4;  // How many claims for a quarter one device takes.
  std::string settings;
  size_t devices = 2;
  bool foreign = false;  // Whether an administrator has a quarter of the first device.
};

const PoolSetup kSetups[] = {
    {"mi210", "hip", "amd-gpu"},
    {"mi210", "hip", "amd-gpu", 3, "maxSlices: 3"},
    {"mi210", "hip", "amd-gpu", 0, "form: whole"},
    {"mi300x", "hip", "amd-gpu", 4, "sliceReserveMib: 512"},
    {"mi300x", "hip", "amd-gpu", 4, "cores: shared"},
    {"mi300x", "hip", "amd-gpu", 4, "form: sliced"},
    {"k100", "hip", "hygon-dcu"},
    {"k100", "hip", "hygon-dcu", 4, "cores: shared"},
    {"k100", "hip", "hygon-dcu", 3, "", 1, true},
    {"310", "ascend", "ascend-npu", 0},
    {"950", "ascend", "ascend-npu", 0},
    {"310p", "ascend", "ascend-npu"},
    {"310p", "ascend", "ascend-npu", 3, "", 1, true},
    {"910b3", "ascend", "ascend-npu"},
    {"910b3", "ascend", "ascend-npu", 4, "form: sliced"},
    {"p800", "kunlun", "kunlun-xpu", 4, "", 8},
    {"r300", "kunlun", "kunlun-xpu", 3},
    {"flex170", "intel", "intel-gpu"},
    {"b60", "intel", "intel-gpu"},
    {"max1550", "intel", "intel-gpu"},
    {"gaudi3", "gaudi", "gaudi", 0},
    {"gaudi3", "gaudi", "gaudi", 1, "form: either"},
    {"h100", "nvidia", "nvidia-gpu"},
    {"a100-mig", "nvidia", "nvidia-gpu"},
    {"a100-mig", "nvidia", "nvidia-gpu", 3, "", 1, true},
};

class EveryPool : public testing::TestWithParam<PoolSetup> {
 protected:
  EveryPool() {
    if (GetParam().foreign) node_.AddForeignPartition({Mebibytes(gib() * 256), 25});
  }

  int64_t gib() const { return node_.devices().front().nominal_gib; }

  PoolNode node_{GetParam().profile, GetParam().backend, GetParam().devices, GetParam().settings};
};

INSTANTIATE_TEST_SUITE_P(, EveryPool, testing::ValuesIn(kSetups), [](const auto& setup) {
  return absl::StrCat(absl::StrReplaceAll(setup.param.profile, {{"-", "_"}}), "_", setup.index);
});

TEST(ResourcePool, EveryModelHasASetup) {
  for (const std::string& model : ModelNames()) {
    EXPECT_GT(std::ranges::count(kSetups, model, &PoolSetup::profile), 0) << model;
  }
}

TEST_P(EveryPool, TheNodeMakesWhateverTheSchedulerAllocates) {
  // Only a 310P's driver chooses something that later plans depend on: the vGroup.
  if (GetParam().profile != "310p") node_.DetachDriver();
  RandomClaims(node_).Run(240);
}

TEST_P(EveryPool, QuartersFillOneDeviceBeforeTheNext) {
  ModelScheduler scheduler(node_.Pool());
  const Quantities quarter = {{"memory", gib() * kGib / 4}, {"cores", 25}};
  const std::string first = node_.devices().front().id.str();
  for (int taken = 0; taken < GetParam().quarters; ++taken) {
    const std::optional<AllocationResult> result = scheduler.FirstFit(quarter);
    ASSERT_TRUE(result) << taken;
    ASSERT_OK(node_.Prepare(absl::StrCat("claim-", taken), {*result}));
    EXPECT_EQ(Text(scheduler.Entry(result->device), "kind"), GetParam().kind);
    EXPECT_EQ(Text(scheduler.Entry(result->device), "id"), first);
  }
  for (const AllocationResult& result : scheduler.Feasible(quarter)) {
    EXPECT_NE(Text(scheduler.Entry(result.device), "id"), first) << result.device;
  }
  if (GetParam().quarters == 0) {
    EXPECT_THAT(scheduler.Feasible(quarter), IsEmpty());
  }
}

TEST(ResourcePool, WithoutTheGatesOnlyWholeDevicesArePublished) {
  EXPECT_THAT(PoolNode("a100-mig", "nvidia").Pool({}), IsEmpty());
  const PoolNode node("910b3", "ascend");
  for (const DraFeatures features :
       {DraFeatures{}, DraFeatures{true, false}, DraFeatures{false, true}}) {
    const std::vector<SliceContent> pool = node.Pool(features);
    EXPECT_THAT(ApiViolations(pool), IsEmpty());
    const ModelScheduler scheduler(pool);
    ASSERT_THAT(EntriesOf(pool), SizeIs(2));
    if (features.consumable_capacity) {
      EXPECT_THAT(scheduler.Feasible(Amounts(1, 1)), IsEmpty());
    }
    for (const AllocationResult& result : scheduler.Feasible({})) {
      EXPECT_FALSE(scheduler.Entry(result.device).allow_multiple_allocations);
      EXPECT_THAT(
          Must(ReadAllocation(node.snapshot(), {{"claim"}, {result}})).containers.at(0).whole,
          SizeIs(1));
    }
  }
}

TEST(ResourcePool, EveryAscendVariantMakesWhateverTheSchedulerAllocates) {
  for (const ascend::Variant& variant : ascend::Variants()) {
    SCOPED_TRACE(variant.name);
    PoolNode node("ascend", AscendChips(variant.name));
    RandomClaims(node).Run(240);
  }
}

// Prepares claims for `amounts` until the scheduler finds no room.
std::vector<AllocationResult> Fill(PoolNode& node, ModelScheduler& scheduler,
                                   const Quantities& amounts) {
  std::vector<AllocationResult> results;
  while (const std::optional<AllocationResult> result = scheduler.FirstFit(amounts)) {
    Must(node.Prepare(absl::StrCat(result->device, "/", results.size()), {*result}));
    results.push_back(*result);
  }
  return results;
}

TEST(ResourcePool, TinySharesAreBookedAsTheCoreStepThatTheyTake) {
  // An MI300X has 38 steps of eight CUs.
  for (const auto& [settings, claims] : {std::pair{"", 33}, {"cores: shared", 20}}) {
    PoolNode node("mi300x", "hip", 1, settings);
    ModelScheduler scheduler(node.Pool());
    EXPECT_THAT(Fill(node, scheduler, Amounts(1, 1)), SizeIs(claims));
  }
}

TEST(ResourcePool, OneCoreVnpusThatLingerKeepLargerOnesOffTheirVgroups) {
  PoolNode node("310p", "ascend", 1);
  ModelScheduler scheduler(node.Pool());
  const std::vector<AllocationResult> small = Fill(node, scheduler, Amounts(1, 1));
  ASSERT_THAT(small, SizeIs(7));
  for (const int ending : {1, 3, 5}) {
    scheduler.Deallocate(small[ending]);
    node.Unprepare(absl::StrCat(small[ending].device, "/", ending));
  }
  EXPECT_THAT(scheduler.Feasible(Amounts(1, 25)), IsEmpty());
}

TEST(ResourcePool, EightP800sStayWithinTheDriversHandlesAndNoneGoesWholeToASmallClaim) {
  PoolNode node("p800", "kunlun", 8);
  ModelScheduler scheduler(node.Pool());
  const std::vector<AllocationResult> results = Fill(node, scheduler, Amounts(1, 1));
  ASSERT_THAT(results, SizeIs(24));
  EXPECT_THAT(results[15].device, EndsWith("-4-of-4"));
  EXPECT_THAT(results[23].device, EndsWith("-2-of-2"));
}

TEST(ResourcePool, AClaimWithoutAmountsWaitsForAWholeDevice) {
  for (const auto& [profile, backend] :
       {std::pair{"910b3", "ascend"}, {"max1550", "intel"}, {"h100", "nvidia"}}) {
    PoolNode node(profile, backend, 1);
    ModelScheduler scheduler(node.Pool());
    ASSERT_THAT(scheduler.Feasible({}), SizeIs(1));
    const AllocationResult slice = scheduler.FirstFit({{"memory", kGib}}).value();
    EXPECT_THAT(Must(node.Prepare("claim", {slice})).slices, SizeIs(1));
    EXPECT_THAT(scheduler.Feasible({}), IsEmpty());
    EXPECT_FALSE(scheduler.Feasible({{"memory", kGib}}).empty()) << "memory alone shares";
  }
}

TEST(ResourcePool, AmountsOfAllTheDeviceGiveItWholeUnlessItIsForSlicesOnly) {
  for (const bool sliced : {false, true}) {
    PoolNode node("mi210", "hip", 1, sliced ? "form: sliced" : "");
    ModelScheduler scheduler(node.Pool());
    EXPECT_EQ(scheduler.Feasible({}).empty(), sliced);
    const Grant grant = Must(node.Prepare("claim", {scheduler.FirstFit(Amounts(64, 100)).value()}));
    EXPECT_THAT(grant.slices, SizeIs(sliced ? 1 : 0));
  }
}

TEST(ResourcePool, MemoryIsRoundedUpTo64Mib) {
  PoolNode node("mi210", "hip");
  const AllocationResult result =
      ModelScheduler(node.Pool()).FirstFit({{"memory", 500 * kMib}, {"cores", 10}}).value();
  EXPECT_EQ(Must(node.Prepare("claim", {result})).request.containers.at(0).request,
            (Request{Mebibytes(512), 10}));
}

TEST(ResourcePool, WhatWouldSurpriseIsRefusedWithTheRemedy) {
  PoolNode node("mi210", "hip");
  const ModelScheduler scheduler(node.Pool());
  const auto prepare = [&](const Quantities& requested) {
    return node.Prepare("claim", {scheduler.Feasible(requested).at(0)});
  };
  EXPECT_THAT(prepare({{"memory", 16 * kGib}}), FailsWith("add `cores: 25`"));
  EXPECT_THAT(prepare({{"cores", 25}}), FailsWith("add `memory`"));
  EXPECT_THAT(prepare({{"slices", 1}}), FailsWith("but not \"slices\""));

  const AllocationResult good = scheduler.Feasible(Amounts(16, 25)).at(0);
  AllocationResult bad = good;
  bad.admin_access = true;
  EXPECT_THAT(node.Prepare("claim", {bad}), FailsWith("adminAccess"));
  for (const int64_t bytes : {int64_t{-1}, int64_t{1}, 65 * kGib}) {
    bad = good;
    bad.consumed["memory"] = bytes;
    EXPECT_THAT(node.Prepare("claim", {bad}), FailsWith("offers 64 GiB"));
  }
  bad.device += "-tile-0";
  EXPECT_EQ(RefusalOf(node.Prepare("claim", {bad}).status()), Refusal::kNoSuchDevice);

  node.Configure("form: whole");
  EXPECT_THAT(node.Prepare("claim", {good}), FailsWith("no longer sliced"));
}

TEST(ResourcePool, AClaimsResultsKeepTheirOrderAndLoseTheirSubrequests) {
  PoolNode node("mi210", "hip", 3);
  const ModelScheduler scheduler(node.Pool());
  std::vector<AllocationResult> results = {scheduler.Feasible(Amounts(8, 10)).at(2),
                                           scheduler.Feasible({}).at(0),
                                           scheduler.Feasible(Amounts(16, 25)).at(1)};
  results[0].request = "small/fallback";
  const Grant grant = Must(node.Prepare("claim", results));
  const std::vector<ContainerRequest>& containers = grant.request.containers;
  EXPECT_EQ(containers.at(0).name, "small");
  EXPECT_THAT(containers.at(1).whole, ElementsAre(node.devices()[0].id));
  EXPECT_EQ(grant.slices.at(containers.at(0).slice.value()).device, node.devices()[2].id);
  EXPECT_EQ(grant.slices.at(containers.at(2).slice.value()).device, node.devices()[1].id);
}

TEST(ResourcePool, ADeviceLeavesWhileTheSchedulerCouldNotCountItsClaims) {
  PoolNode node("910b3", "ascend", 1);
  Must(node.Prepare("claim", {ModelScheduler(node.Pool()).FirstFit(Amounts(16, 25)).value()}));
  EXPECT_THAT(node.Pool({}), IsEmpty());
  node.Configure("form: whole");
  EXPECT_THAT(node.Pool(), IsEmpty());
  node.Unprepare("claim");
  EXPECT_THAT(EntriesOf(node.Pool()), SizeIs(1));
}

TEST(ResourcePool, ACordonedDeviceLeavesButKeepsItsNames) {
  PoolNode node("910b3", "ascend", 1);
  const DeviceId id = node.devices().front().id;
  std::vector<std::string> names;
  for (const ResourceDevice& entry : EntriesOf(node.Pool())) names.push_back(entry.name);
  node.Cordon(id);
  EXPECT_THAT(node.Pool(), IsEmpty());
  EXPECT_THAT(names, SizeIs(7));
  EXPECT_THAT(PoolNamesOf(node.snapshot(), id), testing::UnorderedElementsAreArray(names));
}

TEST(ResourcePool, NamesAreStableAndOddTextStaysWithinTheLimits) {
  EXPECT_EQ(PoolNameOf(DeviceId("hip-1901ead3a2ecd4a6")), "hip-1901ead3a2ecd4a6");
  EXPECT_EQ(PoolNameOf(DeviceId("intel-0000-4d-00.0")), "intel-0000-4d-00-0-87f0c322");

  std::vector<Device> chips = AscendChips("910B3", 5);
  const std::string lengthy(80, 'a');
  for (size_t i = 0; const std::string& serial : {lengthy + "0", lengthy + "1", std::string("A."),
                                                  std::string("a_"), std::string("a-")}) {
    chips[i].model = std::string(63, 'm') + "\u00e9";
    chips[i++].id = DeviceId::FromSerial("ascend", serial);
  }
  const std::vector<SliceContent> pool = PoolNode("ascend", chips).Pool();
  EXPECT_THAT(ApiViolations(pool), IsEmpty());
  EXPECT_EQ(Text(EntriesOf(pool).at(0), "model"), std::string(63, 'm'));
}

std::vector<size_t> LinkGroupSizes(const PoolNode& node) {
  std::map<std::string, std::set<std::string>> groups;
  for (const ResourceDevice& entry : EntriesOf(node.Pool())) {
    groups[Text(entry, "linkGroup")].insert(Text(entry, "id"));
  }
  std::vector<size_t> sizes;
  for (const auto& [name, ids] : groups) sizes.push_back(ids.size());
  return sizes;
}

TEST(ResourcePool, ALinkGroupIsFullyMeshed) {
  EXPECT_THAT(LinkGroupSizes({"mi300x", "hip", 8}), ElementsAre(8));
  EXPECT_THAT(LinkGroupSizes({"gaudi3", "gaudi", 8}), ElementsAre(8));
  EXPECT_THAT(LinkGroupSizes({"p800", "kunlun", 8}), ElementsAre(4, 4));
  EXPECT_THAT(LinkGroupSizes({"flex170", "intel", 2}), ElementsAre(1, 1));
}

TEST(ResourcePool, WhereWholeModulesAreRequiredALinkGroupIsAModule) {
  std::vector<Device> dies = AscendChips("910C-20c", 4);
  for (Device& die : dies) {
    die.attributes.Set(ascend::kModule, die.pci_address.bus / 2).Set(ascend::kWholeModules, 1);
    for (const Device& other : dies) die.fabric_peers[other.pci_address] = 1;
  }
  PoolNode node("ascend", dies);
  EXPECT_THAT(LinkGroupSizes(node), ElementsAre(2, 2));
  const std::vector<AllocationResult> whole = ModelScheduler(node.Pool()).Feasible({});
  EXPECT_THAT(node.Prepare("claim", {whole.at(1), whole.at(2)}), FailsWith("matchAttribute"));
  EXPECT_OK(node.Prepare("claim", {whole.at(2), whole.at(3)}));
}

}  // namespace
}  // namespace accelslice::sim
