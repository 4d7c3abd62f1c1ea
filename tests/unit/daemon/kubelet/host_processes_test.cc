#include "daemon/kubelet/host_processes.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "gtest/gtest.h"
#include "tests/unit/file_tree.h"

namespace accelslice {
namespace {

constexpr char kUid[] = "0d7e3f52-6a1b-4c8e-9f20-5b6c7d8e9f01";
constexpr char kSystemdUid[] = "0d7e3f52_6a1b_4c8e_9f20_5b6c7d8e9f01";
constexpr char kOtherUid[] = "ffffffff-6a1b-4c8e-9f20-5b6c7d8e9f01";

// $0 and $1 stand for the pod's UID in its two spellings, and $2 for another pod's.
std::string Expand(absl::string_view text) {
  return absl::Substitute(text, kUid, kSystemdUid, kOtherUid);
}

std::optional<std::string> PodIn(absl::string_view cgroup) {
  const FileTree host = {{"/proc/7/cgroup", Expand(cgroup)}};
  return PodOfProcess(host.root(), 7);
}

std::optional<std::string> ContainerWithMountOf(absl::string_view source) {
  const FileTree host = {
      {"/proc/7/mountinfo",
       absl::StrCat("901 800 0:52 / / rw,relatime - overlay overlay rw\n",
                    Expand("910 901 8:1 /var/lib/kubelet/pods/$0/etc-hosts /etc/hosts rw"),
                    " - ext4 /dev/sda1 rw\n911 903 8:1 ", Expand(source),
                    " /dev/termination-log rw - ext4 /dev/sda1 rw\n")}};
  return ContainerOfProcess(host.root(), 7, kUid);
}

TEST(HostProcesses, ThePodIsFoundInEveryLayoutOfCgroups) {
  for (const char* cgroup : {
           "0::/kubepods/burstable/pod$0/4f1c\n",
           "0::/kubepods.slice/kubepods-pod$1.slice/crio-4f1c.scope/container\n",
           "0::/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-pod$1.slice/x.scope\n",
           "5:cpu,cpuacct:/kubepods/pod$0/4f1c\n4:memory:/kubepods/pod$0/4f1c\n0::/\n",
           "4:memory:/system.slice/kubepods-burstable-pod$1.slice:cri-containerd:4f1c\n",
       }) {
    EXPECT_EQ(PodIn(cgroup), kUid) << cgroup;
  }
}

TEST(HostProcesses, ThePodIsFoundFromAnotherPodsCgroupNamespace) {
  EXPECT_EQ(PodIn("0::/../../pod$0/4f1c\n"), kUid);
  EXPECT_EQ(PodIn("0::/../../kubepods-burstable-pod$1.slice/cri-containerd-4f1c.scope\n"), kUid);
}

TEST(HostProcesses, AStaticPodsUidHasNoDashes) {
  EXPECT_EQ(PodIn("0::/kubepods/pod0d7e3f526a1b4c8e9f205b6c7d8e9f01/4f1c\n"),
            "0d7e3f526a1b4c8e9f205b6c7d8e9f01");
}

TEST(HostProcesses, CgroupsThatAWorkloadNamesDoNotMakeItAnotherPod) {
  EXPECT_EQ(PodIn("0::/../../pod$0/4f1c/kubepods/pod$2/4f1c\n"), kUid);
  EXPECT_EQ(PodIn("9:rdma:/pod$2\n4:memory:/kubepods/pod$0/4f1c\n0::/pod$2\n"), kUid);
}

TEST(HostProcesses, AHostServiceOrAnEndedProcessHasNoPod) {
  EXPECT_EQ(PodIn("0::/system.slice/podman.service/pod"), std::nullopt);
  EXPECT_EQ(PodIn("garbled"), std::nullopt);
  EXPECT_EQ(PodOfProcess(FileTree().root(), 7), std::nullopt);
}

TEST(HostProcesses, TheContainerIsFoundWhereverTheKubeletKeepsItsPods) {
  EXPECT_EQ(ContainerWithMountOf("/var/lib/kubelet/pods/$0/containers/train/9a1b"), "train");
  EXPECT_EQ(ContainerWithMountOf("/$0/containers/train/9a1b"), "train");
}

TEST(HostProcesses, AnotherPodsFilesNameNoContainer) {
  EXPECT_EQ(ContainerWithMountOf("/var/lib/kubelet/pods/$2/containers/train/9a1b"), std::nullopt);
  EXPECT_EQ(ContainerWithMountOf("/var/lib/kubelet/pods/$0/containers"), std::nullopt);
}

}  // namespace
}  // namespace accelslice
