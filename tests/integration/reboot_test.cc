// A node of every vendor goes through a restart of the kubelet, and through a reboot.
#include <netinet/in.h>
#include <sys/socket.h>

#include <csignal>
#include <filesystem>

#include "hal/files.h"
#include "tests/integration/node_test.h"
#include "tests/unit/file_tree.h"

namespace accelslice::sim {
namespace {

namespace fs = std::filesystem;

// Keeps a port of 127.0.0.1 to itself, and refuses every connection to it.
class DeadApiServer {
 public:
  DeadApiServer() {
    sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    if (bind(socket_.get(), generic, size) != 0 || getsockname(socket_.get(), generic, &size) != 0)
      Must(ErrnoError("bind to", "127.0.0.1"));
    Must(
        PutFile(kubeconfig(), absl::StrCat("current-context: c\n"
                                           "contexts: [{name: c, context: {cluster: c, user: u}}]\n"
                                           "users: [{name: u, user: {token: t}}]\n"
                                           "clusters: [{name: c, cluster: {server: "
                                           "'https://127.0.0.1:",
                                           ntohs(address.sin_port), "'}}]")));
  }

  std::string kubeconfig() const { return files_.Path("/kubeconfig"); }

 private:
  FileDescriptor socket_{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  FileTree files_;
};

// Each vendor has a pod with a whole card and, unless it is Gaudi, one with a slice.
class EveryVendor : public NodeTest {
 protected:
  void SetUp() override {
    Start({.profile = "mixed", .flags = {"--node-name=n", "--kubeconfig=" + api_.kubeconfig()}});
    const api::Status status = Status();
    for (const api::Device& card : status.devices()) {
      const std::string& whole = card.resource();
      if (pods_.contains(whole)) continue;
      pods_[whole] = RunPod({whole, {App("main", {{whole, 1}})}});
      if (card.form() == "whole") continue;
      const std::string memory = whole + "-memory-gib";
      const Limits quarter = {{memory, card.nominal_memory_gib() / 4}};
      pods_[memory] = RunPod({memory, {Init("init", quarter), App("main", quarter)}});
    }
    ASSERT_THAT(pods_, testing::SizeIs(11));
  }

  // When each device node of the pods was made. A node that is missing has no entry.
  std::map<std::string, fs::file_time_type> PodsNodes() const {
    std::map<std::string, fs::file_time_type> nodes;
    for (const auto& [name, view] : pods_) {
      for (const auto& [inside, on_host] : view.nodes) {
        if (fs::exists(on_host)) nodes[on_host] = fs::last_write_time(on_host);
      }
    }
    return nodes;
  }

  // Leaves a node on which no driver has been loaded yet.
  void CutPower() {
    Must(daemon().Stop(SIGKILL));
    kubelet().Stop();
    for (const auto& [name, view] : pods_) Must(kubelet().EndProcesses(name));
    Must(RemoveTree(node().cdi_dir()));
    Must(RemoveTree(node().host_root()));
    fs::create_directory(node().host_root());
  }

  void ExpectPodsReadmittedWithWhatTheyHad() {
    Must(node().AwaitReady());
    EXPECT_OK(kubelet().Readmit());
    for (const auto& [name, view] : pods_) {
      EXPECT_EQ(Must(kubelet().StartPod(name)).at("main"), view) << name;
      for (const auto& paths : {view.nodes, view.mounts}) {
        for (const auto& [inside, on_host] : paths) EXPECT_TRUE(fs::exists(on_host)) << on_host;
      }
    }
  }

  DeadApiServer api_;
  std::map<std::string, ContainerView> pods_;  // By name.
};

TEST_F(EveryVendor, AKubeletRestartKeepsEveryIdAndDestroysNoSlice) {
  const auto nodes = PodsNodes();
  Must(kubelet().Restart());
  ExpectPodsReadmittedWithWhatTheyHad();
  EXPECT_EQ(PodsNodes(), nodes);
}

TEST_F(EveryVendor, ARebootWithTheApiServerDownRemakesSlicesBeforeContainersStart) {
  const size_t nodes = PodsNodes().size();
  CutPower();
  Must(node().Install("mixed"));
  ASSERT_LT(PodsNodes().size(), nodes) << "the reboot has left the slices' nodes";

  // As a host service, the daemon is up before the kubelet.
  std::unique_ptr<Process> service = Must(node().Launch());
  ASSERT_EVENTUALLY(service->Log(), testing::HasSubstr("listening on"));
  Must(kubelet().Start());
  Must(node().Adopt(std::move(service)));
  ExpectPodsReadmittedWithWhatTheyHad();
}

TEST_F(EveryVendor, AwaitingTheRegistrationLetsTheKubeletAdmitEveryPodBeforeAnyDriverHasCome) {
  CutPower();
  Must(kubelet().Start());
  const std::unique_ptr<Process> gate = Must(node().Launch("await-registration"));
  ASSERT_EVENTUALLY(gate->Output(), testing::HasSubstr("to list amd.com/gpu, amd.com/gpu-memory"));

  // A daemon that runs and calls is not enough.
  kubelet().plugins().RefuseRegistrations(true);
  std::unique_ptr<Process> service = Must(node().Launch());
  ASSERT_EVENTUALLY(service->Log(), testing::HasSubstr("failed to dial device plugin"));
  EXPECT_EQ(gate->ExitStatus(), std::nullopt);

  kubelet().plugins().RefuseRegistrations(false);
  EXPECT_EQ(Must(gate->Wait()), 0);
  EXPECT_OK(kubelet().Readmit());

  Must(node().Install("mixed"));
  Must(node().Adopt(std::move(service)));
  for (const auto& [name, view] : pods_) {
    ASSERT_EVENTUALLY(kubelet().StartPod(name).status(), absl::OkStatus());
  }
  ExpectPodsReadmittedWithWhatTheyHad();
}

TEST_F(NodeTest, ANodeWithoutGrantsAwaitsNoRegistration) {
  Create({.profile = "mi210"});
  kubelet().Stop();
  EXPECT_EQ(Must(node().Command({"await-registration"})).exit_status, 0);
}

}  // namespace
}  // namespace accelslice::sim
