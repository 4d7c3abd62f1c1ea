// When a grant ends, and what must never end one.
#include <csignal>
#include <filesystem>
#include <tuple>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "hal/host_root.h"
#include "tests/integration/node_test.h"

namespace accelslice::sim {
namespace {

using testing::ElementsAre;
using testing::Ge;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;
using testing::UnorderedElementsAre;

using Version = CgroupLayout::Version;
using Driver = CgroupLayout::Driver;

class EachCgroupLayout : public NodeTest,
                         public testing::WithParamInterface<std::tuple<Version, Driver>> {};

TEST_P(EachCgroupLayout, AGrantLastsAsLongAsItsPodsProcesses) {
  Start({.profile = "mi210", .cgroups = std::make_from_tuple<CgroupLayout>(GetParam())});
  const std::map<std::string, QosClass> classes = {{"besteffort", QosClass::kBestEffort},
                                                   {"burstable", QosClass::kBurstable},
                                                   {"guaranteed", QosClass::kGuaranteed}};
  for (const auto& [name, qos] : classes) RunPod({name, {App("main", Share(16, 25))}, qos});
  RunPod(SlicePod("deleted"));

  // The kubelet forgets all four at once, so the look that releases one has seen the others.
  for (const auto& [name, qos] : classes) Must(kubelet().ForceDelete(name));
  Must(kubelet().Delete("deleted"));
  ASSERT_EVENTUALLY(PodsWithGrants(), ElementsAre("besteffort", "burstable", "guaranteed"));
  EXPECT_THAT(CdiFiles(), SizeIs(3));

  for (const auto& [name, qos] : classes) Must(kubelet().EndProcesses(name));
  ASSERT_EVENTUALLY(PodsWithGrants(), IsEmpty());
  EXPECT_THAT(CdiFiles(), IsEmpty());
}

TEST_P(EachCgroupLayout, EachLiveGrantHasOneSeriesThatNamesItsCard) {
  Start({.profile = "mi210", .cgroups = std::make_from_tuple<CgroupLayout>(GetParam())});
  // No pod ever uses its card, and "idle" has no process either.
  std::map<std::string, std::string> labels;
  for (const Pod& pod :
       {WholePod("whole"), SlicePod("shared"), SlicePod("idle"), SlicePod("finished")}) {
    const std::string card = DeviceOf(RunPod(pod));
    labels[pod.name] = absl::StrFormat(
        R"({namespace="default",pod="%s",container="main",device="%s"})", pod.name, card);
    // The kubelet's id of a whole device, which pod-resources shows, is the daemon's.
    if (pod.name == "whole") {
      EXPECT_TRUE(kubelet().plugins().Listing(kGpu).contains(card));
    }
  }
  const auto series = [&] {
    std::vector<std::string> found;
    const std::string metrics = Must(node().Get("/metrics")).body;
    for (absl::string_view line : absl::StrSplit(metrics, '\n')) {
      if (absl::ConsumePrefix(&line, "accelslice_grant_memory_bytes"))
        found.emplace_back(line.substr(0, line.find(' ')));
    }
    return found;
  };
  EXPECT_THAT(series(), UnorderedElementsAre(labels["whole"], labels["shared"], labels["idle"],
                                             labels["finished"]));

  Must(kubelet().EndProcesses("idle"));
  Must(kubelet().Delete("finished"));
  ASSERT_EVENTUALLY(series(),
                    UnorderedElementsAre(labels["whole"], labels["shared"], labels["idle"]));
}

std::string LayoutName(const testing::TestParamInfo<EachCgroupLayout::ParamType>& info) {
  const auto [version, driver] = info.param;
  return absl::StrCat(version == Version::kV1 ? "V1" : "V2",
                      driver == Driver::kSystemd ? "Systemd" : "Cgroupfs");
}

INSTANTIATE_TEST_SUITE_P(, EachCgroupLayout,
                         testing::Combine(testing::Values(Version::kV1, Version::kV2),
                                          testing::Values(Driver::kCgroupfs, Driver::kSystemd)),
                         LayoutName);

using Vnpu = NodeTest;

TEST_F(Vnpu, GoesWithAPodWhoseContainerNeverStarted) {
  Start({.profile = "910b3"});
  const auto vnpus = [&] { return Must(HostRoot(node().host_root()).List("/dev", "vdavinci")); };
  Must(kubelet().Admit({"stuck", {App("main", {{"huawei.com/Ascend910-memory-gib", 16}})}}));
  Must(kubelet().EndProcesses("stuck"));
  for (int attempt = 0; attempt < 2; ++attempt) Must(kubelet().StartPod("stuck"));
  EXPECT_THAT(vnpus(), SizeIs(1));

  Must(kubelet().Delete("stuck"));
  ASSERT_EVENTUALLY(vnpus(), IsEmpty());
  EXPECT_THAT(PodsWithGrants(), IsEmpty());
}

TEST_F(Vnpu, WhoseCleanUpHangsDelaysNoOtherVendorsRelease) {
  // Without probes, only the clean-up after the pod can meet the hang.
  Start({.profile = "mixed", .config = "version: 1\nprobeInterval: 1h\n"});
  const api::Device card = Device(
      DeviceOf(RunPod({"ascend", {App("main", {{"huawei.com/Ascend910-memory-gib", 16}})}})));
  RunPod(SlicePod("amd"));
  Must(node().Inject("hang", card.pci_address()));
  Must(kubelet().Delete("ascend"));
  ASSERT_EVENTUALLY(PodsWithGrants(), ElementsAre("amd"));

  Must(kubelet().Delete("amd"));
  ASSERT_EVENTUALLY(PodsWithGrants(), IsEmpty());
  // The daemon gives the call up in the end, so only the order shows that it did not wait for that.
  ASSERT_EVENTUALLY(daemon().Log(), HasSubstr("did not answer"));
  const std::string log = daemon().Log();
  EXPECT_LT(log.find("released hip-"), log.find("did not answer"));
}

class Release : public NodeTest {
 protected:
  void SetUp() override {
    Start();
    RunPod(SlicePod("tenant"));
  }

