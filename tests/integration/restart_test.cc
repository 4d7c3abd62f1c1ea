// Restarts of the kubelet and of the daemon, with pods running.
#include <csignal>
#include <filesystem>

#include "tests/integration/node_test.h"

namespace accelslice::sim {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

// A node with a whole card and a slice in use, the slice by a pod with an init container.
class Restart : public NodeTest {
 protected:
  static constexpr int kRounds = 100;

  void SetUp() override {
    Start();
    whole_ = RunPod(WholePod("whole"));
    slice_ = RunPod({"slice", {Init("init", Share(16, 25)), App("main", Share(16, 25))}});
  }

  void ExpectPodsUndisturbed() {
    ASSERT_EVENTUALLY(Allocatable(), SizeIs(3));
    EXPECT_OK(kubelet().Readmit());
    EXPECT_THAT(PodsWithGrants(), ElementsAre("slice", "whole"));
    EXPECT_EQ(Must(kubelet().StartPod("whole")).at("main"), whole_);
    EXPECT_EQ(Must(kubelet().StartPod("slice")).at("main"), slice_);
  }

  std::vector<std::string> PluginSockets() {
    std::vector<std::string> sockets;
    for (const auto& entry : std::filesystem::directory_iterator(node().device_plugin_dir())) {
      if (entry.is_socket() && entry.path().filename() != "kubelet.sock") {
        sockets.push_back(entry.path());
      }
    }
    return sockets;
  }

