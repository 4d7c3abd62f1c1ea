// `accelslice cleanup`, after a daemon that has served pods.
#include <csignal>
#include <filesystem>

#include "hal/files.h"
#include "tests/integration/dra_node_test.h"

namespace accelslice::sim {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;
using testing::UnorderedElementsAre;

constexpr char kFeatures[] = "/etc/kubernetes/node-feature-discovery/features.d";

class Cleanup : public DraNodeTest {
 protected:
  CommandResult Clean(std::vector<std::string> flags = {}) {
    flags.insert(flags.begin(),
                 {"cleanup", "--host-root=" + node().host_root(), "--cdi-dir=" + node().cdi_dir(),
                  "--cgroup-root=" + node().cgroup_root(), "--plugin-registry-dir=" + RegistryDir(),
                  "--device-plugin-dir=" + node().device_plugin_dir()});
    return Must(node().Command(std::move(flags)));
  }

  void ExpectRefusal(const std::string& cause, std::vector<std::string> flags = {}) {
    const CommandResult result = Clean(std::move(flags));
    EXPECT_EQ(result.exit_status, 1);
    EXPECT_THAT(result.log, HasSubstr(cause));
  }

  void ExpectClean(std::vector<std::string> flags = {}) {
    const CommandResult result = Clean(std::move(flags));
    EXPECT_EQ(result.exit_status, 0) << result.log;
    EXPECT_THAT(CdiFiles(), IsEmpty());
    EXPECT_THAT(Must(ListDirectory(node().state_dir())), IsEmpty());
  }

  // Leaves a vNPU behind, whose pod still runs.
  void StopWithAVnpu() {
    Start({.profile = "910b3"});
    RunPod({"trainer", {App("main", {{"huawei.com/Ascend910-memory-gib", 10}})}});
    Must(daemon().Stop(SIGTERM));
    ASSERT_THAT(Partitions(), SizeIs(1));
  }