  // The daemon calls List whenever it suspects that a pod has ended. By the second call it has
  // decided at least once.
  void ExpectKeptThroughADecision() {
    const int calls = kubelet().list_calls();
    ASSERT_EVENTUALLY(kubelet().list_calls(), Ge(calls + 2));
    EXPECT_THAT(PodsWithGrants(), ElementsAre("tenant"));
    EXPECT_THAT(CdiFiles(), SizeIs(1));
  }
};

TEST_F(Release, APodBetweenTwoRunsOfItsContainerKeepsItsGrant) {
  Must(kubelet().EndProcesses("tenant"));
  ExpectKeptThroughADecision();
}

TEST_F(Release, TheEmptyPodListOfARestartedKubeletReleasesNothing) {
  Must(kubelet().Restart());
  Must(kubelet().EndProcesses("tenant"));
  ExpectKeptThroughADecision();
}

TEST_F(Release, ACutOffCheckpointReleasesNothingUntilItIsWholeAgain) {
  Must(kubelet().CutOffCheckpoint(true));
  Must(kubelet().Delete("tenant"));
  ASSERT_EVENTUALLY(Problems(), HasSubstr("kubelet_internal_checkpoint"));
  EXPECT_THAT(PodsWithGrants(), ElementsAre("tenant"));

  Must(kubelet().CutOffCheckpoint(false));
  ASSERT_EVENTUALLY(PodsWithGrants(), IsEmpty());
  ASSERT_EVENTUALLY(Problems(), IsEmpty());
}

TEST_F(Release, ACgroupRootWithoutPodsReleasesNothing) {
  // The next admission drops the pod from the checkpoint, so only its cgroup speaks for it.
  Must(kubelet().ForceDelete("tenant"));
  RunPod(SlicePod("next"));
  std::filesystem::rename(node().cgroup_root(), node().cgroup_root() + ".moved");
  ASSERT_EVENTUALLY(Problems(), HasSubstr("--cgroup-root"));
  EXPECT_THAT(PodsWithGrants(), ElementsAre("next", "tenant"));
}

TEST_F(Release, APodThatEndedWhileTheDaemonWasDownIsReleased) {
  Must(daemon().Stop(SIGKILL));
  Must(kubelet().Delete("tenant"));
  Must(node().StartDaemon());
  ASSERT_EVENTUALLY(PodsWithGrants(), IsEmpty());
  ASSERT_EVENTUALLY(Allocatable(), Totals(8, 512, 800));
}

TEST_F(Release, ASuccessorGetsTheCardsOfAnEndedPod) {
  ASSERT_EVENTUALLY(Allocatable(), Totals(7, 512, 800));
  RunPod(WholePod("first", 7));
  Must(kubelet().Delete("first"));
  Must(kubelet().Admit(WholePod("second", 7)));
  ASSERT_EVENTUALLY(kubelet().StartPod("second").status(), absl::OkStatus());
  EXPECT_THAT(PodsWithGrants(), ElementsAre("second", "tenant"));
}

}  // namespace
}  // namespace accelslice::sim
