// What the node advertises, and what each container gets.
#include <algorithm>
#include <future>
#include <map>
#include <numeric>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "tests/integration/node_test.h"

namespace accelslice::sim {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Key;
using testing::Pair;
using testing::SizeIs;
using testing::UnorderedElementsAreArray;

// Fails the test if two containers that pass through it share a compute unit.
class CuOwners {
 public:
  void AllocationRequest(const ContainerView& view) {
    for (const int cu : CusOf(view)) {
      EXPECT_TRUE(taken_[DeviceOf(view)].insert(cu).second)
          << "CU " << cu << " of " << DeviceOf(view) << " was given twice";
    }
  }
  const std::map<std::string, std::set<int>>& taken() const { return taken_; }

 private:
  std::map<std::string, std::set<int>> taken_;
};

std::string MemoryMibOf(const ContainerView& view) { return view.env.at("ACCELSLICE_MEMORY_MIB"); }

using Placement = NodeTest;

TEST_F(Placement, AdvertisesEveryCardWholeAndAsMemoryAndCores) {
  Start();
  EXPECT_EQ(Allocatable(), Totals(8, 512, 800));
}

TEST_F(Placement, PodsStartedTogetherWithEqualMemoryGetTheirOwnCores) {
  Start();
  std::map<int, std::future<ContainerView>> by_percent;
  for (int percent = 2; percent < 32; ++percent) {
    by_percent[percent] = std::async(std::launch::async, [this, percent] {
      return RunPod(SlicePod(absl::StrCat("pod-", percent), 4, percent));
    });
  }
  CuOwners owners;
  for (auto& [percent, started] : by_percent) {
    const ContainerView view = started.get();
    EXPECT_EQ(MemoryMibOf(view), "4095");
    EXPECT_THAT(CusOf(view), SizeIs(104 * percent / 100)) << percent << " percent";
    const api::Device device = Device(DeviceOf(view));
    EXPECT_THAT(device.grants(),
                Contains(AllOf(testing::Property(&api::Grant::pod, absl::StrCat("pod-", percent)),
                               testing::Property(&api::Grant::requested_core_percent, percent))));
    EXPECT_THAT(view.nodes, SizeIs(device.device_nodes_size()));
    for (const std::string& path : device.device_nodes()) {
      EXPECT_THAT(view.nodes, Contains(Pair(path, node().host_root() + path)));
    }
    owners.AllocationRequest(view);
  }
}

// The stand-in kubelet, like the real one, takes no message over 4 MiB.
TEST_F(Placement, SixteenCardsOf192GibFitTheKubeletsMessageLimit) {
  Start({.profile = "mi300x-16"});
  EXPECT_EQ(Allocatable(), Totals(16, 16 * 192, 1600));
  EXPECT_EQ(MemoryMibOf(RunPod(SlicePod("largest", 192, 100))), "196592");
}

TEST_F(Placement, FiftyPodsGetTheirOwnMemoryWhileOneOfThemCrashLoops) {
  Start({.profile = "mi300x-16"});
  const auto name_of = [](int gib) { return absl::StrCat("pod-", gib); };
  std::vector<int> sizes(50);
  std::iota(sizes.begin(), sizes.end(), 1);
  std::ranges::shuffle(sizes, std::mt19937(1));
  std::map<int, std::shared_future<ContainerView>> by_gib;
  for (const int gib : sizes) {
    by_gib[gib] = std::async(std::launch::async,
                             [=, this] { return RunPod(SlicePod(name_of(gib), gib, 3)); });
  }
  const std::string looping = name_of(sizes[0]);
  const ContainerView first_run = by_gib[sizes[0]].get();
  CuOwners owners;
  for (const auto& [gib, started] : by_gib) {
    Must(kubelet().EndProcesses(looping));
    const ContainerView& view = started.get();
    EXPECT_EQ(Must(kubelet().StartPod(looping)).at("main"), first_run);

    EXPECT_EQ(std::stoi(MemoryMibOf(view)), 196592 * gib / 192);
    const api::Device device = Device(DeviceOf(view));
    EXPECT_THAT(device.grants(), Contains(testing::Property(&api::Grant::pod, name_of(gib))));
    EXPECT_THAT(view.nodes, SizeIs(device.device_nodes_size()));
    for (const std::string& path : device.device_nodes()) EXPECT_TRUE(view.nodes.contains(path));
    owners.AllocationRequest(view);
  }
}

class EachProfile : public NodeTest, public testing::WithParamInterface<std::string> {};

TEST_P(EachProfile, FourQuartersFillOneCard) {
  Start({.profile = GetParam()});
  const int quarter = Status().devices(0).nominal_memory_gib() / 4;
  CuOwners owners;
  for (const char* name : {"a", "b", "c", "d"})
    owners.AllocationRequest(RunPod(SlicePod(name, quarter, 25)));
  ASSERT_THAT(owners.taken(), SizeIs(1));
  const std::string card = owners.taken().begin()->first;
  EXPECT_EQ(Device(card).free_memory_gib(), 0);
  EXPECT_NE(DeviceOf(RunPod(SlicePod("e", 1, 1))), card);
}

INSTANTIATE_TEST_SUITE_P(, EachProfile, testing::Values("mi210", "mi300x"),
                         [](const auto& info) { return info.param; });

TEST_F(Placement, MixedQuartersAndHalvesFillEightP800sAndShareNoFunction) {
  Start({.profile = "p800"});
  std::map<std::string, int> gib_by_card;
  std::set<std::string> functions;
  for (int i = 0; i < 24; ++i) {
    const int gib = i % 3 == 1 ? 48 : 24;
    ContainerView view =
        RunPod({absl::StrCat("pod-", i), {App("main", {{"kunlunxin.com/xpu-memory-gib", gib}})}});
    gib_by_card[DeviceOf(view)] += gib;
    view.nodes.erase("/dev/xpuctrl");
    ASSERT_THAT(view.nodes, SizeIs(1));
    const std::string& function = view.nodes.begin()->second;
    EXPECT_TRUE(functions.insert(function).second) << function << " was given twice";
  }
  EXPECT_THAT(gib_by_card, AllOf(SizeIs(8), testing::Each(Pair(testing::_, 96))));
}

TEST_F(Placement, MemoryAloneBringsTheSameFractionOfTheCores) {
  Start();
  const ContainerView view = RunPod({"half", {App("main", {{kMemory, 32}})}});
  EXPECT_EQ(MemoryMibOf(view), "32760");
  EXPECT_THAT(view.env, Contains(Pair("ACCELSLICE_CORE_PERCENT", "50")));
}

TEST_F(Placement, ASlicedCardIsNotAdvertisedWholeUntilItsPodEnds) {
  Start();
  const std::string card = DeviceOf(RunPod(SlicePod("slice")));
  ASSERT_EVENTUALLY(Allocatable(), Totals(7, 512, 800));
  EXPECT_FALSE(kubelet().plugins().Listing(kGpu)[card].healthy);
  ASSERT_EVENTUALLY(kubelet().plugins().Listing(kGpu).contains(card), false);
  Must(kubelet().Delete("slice"));
  ASSERT_EVENTUALLY(Allocatable(), Totals(8, 512, 800));
}

TEST_F(Placement, AWholeCardIsNotSlicedUntilItsPodEnds) {
  Start();
  RunPod(WholePod("whole"));
  ASSERT_EVENTUALLY(Allocatable(), Totals(8, 448, 700));
  Must(kubelet().Delete("whole"));
  ASSERT_EVENTUALLY(Allocatable(), Totals(8, 512, 800));
}

TEST_F(Placement, ACardIsNotGivenInBothFormsWhenBothPodsPassedAdmission) {
  Start();
  Must(kubelet().Admit(WholePod("whole", 8)));
  Must(kubelet().Admit(SlicePod("slice")));
  EXPECT_NE(kubelet().StartPod("slice").ok(), kubelet().StartPod("whole").ok());
  EXPECT_THAT(PodsWithGrants(), SizeIs(1));
}

TEST_F(Placement, OnlyTheContainerThatAskedGetsTheSliceInAnyPosition) {
  Start();
  const std::vector<Container> idle = {Init("i1"),    Sidecar("s1"), Init("i2"),
                                       Sidecar("s2"), App("a1"),     App("a2")};
  for (size_t position = 0; position < idle.size(); ++position) {
    Pod pod{"asked-by-" + idle[position].name, idle};
    pod.containers[position].limits = Share(16, 25);
    for (const auto& [name, view] : Must(kubelet().Run(pod))) {
      if (name == idle[position].name) {
        EXPECT_EQ(MemoryMibOf(view), "16380") << pod.name;
        // Not by its pod, whose name is unknown if only an init container asks.
        EXPECT_THAT(
            Must(node().Get("/metrics")).body,
            HasSubstr(absl::StrFormat(R"(container="%s",device="%s")", name, DeviceOf(view))));
        EXPECT_THAT(Device(DeviceOf(view)).grants(),
                    Contains(testing::Property(&api::Grant::container, name)));
      } else {
        EXPECT_THAT(view.nodes, IsEmpty()) << pod.name << "/" << name;
      }
    }
  }
}

TEST_F(Placement, SidecarsAndAppContainersEachGetTheirOwnSlice) {
  Start();
  const PodView pod = Must(kubelet().Run(
      {"pod", {Sidecar("side", Share(4, 25)), App("a", Share(8, 25)), App("b", Share(16, 25))}}));
  EXPECT_EQ(MemoryMibOf(pod.at("side")), "4095");
  EXPECT_EQ(MemoryMibOf(pod.at("a")), "8190");
  EXPECT_EQ(MemoryMibOf(pod.at("b")), "16380");
  CuOwners owners;
  for (const auto& [name, view] : pod) owners.AllocationRequest(view);
}

TEST_F(Placement, InitContainersBorrowTheAppContainersSliceAndAreChargedOnce) {
  Start();
  const PodView pod = Must(kubelet().Run(
      {"pod", {Init("a", Share(32, 25)), Init("b", Share(8, 25)), App("main", Share(16, 25))}}));
  EXPECT_EQ(MemoryMibOf(pod.at("main")), "32760");
  // Their mounts differ, since each container has limiter files of its own.
  for (const char* init : {"a", "b"}) {
    EXPECT_EQ(pod.at(init).env, pod.at("main").env);
    EXPECT_EQ(pod.at(init).nodes, pod.at("main").nodes);
  }
  const api::Device device = Device(DeviceOf(pod.at("main")));
  EXPECT_EQ(device.free_memory_gib(), 32);
  std::map<std::string, std::string> lenders;
  for (const api::Grant& grant : device.grants())
    lenders[grant.container()] = grant.borrowed_from();
  EXPECT_THAT(lenders, ElementsAre(Pair("a", "main"), Pair("b", "main"), Pair("main", "")));
}

TEST_F(Placement, AnInitContainerNeverBorrowsASidecarsSlice) {
  Start();
  const PodView pod = Must(kubelet().Run(
      {"pod", {Sidecar("side", Share(16, 25)), Init("init", Share(16, 25)), App("main")}}));
  CuOwners owners;
  owners.AllocationRequest(pod.at("side"));
  owners.AllocationRequest(pod.at("init"));
}

TEST_F(Placement, AnInitContainerSharesAWholeCardWithTheAppContainer) {
  Start();
  const PodView pod =
      Must(kubelet().Run({"pod", {Init("init", {{kGpu, 1}}), App("main", {{kGpu, 1}})}}));
  EXPECT_EQ(pod.at("init"), pod.at("main"));
  EXPECT_THAT(pod.at("main").nodes, Contains(Key("/dev/kfd")));
}

TEST_F(Placement, APodThatFitsNoSingleCardWaitsUntilThereIsRoom) {
  Start();
  for (int i = 0; i < 8; ++i) RunPod(SlicePod(absl::StrCat("tenant-", i), 44, 25));
  EXPECT_THAT(kubelet().Run(SlicePod("large", 30, 25)),
              AllOf(FailsWith("no device has 30 GiB"), FailsWith("most: 20 GiB")));
  EXPECT_THAT(Status().waiting(), ElementsAre(testing::Property(&api::WaitingPod::pod, "large")));
  EXPECT_FALSE(Status().waiting(0).stuck());
  EXPECT_THAT(Status().calls(), testing::Each(testing::Property(&api::Call::errors, 0)));
  EXPECT_THAT(Must(node().Command({"doctor"})).output,
              testing::HasSubstr("default/large has waited since"));

  Must(kubelet().Delete("tenant-3"));
  ASSERT_EVENTUALLY(kubelet().StartPod("large").status(), absl::OkStatus());
  EXPECT_THAT(Status().waiting(), IsEmpty());
}

TEST_F(Placement, RefusesCoresAloneAndWholePlusSliceAndShowsTheRightForm) {
  Start();
  EXPECT_THAT(kubelet().Run({"cores", {App("main", {{kCores, 25}})}}), FailsWith(kMemory));
  EXPECT_THAT(kubelet().Run({"both", {App("main", {{kGpu, 1}, {kMemory, 16}})}}),
              AllOf(FailsWith("either"), FailsWith(" or ")));
  EXPECT_THAT(PodsWithGrants(), IsEmpty());
}

// The simulated cards of each NUMA node form one XGMI hive.
TEST_F(Placement, SeveralWholeCardsComeFromOneHive) {
  Start();
  const auto hives_of = [&](const Pod& pod) {
    std::set<int> hives;
    const std::vector<std::string> ids = absl::StrSplit(DeviceOf(RunPod(pod)), ',');
    EXPECT_THAT(ids, SizeIs(pod.containers[0].limits.at(kGpu)));
    for (const std::string& id : ids) hives.insert(Device(id).numa_node());
    return hives;
  };
  const std::set<int> broken_hive = hives_of(WholePod("two", 2));
  EXPECT_THAT(broken_hive, SizeIs(1));
  EXPECT_EQ(hives_of(WholePod("one", 1)), broken_hive);
  EXPECT_THAT(hives_of(WholePod("four", 4)), SizeIs(1));
}

TEST_F(Placement, WholeCardsCarryTheirNumaNode) {
  Start();
  std::multiset<int> numa_nodes;
  for (const auto& [id, listed] : kubelet().plugins().Listing(kGpu)) {
    EXPECT_EQ(listed.numa_node, Device(id).numa_node());
    numa_nodes.insert(listed.numa_node);
  }
  EXPECT_THAT(numa_nodes, ElementsAre(0, 0, 0, 0, 1, 1, 1, 1));
}

TEST_F(Placement, ARenamedResourceIsServedUnderItsNewNamesOnly) {
  Start({.profile = "mi210", .config = QuickConfig("resourceNames: {amd.com/gpu: example.com/x}")});
  EXPECT_THAT(Allocatable(),
              UnorderedElementsAreArray(Limits{{"example.com/x", 8},
                                               {"example.com/x-memory-gib", 512},
                                               {"example.com/x-core-percent", 800}}));
  EXPECT_EQ(MemoryMibOf(RunPod({"pod", {App("main", {{"example.com/x-memory-gib", 16}})}})),
            "16380");
}

TEST_F(Placement, ADevicesFormOverridesItsBackends) {
  Start({.profile = "mi210",
         .config = QuickConfig("backends: {hip: {form: whole}}\n"
                               "devices: {'0000:63:00.0': {form: sliced}}")});
  EXPECT_EQ(Allocatable(), Totals(7, 64, 100));
  EXPECT_EQ(Device(DeviceOf(RunPod(SlicePod("pod")))).pci_address(), "0000:63:00.0");
}

TEST_F(Placement, ADisabledBackendAdvertisesNothing) {
  Start({.profile = "mi210", .config = QuickConfig("backends: {hip: {enabled: false}}")});
  EXPECT_THAT(Allocatable(), IsEmpty());
}

using ImpliedCores = NodeTest;

TEST_F(ImpliedCores, AreCutOnlyWhenNoCardHasThemAll) {
  Start();
  const std::string crowded = DeviceOf(RunPod(SlicePod("greedy", 1, 90)));
  const ContainerView first = RunPod({"first", {App("main", {{kMemory, 48}})}});
  EXPECT_NE(DeviceOf(first), crowded);
  EXPECT_THAT(CusOf(first), SizeIs(78));

  RunPod(WholePod("rest", 6));
  const ContainerView second = RunPod({"second", {App("main", {{kMemory, 63}})}});
  EXPECT_EQ(DeviceOf(second), crowded);
  EXPECT_THAT(CusOf(second), SizeIs(11));
}

}  // namespace
}  // namespace accelslice::sim