  ContainerView whole_;
  ContainerView slice_;
};

TEST_F(Restart, RegistersAgainEachTimeTheKubeletRestarts) {
  for (int round = 0; round < kRounds && !HasFailure(); ++round) {
    Must(kubelet().Restart());
    ExpectPodsUndisturbed();
  }
}

TEST_F(Restart, RegistersAgainEachTimeItsStreamsDrop) {
  for (int round = 0; round < kRounds && !HasFailure(); ++round) {
    kubelet().plugins().DropStreams();
    ExpectPodsUndisturbed();
  }
}

TEST_F(Restart, ServesAgainEachTimeItsSocketsAreDeleted) {
  for (int round = 0; round < kRounds; ++round) {
    const int registrations = kubelet().plugins().registrations();
    for (const std::string& socket : PluginSockets()) Must(RemoveTree(socket));
    ASSERT_EVENTUALLY(kubelet().plugins().registrations(), testing::Ge(registrations + 3));
    ASSERT_EVENTUALLY(PluginSockets(), SizeIs(3));
    Must(node().AwaitReady());
  }
  ExpectPodsUndisturbed();
}

TEST_F(Restart, IsAliveButNotReadyWhileTheKubeletIsAway) {
  kubelet().Stop();
  ASSERT_EVENTUALLY(Must(node().Get("/readyz")).code, 503);
  EXPECT_EQ(Must(node().Get("/healthz")).code, 200);
  Must(kubelet().Start());
  ASSERT_EVENTUALLY(Must(node().Get("/readyz")).code, 200);
  ExpectPodsUndisturbed();
}

TEST_F(Restart, GrantsSurviveSigkill) {
  EXPECT_EQ(Must(daemon().Stop(SIGKILL)), 128 + SIGKILL);
  Must(node().StartDaemon());
  ExpectPodsUndisturbed();
  const ContainerView next = RunPod(SlicePod("next"));
  ASSERT_EQ(DeviceOf(next), DeviceOf(slice_));
  EXPECT_THAT(CusOf(next), testing::Each(testing::Not(testing::AnyOfArray(CusOf(slice_)))));
}

TEST_F(Restart, APodAdmittedBeforeSigkillStartsAfterIt) {
  Must(kubelet().Admit(SlicePod("admitted", 8, 50)));
  Must(node().StartDaemon());
  EXPECT_THAT(CusOf(Must(kubelet().StartPod("admitted")).at("main")), SizeIs(52));
}

TEST_F(Restart, ListsHeldIdsEvenWhileTheDriverHangs) {
  const api::Status before = Status();
  Must(daemon().Stop(SIGKILL));
  for (const api::Device& card : before.devices()) Must(node().Inject("hang", card.pci_address()));
  Must(kubelet().Restart());
  const std::unique_ptr<Process> hung = Must(node().Launch());
  ASSERT_EVENTUALLY(Allocatable(), Totals(1, 16, 25));
  EXPECT_OK(kubelet().Readmit());
  // A hung scan gives up in the end, so only the order shows that registering did not wait for it.
  ASSERT_EVENTUALLY(hung->Log(), HasSubstr("found hip-"));
  const std::string log = hung->Log();
  EXPECT_LT(log.find("registered "), log.find("found hip-")) << log;
}

TEST_F(Restart, SigtermEndsCleanlyAndLeavesRunningPodsTheirFiles) {
  const std::vector<std::string> files = CdiFiles();
  EXPECT_EQ(Must(daemon().Stop(SIGTERM)), 0);
  EXPECT_THAT(PluginSockets(), IsEmpty());
  EXPECT_FALSE(std::filesystem::exists(node().state_dir() + "/admin.sock"));
  EXPECT_EQ(CdiFiles(), files);
  Must(node().StartDaemon());
  ExpectPodsUndisturbed();
}

TEST_F(Restart, ASecondDaemonWaitsForTheFirstAndTakesOver) {
  const int registrations = kubelet().plugins().registrations();
  std::unique_ptr<Process> second = Must(node().Launch());
  ASSERT_EVENTUALLY(second->Log(), HasSubstr("lock"));
  ExpectPodsUndisturbed();
  EXPECT_EQ(kubelet().plugins().registrations(), registrations);

  EXPECT_EQ(Must(daemon().Stop(SIGTERM)), 0);
  Must(node().Adopt(std::move(second)));
  ExpectPodsUndisturbed();
}

using Handover = NodeTest;

TEST_F(Handover, TheDaemonMakesWayForASuccessorAndServesAgainIfThatDies) {
  Start({.profile = "mi210", .flags = {"--take-over"}});
  const ContainerView first = RunPod(SlicePod("first"));

  const std::unique_ptr<Process> successor = Must(node().Launch());
  ASSERT_EVENTUALLY(successor->Log(), HasSubstr("registered amd.com/gpu-memory-gib"));
  EXPECT_THAT(daemon().Log(), HasSubstr("making way for a successor"));
  ASSERT_EVENTUALLY(Allocatable(), Totals(7, 512, 800));
  const ContainerView second = RunPod(SlicePod("second"));
  EXPECT_EQ(DeviceOf(second), DeviceOf(first));
  EXPECT_NE(CusOf(second), CusOf(first));

  Must(successor->Stop(SIGKILL));
  ASSERT_EVENTUALLY(daemon().Log(), testing::ContainsRegex("making way.*registered"));
  ASSERT_EVENTUALLY(Must(node().Command({"status"})).output, HasSubstr("second"));
}

TEST_F(Restart, RemovesACdiFileUnderANameThatItsPodNoLongerHas) {
  const std::vector<std::string> files = CdiFiles();
  const std::string text = Must(GetFile(node().cdi_dir() + "/" + files.at(0)));
  Must(PutFile(node().cdi_dir() + "/accelslice-0123.json", text));
  Must(node().StartDaemon());
  EXPECT_EQ(CdiFiles(), files);
}

TEST_F(Restart, RebuildsAWipedCdiDirectoryWhenItStarts) {
  const std::vector<std::string> files = CdiFiles();
  Must(daemon().Stop(SIGKILL));
  Must(RemoveTree(node().cdi_dir()));
  Must(node().StartDaemon());
  ASSERT_EVENTUALLY(CdiFiles(), files);
  ExpectPodsUndisturbed();
}

TEST_F(Restart, RebuildsAWipedCdiDirectoryBeforeAContainerRestarts) {
  Must(RemoveTree(node().cdi_dir()));
  ExpectPodsUndisturbed();
}

TEST_F(Restart, RecoversGrantsFromACutOffStateFileAndKeepsIt) {
  Must(daemon().Stop(SIGKILL));
  const std::string path = node().state_dir() + "/state.json";
  std::string text = Must(GetFile(path));
  text.resize(text.size() / 2);
  Must(PutFile(path, text));

  Must(node().StartDaemon());
  EXPECT_THAT(daemon().Log(), HasSubstr("state.json.damaged"));
  EXPECT_THAT(Problems(), HasSubstr("state.json.damaged"));
  EXPECT_EQ(Must(GetFile(path + ".damaged")), text);
  // A whole card has no CDI file, so its grant comes back once the kubelet has named its pod.
  ASSERT_EVENTUALLY(PodsWithGrants(), SizeIs(2));
  ExpectPodsUndisturbed();
}

}  // namespace
}  // namespace accelslice::sim
