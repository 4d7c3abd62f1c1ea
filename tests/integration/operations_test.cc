// What an operator does to a node in use: cordon a device, and change the configuration.
#include <csignal>
#include <filesystem>
#include <fstream>

#include "tests/integration/node_test.h"

namespace accelslice::sim {
namespace {

namespace fs = std::filesystem;

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;

class Cordon : public NodeTest {
 protected:
  void SetUp() override { Start({.profile = "mixed"}); }

  void Do(std::vector<std::string> command) {
    const CommandResult result = Must(node().Command(std::move(command)));
    if (result.exit_status != 0) throw std::runtime_error(result.log);
  }

  void ExpectRefused(std::vector<std::string> command, const std::string& cause) {
    const CommandResult result = Must(node().Command(std::move(command)));
    EXPECT_EQ(result.exit_status, 1);
    EXPECT_THAT(result.log, HasSubstr(cause));
  }
};

class VendorCordon : public Cordon, public testing::WithParamInterface<std::string> {};

TEST_P(VendorCordon, KeepsRunningPodsAndTakesNoNewOnesAcrossAReboot) {
  const std::string& resource = GetParam();
  const std::string memory = resource + "-memory-gib";
  const std::string unit = Allocatable().contains(memory) ? memory : resource;
  const ContainerView first = RunPod({"first", {App("main", {{unit, 1}})}});
  const api::Device card = Device(DeviceOf(first));
  EXPECT_EQ(Must(node().Command({"cordon", card.id(), "--reason=fan"})).output,
            card.id() + " cordoned\n  on it: default/first\n");
  Must(node().AwaitReady());
  EXPECT_EQ(Device(card.id()).free_memory_gib(), 0);
  const ContainerView second = RunPod({"second", {App("main", {{resource, 1}})}});
  const api::Device other = Device(DeviceOf(second));
  EXPECT_NE(other.id(), card.id());
  // An empty value, as from an unset shell variable, takes no other argument for itself.
  Do({"cordon", "--reason=", other.pci_address()});

  Must(daemon().Stop(SIGKILL));
  Must(RemoveTree(node().cdi_dir()));
  Must(node().StartDaemon());
  EXPECT_EQ(Device(card.id()).cordon_reason(), "fan");
  EXPECT_TRUE(Device(other.id()).cordoned());
  EXPECT_THAT(PodsWithGrants(), ElementsAre("first", "second"));
  EXPECT_OK(kubelet().Readmit());
  EXPECT_EQ(Must(kubelet().StartPod("first")).at("main"), first);
  EXPECT_EQ(Must(kubelet().StartPod("second")).at("main"), second);
  EXPECT_FALSE(kubelet().Admit({"third", {App("main", {{unit, 1}})}}).ok());

  Must(kubelet().Delete("first"));
  Must(kubelet().Delete("second"));
  ASSERT_EVENTUALLY(PodsWithGrants(), IsEmpty());
  ASSERT_EVENTUALLY(Allocatable().at(resource) + Allocatable().at(unit), 0);
  Do({"uncordon", card.pci_address()});
  Do({"uncordon", other.id()});
  ASSERT_EVENTUALLY(Allocatable().at(resource), 2);
  EXPECT_FALSE(Device(card.id()).cordoned());
}

INSTANTIATE_TEST_SUITE_P(, VendorCordon,
                         testing::Values(kGpu, "hygon.com/dcu", "habana.ai/gaudi",
                                         "gpu.intel.com/i915", "kunlunxin.com/xpu",
                                         "huawei.com/Ascend910"));

TEST_F(Cordon, RefusesAnUnknownDeviceAndAReasonThatIsNoShortText) {
  ExpectRefused({"cordon", "hip-nothing"}, "hip-nothing");
  ExpectRefused({"uncordon", "0000:ff:00.0"}, "0000:ff:00.0");
  ExpectRefused({"cordon", "0000:63:00.0", "--reason=\xff"}, "UTF-8");
  ExpectRefused({"cordon", "0000:63:00.0", "--reason=" + std::string(513, 'x')}, "512 bytes");
  EXPECT_EQ(Allocatable().at(kGpu), 2);
}

TEST_F(Cordon, KeepsAnyReasonAsItWasTyped) {
  const std::string id = Status().devices(0).id();
  const std::string reason = "a+b 100% %41 &device=x?#;\nforged <b>\"风扇\"</b>\\";
  Do({"cordon", id, "--reason", reason});
  EXPECT_THAT(daemon().Log(), testing::Not(HasSubstr("\nforged")));
  Must(node().StartDaemon());
  EXPECT_EQ(Device(id).cordon_reason(), reason);
}

class Reload : public NodeTest {
 protected:
  void Write(const std::string& text) { std::ofstream(node().config_file()) << text; }

