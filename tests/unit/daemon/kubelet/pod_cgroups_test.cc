#include "daemon/kubelet/pod_cgroups.h"

#include "tests/unit/file_tree.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

using testing::ElementsAre;

const IdlePods::value_type kEmptyPod = {"empty-1", IdleCgroup::kEmpty};
const IdlePods::value_type kGonePod = {"gone-1", IdleCgroup::kGone};

IdlePods IdleIn(const FileTree& tree) {
  return PodCgroups(tree.Path()).Idle({"busy-1", "empty-1", "gone-1"}).value();
}

TEST(PodCgroups, ReadsV2UnderAKubeletsOwnSystemdRoot) {
  const std::string qos = "/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-burstable.slice";
  EXPECT_THAT(
      IdleIn(
          {{qos + "/kubelet-kubepods-burstable-podbusy_1.slice/cgroup.events", "populated 1\n"},
           {qos + "/kubelet-kubepods-burstable-podempty_1.slice/cgroup.events", "populated 0\n"}}),
      ElementsAre(kEmptyPod, kGonePod));
}

TEST(PodCgroups, OnV1ProcessesOfAnotherPidNamespaceCount) {
  EXPECT_THAT(IdleIn({{"/pids/kubepods/podbusy-1/pids.current", "2\n"},
                      {"/pids/kubepods/podbusy-1/cgroup.procs", ""},
                      {"/pids/kubepods/podempty-1/pids.current", "0\n"}}),
              ElementsAre(kEmptyPod, kGonePod));
}

TEST(PodCgroups, WithoutThePidsControllerContainersAreSearched) {
  EXPECT_THAT(IdleIn({{"/memory/kubepods/podbusy-1/cgroup.procs", ""},
                      {"/memory/kubepods/podbusy-1/main/cgroup.procs", "42\n"},
                      {"/memory/kubepods/podempty-1/cgroup.procs", ""}}),
              ElementsAre(kEmptyPod, kGonePod));
}

TEST(PodCgroups, ACgroupThatCannotBeReadIsNotIdle) {
  EXPECT_THAT(IdleIn({{"/kubepods/podbusy-1/other", ""}}),
              ElementsAre(testing::Key("empty-1"), kGonePod));
}

TEST(PodCgroups, TheWrongRootEndsNoPod) {
  const FileTree tree = {{"/system.slice/cgroup.events", "populated 1\n"}};
  EXPECT_THAT(PodCgroups(tree.Path()).Idle({"busy-1"}), FailsWith("--cgroup-root"));
}

}  // namespace
}  // namespace accelslice
