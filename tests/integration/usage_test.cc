// What containers use, as the driver counts it, and memory that they leave behind.
#include <filesystem>

#include "absl/strings/str_replace.h"
#include "tests/integration/node_test.h"
#include "tests/sim/hardware/amd/processes.h"

namespace accelslice::sim {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class Usage : public NodeTest {
 protected:
  api::Grant GrantOf(const std::string& card, const std::string& container) {
    const api::Device device = Device(card);
    for (const api::Grant& grant : device.grants()) {
      if (grant.container() == container) return grant;
    }
    throw std::runtime_error(card + " has no grant for " + container);
  }

  // Makes `pid` a process of the container, as a daemon in a pod of its own sees it.
  void AddProcess(int pid, const api::Grant& grant) {
    const std::string process = absl::StrCat(node().host_root(), "/proc/", pid);
    Must(PutFile(process + "/cgroup",
                 absl::StrCat("0::/../../kubepods-besteffort-pod",
                              absl::StrReplaceAll(grant.pod_uid(), {{"-", "_"}}),
                              ".slice/cri-containerd-4f1c.scope\n")));
    Must(PutFile(
        process + "/mountinfo",
        absl::StrCat("911 903 8:1 /var/lib/kubelet/pods/", grant.pod_uid(), "/containers/",
                     grant.container(), "/9a1b /dev/termination-log rw - ext4 /dev/sda1 rw\n")));
  }

  PciAddress AddressOf(const std::string& card) {
    return Must(PciAddress::Parse(Device(card).pci_address()));
  }
  void Use(const std::string& card, int pid, int mib, int percent = 0) {
    Must(Occupy(node().host_root(), AddressOf(card), pid, Mebibytes(mib), percent));
  }

  std::string Metrics() { return Must(node().Get("/metrics")).body; }
};

TEST_F(Usage, EachContainerOnACardHasItsOwnFiguresOrNone) {
  Start();
  const PodView pod = Must(kubelet().Run(
      {"trio",
       {App("left", Share(16, 25)), App("right", Share(16, 25)), App("quiet", Share(16, 25))}}));
  const std::string card = DeviceOf(pod.at("left"));
  AddProcess(101, GrantOf(card, "left"));
  AddProcess(102, GrantOf(card, "right"));
  Use(card, 101, 3072, 25);
  Use(card, 102, 5120);
  Use(card, 103, 400);

  ASSERT_EVENTUALLY(GrantOf(card, "right").measured_memory_mib(), 5120);
  ASSERT_EVENTUALLY(GrantOf(card, "left").utilization_percent(), 25);
  EXPECT_EQ(GrantOf(card, "left").measured_memory_mib(), 3072);
  EXPECT_FALSE(GrantOf(card, "left").has_memory_used_mib());
  EXPECT_FALSE(GrantOf(card, "quiet").has_measured_memory_mib());
  EXPECT_THAT(Must(node().Command({"status"})).output, HasSubstr("uses 3072 MiB, 25% busy"));
  EXPECT_THAT(Must(node().Get("/")).body, HasSubstr("uses 3072 MiB, 25% busy"));
  EXPECT_THAT(Metrics(),
              AllOf(ContainsRegex("grant_memory_measured_bytes[^}]*\"left\"[^}]*} 3221225472\n"),
                    Not(ContainsRegex("grant_memory_measured_bytes[^}]*\"quiet\""))));
  EXPECT_EQ(Problems(), "");
}

TEST_F(Usage, NvmlsFiguresReachTheContainerToo) {
  Create({.profile = "h100", .config = QuickConfig("backends: {nvidia: {enabled: true}}\n")});
  const std::filesystem::path namespaces = node().host_root() + "/proc/1/ns";
  create_directories(namespaces);
  create_symlink(std::filesystem::read_symlink("/proc/self/ns/pid"), namespaces / "pid");
  Must(node().StartDaemon());
  const std::string card =
      DeviceOf(RunPod({"cuda", {App("main", {{"nvidia.com/gpu-memory-gib", 4}})}}));
  AddProcess(101, GrantOf(card, "main"));
  Must(PutFile(absl::StrCat(node().host_root(), "/.sim/nvidia/cards/", Device(card).pci_address(),
                            "/processes"),
               "101 3072 25 0\n103 400 0 0"));

  ASSERT_EVENTUALLY(GrantOf(card, "main").measured_memory_mib(), 3072);
  ASSERT_EVENTUALLY(GrantOf(card, "main").utilization_percent(), 25);
}

TEST_F(Usage, AContainerAboveItsCapIsAProblemAndKeepsItsSlice) {
  Start();
  const std::string card = DeviceOf(RunPod(SlicePod("greedy")));
  AddProcess(101, GrantOf(card, "main"));
  Use(card, 101, 30000);
  ASSERT_EVENTUALLY(Problems(), HasSubstr("container main of pod default/greedy uses 30000 MiB"));
  EXPECT_THAT(Metrics(), ContainsRegex("grant_over_memory[^}]*\"greedy\"[^}]*} 1\n"));

  Use(card, 101, 16380 + 800);
  ASSERT_EVENTUALLY(GrantOf(card, "main").measured_memory_mib(), 16380 + 800);
  EXPECT_EQ(Problems(), "");
  EXPECT_THAT(Metrics(), ContainsRegex("grant_over_memory[^}]*\"greedy\"[^}]*} 0\n"));
}

TEST_F(Usage, ACardIsHandedOverAtOnceAndHeldBackOnlyWhenItsMemoryStays) {
  Start();
  // A card recovers only after several scans, so by then the daemon has seen the others idle.
  const api::Device other = Status().devices(0);
  Must(node().Inject("fail", other.pci_address()));
  ASSERT_EVENTUALLY(Device(other.id()).health(), "unhealthy");
  Must(node().Inject("heal", other.pci_address()));
  ASSERT_EVENTUALLY(Device(other.id()).health(), "healthy");
  ASSERT_EVENTUALLY(Allocatable(), Totals(8, 512, 800));

  RunPod(WholePod("first", 8));
  const std::string card = Status().devices(1).id();
  Use(card, 101, 8192);
  ASSERT_EVENTUALLY(Device(card).memory_used_mib(), testing::Ge(8192));
  Must(kubelet().Delete("first"));
  ASSERT_EVENTUALLY(PodsWithGrants(), testing::IsEmpty());
  RunPod(WholePod("second", 8));
  Must(kubelet().Delete("second"));

  ASSERT_EVENTUALLY(Device(card).held_back_reason(),
                    AllOf(HasSubstr("stayed in use after its last pod"), HasSubstr("process 101")));
  ASSERT_EVENTUALLY(Allocatable(), Totals(7, 448, 700));
  EXPECT_THAT(Metrics(), HasSubstr("device_held_back{device=\"" + card + "\"} 1\n"));

  Must(Vacate(node().host_root(), AddressOf(card), 101));
  ASSERT_EVENTUALLY(Allocatable(), Totals(8, 512, 800));
  EXPECT_EQ(Device(card).held_back_reason(), "");
}

}  // namespace
}  // namespace accelslice::sim