  void Apply(const std::string& more) {
    Write(QuickConfig(more));
    Must(Await("the reload", [&] { return Status().config() == QuickConfig(more); }));
  }

  // As the kubelet updates a ConfigMap's volume.
  void SwapIn(const std::string& version, const std::string& text) {
    const fs::path volume = fs::path(node().config_file()).parent_path();
    Must(PutFile(volume / version / "config.yaml", text));
    fs::create_directory_symlink(version, volume / "..data_tmp");
    fs::rename(volume / "..data_tmp", volume / "..data");
  }

  // The processes that serve a backend for this node's daemon.
  int Workers(const std::string& backend) {
    int count = 0;
    for (const auto& process : fs::directory_iterator("/proc")) {
      const std::string command = GetFile(process.path() / "cmdline").value_or("");
      count += testing::Value(
          command, AllOf(HasSubstr("worker"), HasSubstr(backend), HasSubstr(node().host_root())));
    }
    return count;
  }
};

TEST_F(Reload, FollowsAConfigMapsSymlinkSwap) {
  Create({.profile = "mi210"});
  SwapIn("..1", QuickConfig());
  fs::remove(node().config_file());
  fs::create_symlink("..data/config.yaml", node().config_file());
  Must(node().StartDaemon());
  SwapIn("..2", QuickConfig("backends: {hip: {form: whole}}\n"));
  ASSERT_EVENTUALLY(Allocatable(), Totals(8, 0, 0));
  SwapIn("..3", QuickConfig());
  ASSERT_EVENTUALLY(Allocatable(), Totals(8, 512, 800));
}

TEST_F(Reload, KeepsTheLastGoodFileWhileTheFileIsBadEmptyOrMissing) {
  const std::string good = QuickConfig("backends: {hip: {form: whole}}\n");
  Start({.profile = "mi210", .config = good});
  Write(QuickConfig("backends:\n  hip:\n    form: half\n"));
  ASSERT_EVENTUALLY(Problems(), HasSubstr("line 5: backends.hip.form"));
  Write("");
  ASSERT_EVENTUALLY(Problems(), HasSubstr("is empty"));
  fs::remove(node().config_file());
  ASSERT_EVENTUALLY(Problems(), HasSubstr("No such file"));
  EXPECT_EQ(Status().config(), good);
  EXPECT_THAT(Allocatable(), SizeIs(1));
  Apply("");
  ASSERT_EVENTUALLY(Problems(), IsEmpty());
  ASSERT_EVENTUALLY(Allocatable(), Totals(8, 512, 800));
}

TEST_F(Reload, ARestartOnABadFileServesItsPodsOnTheLastGoodOne) {
  const std::string good = QuickConfig("backends: {hip: {form: whole}}\n");
  Start({.profile = "mi210", .config = good});
  const ContainerView view = RunPod(WholePod("whole"));
  ASSERT_EVENTUALLY(GetFile(node().state_dir() + "/last-good-config.yaml").value_or(""), good);
  Write(QuickConfig("evictAftr: 10s\n"));

  Must(node().StartDaemon());
  EXPECT_THAT(Problems(), AllOf(HasSubstr("last good"), HasSubstr("line 3: evictAftr")));
  EXPECT_EQ(Status().config(), good);
  EXPECT_THAT(Allocatable(), SizeIs(1));
  EXPECT_EQ(Must(kubelet().StartPod("whole")).at("main"), view);
  Apply("");
  ASSERT_EVENTUALLY(Problems(), IsEmpty());
}

TEST_F(Reload, WithoutApiAccessNamesApplyAndLabelsAreSaidNotTo) {
  Start({.profile = "mi210",
         .config = QuickConfig(R"(nodes:
  - {names: [gpu-17], backends: {hip: {form: whole}}}
  - {matchLabels: {pool: idle}, backends: {hip: {enabled: false}}}
)"),
         .flags = {"--node-name=gpu-17"}});
  EXPECT_EQ(Allocatable(), (Limits{{kGpu, 8}}));
  EXPECT_THAT(Problems(), HasSubstr("matchLabels cannot apply"));

  // The other commands go by the labels that a daemon has saved.
  const auto devices = [&] {
    return Must(node().Command(
                    {"devices", "--node-name=gpu-17", "--state-dir=" + node().state_dir()}))
        .output;
  };
  EXPECT_THAT(devices(), AllOf(HasSubstr("MI210"), HasSubstr("matchLabels cannot apply")));
  Must(PutFile(node().state_dir() + "/node-labels.json",
               R"({"version": 1, "labels": {"pool": "idle"}})"));
  EXPECT_THAT(devices(), Not(testing::AnyOf(HasSubstr("MI210"), HasSubstr("cannot apply"))));
}

TEST_F(Reload, LeavesGrantsAloneThroughAFormChangeAndARename) {
  Start();
  const ContainerView whole = RunPod(WholePod("whole"));
  const ContainerView slice = RunPod(SlicePod("slice"));
  const auto expect_undisturbed = [&] {
    EXPECT_OK(kubelet().Readmit());
    EXPECT_EQ(Must(kubelet().StartPod("whole")).at("main"), whole);
    EXPECT_EQ(Must(kubelet().StartPod("slice")).at("main"), slice);
  };
  Apply("backends: {hip: {form: whole}}\n");
  ASSERT_EVENTUALLY(Allocatable(), Totals(7, 16, 25));
  expect_undisturbed();
  Apply("backends: {hip: {form: sliced}}\n");
  ASSERT_EVENTUALLY(Allocatable(), Totals(1, 448, 700));
  expect_undisturbed();
  Apply("resourceNames: {amd.com/gpu: example.com/gpu}\n");
  ASSERT_EVENTUALLY(Allocatable()["example.com/gpu"], 6);
  ASSERT_EVENTUALLY(Allocatable()["example.com/gpu-memory-gib"], 432);
  ASSERT_EVENTUALLY(Allocatable().at(kMemory), 16);
  expect_undisturbed();
  Must(node().StartDaemon());
  expect_undisturbed();
}

TEST_F(Reload, LetsGoOfADriverAndTakesItBack) {
  Start({.profile = "mixed"});
  const std::string chips = "huawei.com/Ascend910";
  const ContainerView slice = RunPod({"slice", {App("main", {{chips + "-memory-gib", 16}})}});
  ASSERT_EQ(Workers("ascend"), 1);
  Apply("backends: {ascend: {enabled: false}}\n");
  ASSERT_EVENTUALLY(Workers("ascend"), 0);
  ASSERT_EVENTUALLY(Allocatable().at(chips), 0);
  EXPECT_EQ(Workers("gaudi"), 1);
  EXPECT_THAT(PodsWithGrants(), ElementsAre("slice"));
  EXPECT_OK(kubelet().Readmit());

  Apply("");
  ASSERT_EVENTUALLY(Allocatable().at(chips), 1);
  EXPECT_EQ(Must(kubelet().StartPod("slice")).at("main"), slice);
  ASSERT_EVENTUALLY(Problems(), IsEmpty());
}

TEST_F(Reload, ReadsABomCrlfCapitalsAndQuotedNumbersLikeACleanFile) {
  Start({.profile = "mixed"});
  Write("\xEF\xBB\xBFversion: \"1\"\r\ndevices:\r\n  0000:E3:00.0:\r\n    form: whole\r\n");
  ASSERT_EVENTUALLY(Allocatable().at(kMemory), 64);
  EXPECT_THAT(Problems(), IsEmpty());
}

}  // namespace
}  // namespace accelslice::sim
