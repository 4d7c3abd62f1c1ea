// A mixed node's configuration: a resource for one model, disabled devices and library paths.
#include <algorithm>
#include <csignal>
#include <filesystem>

#include "absl/strings/str_replace.h"
#include "tests/integration/node_test.h"

namespace accelslice::sim {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;

constexpr char kMi100[] = "amd.com/mi100";
constexpr char kMi100Memory[] = "amd.com/mi100-memory-gib";
constexpr char kMi100Cores[] = "amd.com/mi100-core-percent";
constexpr char kNamed[] = "models: {MI100: {resource: amd.com/mi100}}\n";
constexpr char kOnlyMi100[] = "models: {MI210: {enabled: false}}\n";
constexpr char kOnlyMi100Named[] =
    "models: {MI210: {enabled: false}, MI100: {resource: amd.com/mi100}}\n";

Pod PodAsking(std::string name, Limits limits) {
  return {std::move(name), {App("main", std::move(limits))}};
}

class Models : public NodeTest {
 protected:
  // Six MI210s, and two cards that KFD reports as MI100s.
  void StartTwoModels(const std::string& config) {
    Create({.profile = "mi210", .config = QuickConfig(config)});
    int left = 2;
    for (const auto& kfd_node : std::filesystem::directory_iterator(
             node().host_root() + "/sys/class/kfd/kfd/topology/nodes")) {
      const std::string path = kfd_node.path() / "properties";
      std::string text = Must(GetFile(path));
      if (left > 0) left -= absl::StrReplaceAll({{"device_id 29711", "device_id 29580"}}, &text);
      Must(PutFile(path, text));
    }
    Must(node().StartDaemon());
  }

  void Reload(const std::string& config) {
    Must(PutFile(node().config_file(), QuickConfig(config)));
    Must(Await("the reload", [&] { return Status().config() == QuickConfig(config); }));
  }

  std::string ModelOf(const ContainerView& view) { return Device(DeviceOf(view)).model(); }
  std::string Output(const std::string& command) { return Must(node().Command({command})).output; }

