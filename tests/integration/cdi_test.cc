// CDI files on their way to the container runtime: when a start waits, when it fails, and what
// whole devices gain from them.
#include <csignal>
#include <filesystem>
#include <future>
#include <nlohmann/json.hpp>

#include "tests/integration/node_test.h"

namespace accelslice::sim {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;

using PendingStart = std::future<absl::StatusOr<PodView>>;

bool HasReturned(const PendingStart& start) {
  return start.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

// A node as after a reboot: a sliced pod has its grant but no CDI file, and the daemon is down.
// The runtime is paused, and the daemon will wait for it as long as the setting allows.
class BusyRuntime : public NodeTest {
 protected:
  void SetUp() override {
    Start();
    slice_ = RunPod(SlicePod("slice"));
    Must(daemon().Stop(SIGKILL));
    Must(RemoveTree(PathOf(CdiFiles().at(0))));
    ASSERT_EVENTUALLY(kubelet().runtime().CachedFiles(), IsEmpty());
    kubelet().runtime().Pause();
    Must(PutFile(node().config_file(),
                 QuickConfig("cdiSettleTime: 10s\ncdiForWholeDevices: false\n")));
  }

  std::string PathOf(const std::string& file) { return node().cdi_dir() + "/" + file; }

  // Leaves out drafts. Listing opens no file, so the daemon does not take it for the runtime.
  std::vector<std::string> SpecFiles() {
    std::vector<std::string> files = CdiFiles();
    std::erase_if(files, [](const std::string& file) { return !file.ends_with(".json"); });
    return files;
  }

  PendingStart BeginStart(const std::string& pod) {
    return std::async(std::launch::async, [this, pod] { return kubelet().StartPod(pod); });
  }

  // Whole cards get no CDI file here, and each takes the daemon more work than a restarted slice.
  void RunWholePods() {
    for (const char* name : {"a", "b", "c"}) RunPod(WholePod(name));
  }

  ContainerView slice_;
};

TEST_F(BusyRuntime, AContainerWaitsUntilTheRuntimeHasReadItsRestoredFile) {
  Must(node().StartDaemon());
  ASSERT_EVENTUALLY(SpecFiles(), SizeIs(1));

  PendingStart start = BeginStart("slice");
  RunWholePods();
  EXPECT_FALSE(HasReturned(start));

  kubelet().runtime().Resume();
  EXPECT_EQ(Must(start.get()).at("main"), slice_);
}

// If only the setting ended the waits, the older one would end first.
TEST_F(BusyRuntime, AContainerWhoseFileIsReadOvertakesOneWhoseOlderFileIsNot) {
  Must(kubelet().Delete("slice"));
  Must(node().StartDaemon());
  ASSERT_EVENTUALLY(PodsWithGrants(), IsEmpty());
  ASSERT_EVENTUALLY(CdiFiles(), IsEmpty());

  // With one resource, a pod's start is one call and one wait.
  Must(kubelet().Admit({"older", {App("main", {{kMemory, 16}})}}));
  PendingStart older = BeginStart("older");
  ASSERT_EVENTUALLY(SpecFiles(), SizeIs(1));
  const std::string older_file = PathOf(SpecFiles().at(0));
  std::filesystem::rename(older_file, older_file + ".hidden");

  Must(kubelet().Admit({"newer", {App("main", {{kMemory, 16}})}}));
  PendingStart newer = BeginStart("newer");
  ASSERT_EVENTUALLY(SpecFiles(), SizeIs(1));
  kubelet().runtime().Resume();
  EXPECT_OK(newer.get().status());
  EXPECT_FALSE(HasReturned(older));

  std::filesystem::rename(older_file + ".hidden", older_file);
  EXPECT_OK(older.get().status());
}

using CdiDirectory = NodeTest;

TEST_F(CdiDirectory, AStartFailsAtTheDefaultLimitAndIsRetriedIfTheRuntimeIsSlower) {
  Start();
  RunPod(SlicePod("first"));
  kubelet().runtime().Pause();
  EXPECT_THAT(kubelet().Run(SlicePod("second")).status().ToString(), HasSubstr("unresolvable"));
  kubelet().runtime().Resume();
  EXPECT_OK(kubelet().StartPod("second").status());
}

TEST_F(CdiDirectory, ThatIsUnusableFailsAStartAndLeavesNoGrant) {
  Start();
  Must(PutFile(node().cdi_dir(), "not a directory"));
  EXPECT_THAT(kubelet().Run(SlicePod("slice")).status().ToString(), HasSubstr(node().cdi_dir()));
  EXPECT_THAT(PodsWithGrants(), IsEmpty());

  Must(daemon().Stop(SIGKILL));
  Must(node().StartDaemon());
  EXPECT_THAT(PodsWithGrants(), IsEmpty());

  Must(RemoveTree(node().cdi_dir()));
  EXPECT_OK(kubelet().StartPod("slice").status());
  EXPECT_THAT(PodsWithGrants(), ElementsAre("slice"));
}

// Each vendor's variable that makes its own container runtime add devices.
const std::map<std::string, std::string> kGuardsByResource = {
    {"amd.com/gpu", "AMD_VISIBLE_DEVICES"},
    {"habana.ai/gaudi", "HABANA_VISIBLE_DEVICES"},
    {"huawei.com/Ascend910", "ASCEND_VISIBLE_DEVICES"},
    {"hygon.com/dcu", "DCU_VISIBLE_DEVICES"},
    {"kunlunxin.com/xpu", "CXPU_VISIBLE_DEVICES"}};

class WholeDevice : public NodeTest {
 protected:
  ContainerView RunWith(const std::string& resource, std::map<std::string, std::string> env = {}) {
    Container main = App("main", {{resource, 1}});
    main.env = std::move(env);
    return RunPod({resource, {main}});
  }

  // The host's hook makes Gaudi's specs complete.
  void StartMixedWithoutHook(const std::string& config = "") {
    Create({.profile = "mixed", .config = QuickConfig(config)});
    Must(RemoveTree(node().host_root() + "/usr/bin/habana-container-hook"));
    Must(node().StartDaemon());
  }

  std::vector<nlohmann::json> SpecEdits() {
    std::vector<nlohmann::json> edits;
    for (const std::string& file : CdiFiles()) {
      const std::string text = Must(GetFile(node().cdi_dir() + "/" + file));
      edits.push_back(nlohmann::json::parse(text).at("containerEdits"));
    }
    return edits;
  }

  // The doctor's text.
  std::string Doctor() { return Must(node().Command({"doctor"})).output; }
};

TEST_F(WholeDevice, KeepsItsGuardAgainstThePodsOwnVariable) {
  StartMixedWithoutHook();
  for (const auto& [resource, guard] : kGuardsByResource) {
    const ContainerView view =
        RunWith(resource, {{guard, "all"}, {"HABANA_VISIBLE_MODULES", "own"}});
    EXPECT_THAT(view.env.at(guard), testing::MatchesRegex("void|[0-9]")) << resource;
    EXPECT_EQ(view.env.at("HABANA_VISIBLE_MODULES"), "own");
  }
  Pod slice = SlicePod("slice");
  slice.containers[0].env["AMD_VISIBLE_DEVICES"] = "all";
  EXPECT_EQ(RunPod(slice).env.at("AMD_VISIBLE_DEVICES"), "void");
}

// CDI would replace the pod's own volume at such a path, and the node's group.
TEST_F(WholeDevice, HasASpecThatRepeatsNoMountOrNodeOfAllocate) {
  StartMixedWithoutHook();
  size_t mounts = 0;
  for (const auto& [resource, guard] : kGuardsByResource) mounts += RunWith(resource).mounts.size();
  EXPECT_GT(mounts, 0);
  ASSERT_THAT(SpecEdits(), SizeIs(kGuardsByResource.size()));
  for (const nlohmann::json& edits : SpecEdits()) {
    EXPECT_FALSE(edits.contains("mounts") || edits.contains("deviceNodes")) << edits;
  }
}

TEST_F(WholeDevice, StartsOnARuntimeThatReadsNoSpecIfTheSettingIsOff) {
  StartMixedWithoutHook("cdiForWholeDevices: false\n");
  kubelet().runtime().Pause();
  for (const auto& [resource, guard] : kGuardsByResource) {
    EXPECT_TRUE(RunWith(resource).env.contains(guard)) << resource;
  }
  EXPECT_THAT(RunWith("gpu.intel.com/i915").nodes, Not(IsEmpty()));
  EXPECT_FALSE(std::filesystem::exists(node().cdi_dir()) && !CdiFiles().empty());
}

TEST_F(WholeDevice, KeepsTheHookThatItNeedsIfTheSettingIsOff) {
  for (const auto& [profile, resource] :
       {std::pair("gaudi3", "habana.ai/gaudi"), std::pair("h100", "nvidia.com/gpu")}) {
    Start({.profile = profile,
           .config =
               QuickConfig("cdiForWholeDevices: false\nbackends: {nvidia: {enabled: true}}\n")});
    RunWith(resource);
    EXPECT_EQ(SpecEdits().at(0).at("hooks").size(), 1) << resource;
  }
}

TEST_F(WholeDevice, OfTwoResourcesHaveTheirLinksInOneDirectory) {
  Start({.profile = "a770-iris"});
  const api::Status status = Status();
  const std::string config = "models: {" + status.devices(0).model() + ": {resource: x.io/gpu}}\n";
  Start({.profile = "a770-iris", .config = QuickConfig(config)});

  const ContainerView view =
      RunPod({"both", {App("main", {{"gpu.intel.com/i915", 1}, {"x.io/gpu", 1}})}});
  ASSERT_THAT(view.nodes, SizeIs(4));
  // Whichever spec the runtime applies last gives the directory.
  ASSERT_THAT(SpecEdits(), SizeIs(2));
  for (const nlohmann::json& edits : SpecEdits()) {
    std::set<std::string> targets;
    const std::string links = edits.at("mounts").at(0).at("hostPath");
    for (const auto& link : std::filesystem::directory_iterator(links)) {
      targets.insert(("/dev/dri/by-path" / std::filesystem::read_symlink(link)).lexically_normal());
    }
    for (const auto& [path, host_path] : view.nodes) EXPECT_THAT(targets, testing::Contains(path));
  }
}

TEST_F(WholeDevice, OfEveryVendorStartsWithItsNodesOnARuntimeWithoutCdi) {
  Start({.profile = "mixed"});
  kubelet().runtime().DisableCdi();
  std::set<std::string> resources;
  const api::Status status = Status();
  for (const api::Device& device : status.devices()) resources.insert(device.resource());
  ASSERT_THAT(resources, SizeIs(6));
  for (const std::string& resource : resources) {
    const ContainerView view = RunWith(resource);
    const api::Device device = Device(DeviceOf(view));
    for (const std::string& path : device.device_nodes()) {
      EXPECT_TRUE(view.nodes.contains(path)) << path;
    }
    if (kGuardsByResource.contains(resource)) {
      EXPECT_TRUE(view.env.contains(kGuardsByResource.at(resource))) << resource;
    }
  }
  EXPECT_EQ(DeviceOf(RunPod(SlicePod("slice"))), "unbound");
}

TEST_F(WholeDevice, WhoseNodesAreClosedToOtherUsersGetsARemedyFromTheDoctor) {
  Create({.profile = "mixed"});
  const std::string containerd = node().host_root() + "/etc/containerd/config.toml";
  Must(PutFile(containerd, "version = 3\n"));
  EXPECT_THAT(Doctor(), ContainsRegex("permissions +ok"));

  // Only Gaudi's nodes come through CDI, with its hook.
  for (const char* path : {"/dev/kfd", "/dev/accel/accel0"}) {
    std::filesystem::permissions(node().host_root() + path, std::filesystem::perms{0660});
  }
  EXPECT_THAT(Doctor(), AllOf(ContainsRegex("warning +/dev/kfd has mode 0660.* whole amd.com/gpu"),
                              HasSubstr("whole hygon.com/dcu"), HasSubstr("supplementalGroups"),
                              Not(HasSubstr("whole habana.ai/gaudi"))));

  const std::string section = "version = 3\n[plugins.'io.containerd.cri.v1.runtime']\n";
  Must(PutFile(containerd, section + "enable_cdi = false\n"));
  EXPECT_THAT(Doctor(), HasSubstr("whole habana.ai/gaudi"));
  Must(PutFile(containerd, section + "device_ownership_from_security_context = true\n"));
  EXPECT_THAT(Doctor(), ContainsRegex("permissions +ok"));
}

}  // namespace
}  // namespace accelslice::sim
