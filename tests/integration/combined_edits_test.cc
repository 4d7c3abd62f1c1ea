// What one container gets for several slices, or for slices and whole devices, from each vendor.
#include <algorithm>

#include "backends/hip/names.h"
#include "tests/integration/assertions.h"
#include "tests/integration/pool_rig.h"

namespace accelslice::sim {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::Pair;
using testing::SizeIs;

class Container {
 public:
  Container(const std::string& profile, const std::string& backend,
            const std::string& settings = "")
      : node_(profile, backend, 3, settings), scheduler_(node_.Pool()) {}

  const std::vector<Device>& devices() const { return node_.devices(); }

  // Takes the first of the device's entries that fits, after passing over `skipped` of them.
  Container& Add(size_t device, const Quantities& amounts, int skipped = 0) {
    const DeviceId id = devices().at(device).id;
    for (const AllocationResult& result : scheduler_.Feasible(amounts)) {
      if (!result.device.starts_with(PoolNameOf(id)) || skipped-- > 0) continue;
      scheduler_.Allocate(result);
      held_.emplace_back(id, Must(node_.Prepare(absl::StrCat(held_.size()), {result})).slices);
      return *this;
    }
    throw std::runtime_error("no room on " + id.str());
  }

  absl::StatusOr<ContainerEdits> Edits() const {
    std::vector<DeviceShare> shares;
    for (const auto& [id, slices] : held_) {
      shares.push_back(
          {Must(node_.snapshot().Find(id)).device, slices.empty() ? nullptr : slices.data()});
    }
    return node_.planner().CombinedEdits(shares);
  }

  // The indices of the first three devices, in the order of `key`.
  template <typename Key>
  std::vector<size_t> InOrderOf(Key key) const {
    std::vector<size_t> order = {0, 1, 2};
    std::ranges::sort(order, {}, [&](size_t index) { return key(devices()[index]); });
    return order;
  }