  std::vector<std::string> Partitions() {
    const HostRoot root(node().host_root());
    std::vector<std::string> partitions = Must(root.List("/dev", "vdavinci"));
    for (const std::string& card : Must(root.List("/sys/bus/pci/devices"))) {
      if (root.ReadNumber("/sys/bus/pci/devices/" + card + "/sriov_numvfs").value_or(0) > 0)
        partitions.push_back(card);
    }
    return partitions;
  }
};

TEST_F(Cleanup, WaitsForThePodsAndThenLeavesNothingOfAKilledDaemon) {
  CreateDra("mixed", "");
  fs::create_directories(node().host_root() + kFeatures);
  Must(node().StartDaemon());
  RunPod(SlicePod("amd"));
  RunPod(WholePod("whole"));
  RunPod({"ascend", {App("main", {{"huawei.com/Ascend910-memory-gib", 10}})}});
  RunPod({"intel", {App("main", {{"gpu.intel.com/i915-memory-gib", 4}})}});
  RunPod({"kunlun", {App("main", {{"kunlunxin.com/xpu-memory-gib", 24}})}});
  Must(node().Command({"cordon", Card(0)}));
  ASSERT_EVENTUALLY(Must(ListDirectory(node().host_root() + kFeatures)), ElementsAre("accelslice"));
  ExpectRefusal("a daemon listens at", {"--force"});
  Must(daemon().Stop(SIGKILL));

  for (const char* pod : {"amd", "ascend", "kunlun"}) Must(kubelet().Delete(pod));
  const CommandResult refused = Clean();
  EXPECT_EQ(refused.exit_status, 1);
  EXPECT_THAT(refused.log, AllOf(HasSubstr("intel"), HasSubstr("whole"), Not(HasSubstr("ascend"))));
  EXPECT_THAT(Partitions(), SizeIs(3));
  EXPECT_THAT(CdiFiles(), SizeIs(5));

  for (const char* pod : {"intel", "whole"}) Must(kubelet().EndProcesses(pod));
  ExpectClean();
  EXPECT_THAT(Partitions(), IsEmpty());
  EXPECT_THAT(Must(ListDirectory(node().host_root() + kFeatures)), IsEmpty());
  EXPECT_THAT(Must(ListDirectory(node().device_plugin_dir())),
              UnorderedElementsAre("kubelet.sock", "kubelet_internal_checkpoint"));
  ExpectClean();
}

TEST_F(Cleanup, RefusesWhileADaemonHoldsTheLock) {
  Start();
  ExpectRefusal("another daemon holds", {"--force", "--device-plugin-dir=" + node().cdi_dir()});
}

TEST_F(Cleanup, ByForceTakesTheSliceOfARunningPodButNobodyElsesFiles) {
  StopWithAVnpu();
  Must(PutFile(node().cdi_dir() + "/nvidia.json", "{}"));
  Must(PutFile(node().state_dir() + "/notes.txt", ""));

  const CommandResult result = Clean({"--force"});

  EXPECT_EQ(result.exit_status, 0) << result.log;
  EXPECT_THAT(result.output, HasSubstr("by force: these pods still hold devices"));
  EXPECT_THAT(Partitions(), IsEmpty());
  EXPECT_THAT(CdiFiles(), ElementsAre("nvidia.json"));
  EXPECT_THAT(Must(ListDirectory(node().state_dir())), ElementsAre("notes.txt"));
}

TEST_F(Cleanup, KeepsTheRecordOfAPartitionThatItCannotReach) {
  StopWithAVnpu();
  ExpectRefusal("cannot tell which pods run", {"--cgroup-root=" + node().cdi_dir()});
  Must(kubelet().Delete("trainer"));
  ExpectRefusal("is present on this node; --force would forget it",
                {"--host-root=" + node().cdi_dir()});
  const std::string refusal = node().host_root() + "/.sim/ascend/refuse-dcmi_set_destroy_vdevice";
  Must(PutFile(refusal, "-8005"));
  ExpectRefusal("dcmi_set_destroy_vdevice", {"--force"});

  fs::remove(refusal);
  ExpectClean();
  EXPECT_THAT(Partitions(), IsEmpty());
}

TEST_F(Cleanup, ByForceFindsTheSlicesOfADamagedStateFileInTheCdiFiles) {
  StopWithAVnpu();
  Must(kubelet().Delete("trainer"));
  Must(PutFile(node().state_dir() + "/state.json", "{"));

  ExpectRefusal("state.json is damaged");
  ExpectClean({"--force"});
  EXPECT_THAT(Partitions(), IsEmpty());
}

TEST_F(Cleanup, AsksTheApiServerWhichPodsUseAClaim) {
  StartDra();
  RunClaim("first", {{Card(0), 16, 25}});
  Bind("second", {{"first"}});
  Must(StartPod("second"));
  Must(daemon().Stop(SIGKILL));
  EndProcesses("first");
  const FileTree files = {{"/kubeconfig", api_.Kubeconfig()}};
  const std::vector<std::string> access = {"--kubeconfig=" + files.Path("/kubeconfig"),
                                           absl::StrCat("--node-name=", ControlPlane::kNodeName)};

  ExpectRefusal("cannot tell which claims are in use");
  ExpectRefusal("second still has processes", access);

  EndProcesses("second");
  ExpectClean(access);
  EXPECT_THAT(Must(ListDirectory(RegistryDir())), IsEmpty());
}

TEST_F(Cleanup, LeavesWhatOthersKeepInTheStateDirectory) {
  StopWithAVnpu();
  Must(PutFile(node().state_dir() + "/containers/storage/layer", "theirs"));
  EXPECT_EQ(Clean({"--force"}).exit_status, 0);
  EXPECT_THAT(Must(ListDirectory(node().state_dir())), ElementsAre("containers"));
  EXPECT_THAT(Must(ListDirectory(node().state_dir() + "/containers")), ElementsAre("storage"));
}

}  // namespace
}  // namespace accelslice::sim
