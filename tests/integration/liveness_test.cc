// What /healthz, status and SIGTERM do while the daemon, or something around it, is stuck.
#include <fcntl.h>
#include <sys/stat.h>

#include <csignal>
#include <future>
#include <thread>

#include "tests/integration/node_test.h"
#include "tests/unit/file_tree.h"

namespace accelslice::sim {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

// Whoever writes `path` atomically then waits for a reader, as it would for a stalled disk.
void StallWritesOf(const std::string& path) {
  if (mkfifo((path + ".tmp").c_str(), 0600) != 0) Must(ErrnoError("make a FIFO for", path));
}

// The pod's start waits for its save.
std::future<void> StallASave(Node& node) {
  StallWritesOf(node.state_dir() + "/state.json");
  Must(node.kubelet().Admit(SlicePod("stalled")));
  return std::async(std::launch::async,
                    [&node] { node.kubelet().StartPod("stalled").IgnoreError(); });
}

// The daemon allows itself 30 seconds, which is as long as one Await lasts.
std::string AwaitFailingProbe(const Node& node) {
  const auto fails = [&] { return Must(node.Get("/healthz")).code == 503; };
  if (!Await("", fails).ok()) Must(Await("/healthz to fail", fails));
  return Must(node.Get("/healthz")).body;
}

// Whether a thread of the process waits in open(2) for the other end of a FIFO.
bool WaitsOnFifo(const Process& process) {
  const std::string tasks = absl::StrCat("/proc/", process.pid(), "/task/");
  return std::ranges::any_of(Must(ListDirectory(tasks)), [&](const std::string& thread) {
    const std::string place = ReadFile(tasks + thread + "/wchan", 256).value_or("");
    return place == "wait_for_partner" || place == "fifo_open";
  });
}

using Liveness = NodeTest;

TEST_F(Liveness, AStalledSaveFailsTheProbeWhileAHungLibraryAndAnAbsentKubeletDoNot) {
  // These faults come first, so they have lasted longer by the time that the other is noticed.
  const auto bystander = Must(Node::Start({.profile = "910b3"}));
  Must(bystander->Inject("hang", Must(bystander->Status()).devices(0).pci_address()));
  ASSERT_EVENTUALLY(Must(bystander->Status()).devices(0).health(), "unknown");
  bystander->kubelet().Stop();

  Start({.profile = "mi210", .config = "version: 1"});
  const std::future<void> start = StallASave(node());
  const std::string state = node().state_dir() + "/state.json";
  const std::string cause = "saving " + state + " has been stuck for over 30 seconds";
  EXPECT_THAT(AwaitFailingProbe(node()), HasSubstr(cause));
  EXPECT_THAT(Problems(), HasSubstr(cause));
  EXPECT_THAT(daemon().Log(), HasSubstr(cause));
  EXPECT_EQ(Must(bystander->Get("/healthz")).code, 200);

  const FileDescriptor reader = Must(FileDescriptor::Open(state + ".tmp", O_RDONLY | O_NONBLOCK));
  ASSERT_EVENTUALLY(Must(node().Get("/healthz")).code, 200);
  EXPECT_THAT(Problems(), Not(HasSubstr("stuck")));
  EXPECT_OK(kubelet().StartPod("stalled"));
}

TEST_F(Liveness, ALockThatIsNeverReleasedFailsTheProbe) {
  Start({.profile = "mi210", .config = "version: 1"});
  RunPod(SlicePod("tenant"));
  // The pod's next start writes its CDI file again, under the ledger's lock.
  const std::string spec = node().cdi_dir() + "/" + CdiFiles().at(0);
  StallWritesOf(spec);
  ASSERT_EQ(unlink(spec.c_str()), 0);
  const auto start = std::async(std::launch::async, [&] { return kubelet().StartPod("tenant"); });
  EXPECT_THAT(AwaitFailingProbe(node()), HasSubstr("lock has been stuck"));
  EXPECT_THAT(Problems(), HasSubstr("lock has been stuck"));
  EXPECT_EQ(Must(daemon().Stop(SIGTERM)), 0);
}

TEST_F(Liveness, AStuckLoopFailsTheProbeAndStillEndsOnSigterm) {
  const FileTree features;
  Start(
      {.profile = "mi210", .config = "version: 1", .flags = {"--features-dir=" + features.Path()}});
  ASSERT_EVENTUALLY(features.root().Exists("/accelslice"), true);
  StallWritesOf(features.Path("/.accelslice"));
  features.Remove("/accelslice");
  EXPECT_THAT(AwaitFailingProbe(node()), HasSubstr("writing node labels has been stuck"));
  EXPECT_THAT(Problems(), HasSubstr("writing node labels has been stuck"));
  EXPECT_EQ(Must(daemon().Stop(SIGTERM)), 0);
}

TEST_F(Liveness, SigtermEndsADaemonWhoseSaveHasStalled) {
  Start();
  const std::future<void> start = StallASave(node());
  ASSERT_EVENTUALLY(WaitsOnFifo(daemon()), true);
  EXPECT_EQ(Must(daemon().Stop(SIGTERM)), 0);
  EXPECT_THAT(daemon().Log(), HasSubstr("exiting regardless"));

  ASSERT_EQ(unlink((node().state_dir() + "/state.json.tmp").c_str()), 0);
  Must(node().StartDaemon());
  EXPECT_OK(kubelet().StartPod("stalled"));
}

TEST_F(Liveness, SigtermEndsADaemonThatIsStuckWhileItStarts) {
  Create({.profile = "mi210"});
  Must(PutFile(node().state_dir() + "/state.json", "damaged"));
  StallWritesOf(node().state_dir() + "/state.json.damaged");
  const std::unique_ptr<Process> starting = Must(node().Launch());
  ASSERT_EVENTUALLY(WaitsOnFifo(*starting), true);
  EXPECT_EQ(Must(starting->Stop(SIGTERM)), 0);
}

TEST_F(Liveness, ADaemonThatGetsNoCpuKeepsItsCardsInService) {
  Start({.profile = "mi210"});
  const api::Device card = Status().devices(0);
  const std::string load =
      node().host_root() + "/sys/bus/pci/devices/" + card.pci_address() + "/gpu_busy_percent";
  // A FIFO holds a scan in flight, so that the daemon is stopped in the middle of one.
  ASSERT_EQ(mkfifo((load + ".new").c_str(), 0600), 0);
  ASSERT_EQ(rename((load + ".new").c_str(), load.c_str()), 0);
  ASSERT_EVENTUALLY(WaitsOnFifo(daemon()), true);
  ASSERT_EQ(kill(daemon().pid(), SIGSTOP), 0);
  std::this_thread::sleep_for(std::chrono::seconds(6));  // The fault: longer than a scan may take.
  Must(PutFile(load, "42"));
  ASSERT_EQ(kill(daemon().pid(), SIGCONT), 0);

  ASSERT_EVENTUALLY(Device(card.id()).utilization_percent(), 42);
  EXPECT_THAT(daemon().Log(), Not(ContainsRegex(" is (unknown|unhealthy)")));
}

}  // namespace
}  // namespace accelslice::sim