 private:
  PoolNode node_;
  ModelScheduler scheduler_;
  std::vector<std::pair<DeviceId, std::vector<Slice>>> held_;
};

int64_t KfdNumber(const Device& device) { return device.attributes.Number(hip::kKfdNumber); }
PciAddress Address(const Device& device) { return device.pci_address; }

std::vector<std::string> NodesOf(const ContainerEdits& edits) {
  std::vector<std::string> paths;
  for (const DeviceNode& node : edits.nodes) paths.push_back(node.container_path);
  return paths;
}

TEST(CombinedEdits, AmdMasksCountTheContainersGpusInKfdOrder) {
  Container container("mi210", "hip");
  const std::vector<size_t> gpu = container.InOrderOf(KfdNumber);
  ASSERT_LT(KfdNumber(container.devices()[gpu[0]]), KfdNumber(container.devices()[gpu[1]]));
  container.Add(gpu[2], Amounts(32, 50)).Add(gpu[1], {}).Add(gpu[0], Amounts(16, 25));
  EXPECT_EQ(Must(container.Edits()).env.at("HSA_CU_MASK"), "0:0-25;2:0-51");
  container.Add(gpu[0], Amounts(16, 25));
  const ContainerEdits edits = Must(container.Edits());
  EXPECT_EQ(edits.env.at("HSA_CU_MASK"), "0:0-51;2:0-51");
  for (const size_t index : gpu) {
    EXPECT_THAT(NodesOf(edits), IsSupersetOf(container.devices()[index].device_nodes));
  }
}

TEST(CombinedEdits, AnUnmaskedAmdSliceLiftsTheMaskOfItsGpuAndTheLeastScratchHolds) {
  Container container("mi300x", "hip", "cores: shared");
  container.Add(0, Amounts(48, 25)).Add(0, {{"memory", kGib}});
  const ContainerEdits edits = Must(container.Edits());
  EXPECT_EQ(edits.env.at("HSA_CU_MASK"), "0:0-303");
  EXPECT_EQ(edits.env.at("HSA_SCRATCH_SINGLE_LIMIT_ASYNC"), absl::StrCat(140 * kMib));
}

TEST(CombinedEdits, EachDcuHasOneVdcuFileThatCarriesItsIndex) {
  Container container("k100", "hip");
  const std::vector<size_t> dcu = container.InOrderOf(KfdNumber);
  container.Add(dcu[1], Amounts(16, 25)).Add(dcu[0], Amounts(16, 25)).Add(dcu[1], Amounts(16, 25));
  const auto vdcu = [&](int index, const char* sizes) {
    return Pair(absl::StrCat("/etc/vdev/docker/vdev", index, ".conf"),
                AllOf(HasSubstr(container.devices()[dcu[index]].pci_address.ToString()),
                      HasSubstr(sizes), HasSubstr(absl::StrCat("vdev_id: ", index))));
  };
  EXPECT_THAT(Must(container.Edits()).files, ElementsAre(vdcu(0, "cu_count: 30\nmem: 16380 MiB"),
                                                         vdcu(1, "cu_count: 60\nmem: 32760 MiB")));
  EXPECT_THAT(container.Add(dcu[2], {}).Edits(), FailsWith("no whole DCU"));
}

TEST(CombinedEdits, AVnpuStandsAloneButChipsThatAreSlicesDoNot) {
  Container container("910b3", "ascend", "form: sliced");
  EXPECT_OK(container.Add(0, Amounts(64, 100)).Add(1, Amounts(64, 100)).Edits());
  EXPECT_THAT(container.Add(2, Amounts(16, 25)).Edits(), FailsWith("no other vNPU or chip"));
}

TEST(CombinedEdits, KunlunxinFunctionsEachBringTheirNode) {
  Container container("p800", "kunlun");
  container.Add(0, Amounts(24, 25)).Add(0, Amounts(24, 25)).Add(1, {});
  EXPECT_THAT(NodesOf(Must(container.Edits())), AllOf(SizeIs(4), Contains("/dev/xpuctrl")));
}

TEST(CombinedEdits, IntelTilesAreNumberedRightThroughUnlessAShareSpansACard) {
  Container container("max1550", "intel");
  const std::vector<size_t> card = container.InOrderOf(Address);
  container.Add(card[2], Amounts(16, 10), /*skipped=*/1).Add(card[0], {});
  EXPECT_THAT(Must(container.Edits()).env, ElementsAre(Pair("ZE_AFFINITY_MASK", "0,1,3"),
                                                       Pair("ZE_FLAT_DEVICE_HIERARCHY", "FLAT")));
  container.Add(card[1], Amounts(100, 50));
  EXPECT_THAT(Must(container.Edits()).env,
              ElementsAre(Pair("ZE_AFFINITY_MASK", "0,1,2.1"),
                          Pair("ZE_FLAT_DEVICE_HIERARCHY", "COMPOSITE")));
}

TEST(CombinedEdits, IntelFunctionsEachBringTheirNodesAndLinks) {
  Container container("flex170", "intel");
  const ContainerEdits one = Must(container.Add(0, Amounts(4, 25)).Edits());
  const ContainerEdits two = Must(container.Add(0, Amounts(4, 25)).Edits());
  EXPECT_THAT(two.nodes, SizeIs(2 * one.nodes.size()));
  EXPECT_THAT(two.links, SizeIs(2 * one.links.size()));
}

TEST(CombinedEdits, GaudiListsAllItsCardsInEachVariable) {
  Container container("gaudi3", "gaudi", "form: sliced");
  container.Add(0, Amounts(1, 1)).Add(1, Amounts(1, 1));
  EXPECT_THAT(Must(container.Edits()).env.at("HABANA_VISIBLE_MODULES"),
              testing::MatchesRegex("[0-7],[0-7]"));
}

TEST(CombinedEdits, NvidiaAddsTheNodesOfEachCardAndOfEachInstance) {
  for (const auto& [profile, more_nodes] : {std::pair{"h100", 1}, {"a100-mig", 3}}) {
    Container container(profile, "nvidia");
    const ContainerEdits one = Must(container.Add(0, Amounts(10, 25)).Edits());
    const ContainerEdits two = Must(container.Add(1, Amounts(10, 25)).Edits());
    EXPECT_THAT(two.nodes, SizeIs(one.nodes.size() + more_nodes));
    EXPECT_EQ(two.mounts, one.mounts);
  }
}

TEST(CombinedEdits, AMigInstanceIsNotCombinedWithACardOutsideMig) {
  const PoolNode plain("h100", "nvidia");
  const PoolNode mig("a100-mig", "nvidia");
  const Slice instance = Must(mig.planner().Plan({Mebibytes::FromGib(5)}, {&mig.devices()[0]}, {}));
  const DeviceShare shares[] = {{&mig.devices()[0], &instance}, {&plain.devices()[0]}};
  EXPECT_THAT(mig.planner().CombinedEdits(shares), FailsWith("not in MIG mode"));
}

}  // namespace
}  // namespace accelslice::sim