  // The kubelet could restart, and the pod's container too.
  void ExpectUndisturbed(const std::string& pod, const ContainerView& view) {
    EXPECT_OK(kubelet().Readmit());
    EXPECT_EQ(Must(kubelet().StartPod(pod)).at("main"), view);
  }
};

TEST_F(Models, APodAsksForOneModelWholeOrAsASlice) {
  StartTwoModels(kNamed);
  Limits expected = Totals(6, 384, 600);
  expected.insert({{kMi100, 2}, {kMi100Memory, 128}, {kMi100Cores, 200}});
  EXPECT_EQ(Allocatable(), expected);
  EXPECT_EQ(ModelOf(RunPod(PodAsking("whole", {{kMi100, 1}}))), "MI100");
  const ContainerView slice = RunPod(PodAsking("slice", {{kMi100Memory, 16}, {kMi100Cores, 25}}));
  EXPECT_EQ(ModelOf(slice), "MI100");
  EXPECT_EQ(slice.env.at("ACCELSLICE_CORE_PERCENT"), "25");
  // Best fit would put this one beside the other slice.
  EXPECT_EQ(ModelOf(RunPod(SlicePod("other"))), "MI210");
}

TEST_F(Models, AModelHasItsOwnFormAndNameAboveTheBackendsAndARename) {
  StartTwoModels(
      "backends: {hip: {form: sliced}}\nresourceNames: {amd.com/gpu: example.com/gpu}\n"
      "models: {MI100: {form: whole, resource: amd.com/mi100}}\n");
  EXPECT_EQ(Allocatable(), (Limits{{kMi100, 2},
                                   {"example.com/gpu-memory-gib", 384},
                                   {"example.com/gpu-core-percent", 600}}));
}

TEST_F(Models, ARenameNeverGivesOutWhatPodsHoldUnderTheOldName) {
  StartTwoModels(kOnlyMi100);
  const ContainerView whole = RunPod(WholePod("whole"));
  const ContainerView slice = RunPod(SlicePod("slice", 48, 75));
  Reload(kOnlyMi100Named);
  Limits expected = Totals(1, 48, 75);
  expected.insert({{kMi100, 0}, {kMi100Memory, 16}, {kMi100Cores, 25}});
  for (const bool restart : {false, true}) {
    if (restart) Must(node().StartDaemon());
    ASSERT_EVENTUALLY(Allocatable(), expected);
    ExpectUndisturbed("whole", whole);
    ExpectUndisturbed("slice", slice);
    EXPECT_FALSE(kubelet().Admit(PodAsking("by-new-name", {{kMi100, 1}})).ok());
    EXPECT_FALSE(kubelet().Admit(WholePod("by-old-name")).ok());
  }
  Must(kubelet().Delete("whole"));
  ASSERT_EVENTUALLY(Allocatable().at(kGpu), 0);
  ASSERT_EVENTUALLY(Allocatable().at(kMi100), 1);
  EXPECT_EQ(DeviceOf(RunPod(PodAsking("heir", {{kMi100, 1}}))), DeviceOf(whole));
}

TEST_F(Models, ARenameAndALostStateFileTogetherStillLeaveACardToItsPod) {
  StartTwoModels(kOnlyMi100);
  const ContainerView whole = RunPod(WholePod("whole"));
  Must(daemon().Stop(SIGKILL));
  Must(RemoveTree(node().state_dir() + "/state.json"));
  Must(RemoveTree(node().cdi_dir()));
  Must(PutFile(node().config_file(), QuickConfig(kOnlyMi100Named)));
  Must(node().StartDaemon());
  EXPECT_EQ(Allocatable().at(kMi100), 1);
  EXPECT_OK(kubelet().Readmit());
  EXPECT_NE(DeviceOf(RunPod(PodAsking("new", {{kMi100, 1}}))), DeviceOf(whole));
  ASSERT_EVENTUALLY(PodsWithGrants(), ElementsAre("new", "whole"));
  ExpectUndisturbed("whole", whole);
}

TEST_F(Models, PodsKeepDevicesThatAreDisabledUnderThem) {
  StartTwoModels(kOnlyMi100);
  const ContainerView whole = RunPod(WholePod("whole"));
  const ContainerView slice = RunPod(SlicePod("slice"));
  Reload("models: {MI210: {enabled: false}, MI100: {enabled: false}}\n");
  for (const bool restart : {false, true}) {
    if (restart) Must(node().StartDaemon());
    ASSERT_EVENTUALLY(Allocatable(), Totals(1, 16, 25));
    ExpectUndisturbed("whole", whole);
    ExpectUndisturbed("slice", slice);
  }
  Must(kubelet().Delete("whole"));
  Must(kubelet().Delete("slice"));
  ASSERT_EVENTUALLY(PodsWithGrants(), IsEmpty());
  ASSERT_EVENTUALLY(Allocatable(), Totals(0, 0, 0));
  Reload("");
  ASSERT_EVENTUALLY(Allocatable(), Totals(8, 512, 800));
}

TEST_F(Models, ADisabledDeviceIsShownButIsNeitherListedNorAFault) {
  Start({.profile = "mi210", .config = QuickConfig("devices: {'63:00.0': {enabled: false}}\n")});
  EXPECT_EQ(Allocatable(), Totals(7, 448, 700));
  EXPECT_THAT(kubelet().plugins().Listing(kGpu), SizeIs(7));
  const api::Status status = Status();
  const std::string id =
      std::ranges::find(status.devices(), "0000:63:00.0", &api::Device::pci_address)->id();
  EXPECT_EQ(Device(id).disabled_by(), "devices.0000:63:00.0");
  EXPECT_THAT(Output("devices"), HasSubstr(id + ": disabled by devices.0000:63:00.0"));
  EXPECT_THAT(Must(node().Get("/")).body, HasSubstr("disabled by devices.0000:63:00.0"));
  EXPECT_THAT(Must(node().Get("/metrics")).body,
              HasSubstr("accelslice_device_disabled{device=\"" + id + "\"} 1"));

  Must(node().Inject("fail", "0000:63:00.0"));
  ASSERT_EVENTUALLY(Device(id).health(), "unhealthy");
  EXPECT_THAT(Output("status"),
              AllOf(HasSubstr("unhealthy,disabled"), Not(HasSubstr("Needs attention"))));
}

TEST_F(Models, AResourceWithOnlyDisabledDevicesIsLeftToAnotherPlugin) {
  Start({.profile = "mixed", .config = QuickConfig("models: {MI210: {enabled: false}}\n")});
  EXPECT_FALSE(kubelet().plugins().Registered(kGpu));
  EXPECT_FALSE(kubelet().plugins().Registered(kMemory));
  EXPECT_EQ(Allocatable().at("hygon.com/dcu"), 2);
}

TEST_F(Models, AnEntryTurnsOnOneDeviceOfABackendThatIsOff) {
  Start({.profile = "mi210",
         .config = QuickConfig(
             "backends: {hip: {enabled: false}}\ndevices: {'63:00.0': {enabled: true}}\n")});
  EXPECT_EQ(Allocatable(), Totals(1, 64, 100));
  EXPECT_EQ(Device(DeviceOf(RunPod(WholePod("pod")))).pci_address(), "0000:63:00.0");
}

TEST_F(Models, AModelThatIsOnRaisesNoProblemInAnotherBackendThatIsOff) {
  Create({.profile = "mixed",
          .config = QuickConfig(
              "backends: {ascend: {enabled: false}}\nmodels: {MI210: {enabled: true}}\n")});
  Must(RemoveTree(node().host_root() + "/usr/local/Ascend/driver"));
  Must(node().StartDaemon());
  EXPECT_EQ(Allocatable().at(kGpu), 2);
  EXPECT_THAT(Problems(), IsEmpty());
  const auto has_restarts = HasSubstr("worker_restarts_total{backend=\"ascend\"}");
  ASSERT_EVENTUALLY(Must(node().Get("/metrics")).body, Not(has_restarts));
  Reload("");
  ASSERT_EVENTUALLY(Problems(), HasSubstr("ascend: "));
  ASSERT_EVENTUALLY(Must(node().Get("/metrics")).body, has_restarts);
}

TEST_F(Models, ADisabledCardKeepsItsPartitionModeUntilItIsEnabled) {
  const std::string halves = "backends: {hip: {computePartition: DPX}}\n";
  Start({.profile = "mi300x",
         .config = QuickConfig(halves + "devices: {'43:00.0': {enabled: false}}\n")});
  ASSERT_EVENTUALLY(Allocatable().at(kGpu), 14);
  EXPECT_THAT(Status().devices(), SizeIs(15));
  EXPECT_THAT(Problems(), IsEmpty());
  Reload(halves);
  ASSERT_EVENTUALLY(Allocatable().at(kGpu), 16);
}

TEST_F(Models, AnEntryThatMatchesNothingIsNoProblemButCanBeFound) {
  StartTwoModels(
      "models: {mi100: {enabled: false}, MI210: {form: either}}\n"
      "devices: {'ff:00.0': {enabled: false}, hip-none: {enabled: false}}\n");
  EXPECT_EQ(Allocatable(), Totals(8, 512, 800));
  EXPECT_THAT(Output("status"), Not(HasSubstr("Needs attention")));
  EXPECT_THAT(Output("devices"), AllOf(HasSubstr("models.mi100 matches no device on this node"),
                                       HasSubstr("devices.0000:ff:00.0 matches no device"),
                                       HasSubstr("devices.hip-none matches no device"),
                                       Not(HasSubstr("models.MI210"))));
}

TEST_F(Models, TwoModelsOfOneVendorResourceMayShareAName) {
  StartTwoModels("models: {MI100: {resource: amd.com/cdna}, MI210: {resource: amd.com/cdna}}\n");
  EXPECT_EQ(Allocatable().at("amd.com/cdna"), 8);
  EXPECT_THAT(Problems(), IsEmpty());
}

TEST_F(Models, DevicesThatAreGivenAnotherKindsNameAreNotOffered) {
  Start({.profile = "mixed",
         .config = QuickConfig("models: {Ascend 910B3: {resource: amd.com/gpu}}\n")});
  ASSERT_EVENTUALLY(Allocatable().at(kGpu), 2);
  ASSERT_EVENTUALLY(Allocatable().at(kMemory), 128);
  EXPECT_THAT(Problems(), HasSubstr("is not offered: it cannot share amd.com/gpu with the MI210"));
  EXPECT_THAT(DeviceOf(RunPod(WholePod("pod", 2))), Not(HasSubstr("ascend")));

  Reload("models: {Ascend 910B3: {resource: x.io/big}, MI210: {resource: x.io/big}}\n");
  ASSERT_EVENTUALLY(Problems(), AllOf(HasSubstr("x.io/big with the MI210"),
                                      HasSubstr("x.io/big with the Ascend 910B3")));
  ASSERT_EVENTUALLY(Allocatable()["x.io/big"], 0);
  Reload("");
  ASSERT_EVENTUALLY(Problems(), IsEmpty());
  ASSERT_EVENTUALLY(Allocatable()["huawei.com/Ascend910"], 2);
}

// The kubelet offers the ids in a new order each time.
TEST_F(Models, AnIntegratedGpuIsGivenOnlyWhenTheCardBesideItIsTaken) {
  Start({.profile = "a770-iris"});
  const Limits one = {{"gpu.intel.com/i915", 1}};
  for (int round = 0; round < 6; ++round) {
    EXPECT_THAT(ModelOf(RunPod(PodAsking("pod", one))), HasSubstr("A770"));
    Must(kubelet().Delete("pod"));
    ASSERT_EVENTUALLY(PodsWithGrants(), IsEmpty());
  }
  RunPod(PodAsking("first", one));
  EXPECT_THAT(ModelOf(RunPod(PodAsking("second", one))), HasSubstr("0x46a6"));
}

TEST_F(Models, VendorLibrariesAreLoadedFromTheirConfiguredPaths) {
  Create({.profile = "mixed"});
  Must(MakeDirectories(node().host_root() + "/srv"));
  for (const auto& [usual, moved] : {std::pair("/usr/local/Ascend/driver", "/srv/npu"),
                                     std::pair("/usr/lib/habanalabs", "/srv/hpu")}) {
    std::filesystem::rename(node().host_root() + usual, node().host_root() + moved);
  }
  Must(node().StartDaemon());
  ASSERT_THAT(Problems(), AllOf(HasSubstr("ascend: "), HasSubstr("gaudi: ")));
  Reload("backends: {ascend: {libraryPath: /srv/npu/}, gaudi: {libraryPath: /srv/hpu}}\n");
  ASSERT_EVENTUALLY(Problems(), IsEmpty());
  ASSERT_EVENTUALLY(Allocatable()["huawei.com/Ascend910"], 2);
  EXPECT_THAT(RunPod(PodAsking("pod", {{"huawei.com/Ascend910", 1}})).mounts,
              testing::Contains(testing::Pair(testing::_, HasSubstr("/srv/npu/lib64"))));
}

}  // namespace
}  // namespace accelslice::sim
