// The listings, and the explanation of a pod.

#include "daemon/kubectl/explanation.h"
#include "daemon/kubectl/listings.h"
#include "gmock/gmock.h"
#include "tests/unit/daemon/kubectl/statuses.h"

namespace accelslice {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

NodeReports TwoNodes() {
  api::Status status = StatusFrom(R"pb(
    scheduler: "default"
    devices { id: "a" health: "healthy" free_memory_gib: 64 free_core_percent: 100 }
    devices {
      id: "b"
      health: "healthy"
      free_memory_gib: 48
      free_core_percent: 75
      grants { namespace: "ml" pod: "p" pod_uid: "1" container: "init" borrowed_from: "main" }
      grants {
        namespace: "ml"
        pod: "p"
        pod_uid: "1"
        container: "main"
        memory_mib: 16380
        core_percent: 25
      }
    }
    devices {
      id: "c"
      health: "healthy"
      cordoned: true
      cordon_reason: "fan\033[2J"
      inherited_by: "2"
    }
    waiting { pod_uid: "3" since: "noon" reason: "no device has 70 GiB free" }
    waiting_claims { namespace: "ml" claim: "gpu" since: "noon" reason: "it is cordoned" })pb");
  for (api::Device& device : *status.mutable_devices()) {
    device.set_model("MI210");
    device.set_resource("amd.com/gpu");
    device.set_nominal_memory_gib(64);
  }
  return {{"n1", status}, {"n2", absl::UnavailableError("refused")}};
}

PodProgress Pod(const std::string& uid, const std::string& node,
                const std::string& resource = "amd.com/gpu-memory-gib") {
  return {.object = {.pod = {uid, "ml", "p"},
                     .node = node,
                     .containers = {{.name = "main", .limits = {{resource, 70}, {"cpu", 1}}}},
                     .pending = true},
          .phase = "Pending",
          .scheduler = "default-scheduler"};
}

TEST(Listings, DevicesShowRoomHoldersAndReasons) {
  EXPECT_EQ(
      DevicesTable(TwoNodes()),
      "NODE  DEVICE  MODEL  HEALTH            FREE           HOLDERS  REASON\n"
      "n1    a       MI210  healthy           whole, 64 GiB  0        -\n"
      "n1    b       MI210  healthy           48 GiB, 75%    1        -\n"
      "n1    c       MI210  healthy,cordoned  none           1        fan\\x1b[2J\n"
      "n2    -       -      -                 -              -        unreachable: refused\n");
}

TEST(Listings, HoldersShowWhatWasGranted) {
  NodeReports reports = TwoNodes();
  EXPECT_EQ(HoldersTable(reports),
            "NODE  DEVICE  POD   CONTAINER  GRANTED\n"
            "n1    b       ml/p  init       that of main\n"
            "n1    b       ml/p  main       16380 MiB, 25%\n"
            "n1    c       2     -          whole, by an earlier plugin\n"
            "n2    -       -     -          unreachable: refused\n");

  KeepHoldersIn("other", reports);
  EXPECT_EQ(HoldersTable({reports[0]}), "");
}

TEST(Listings, RoomIsSummedByModel) {
  EXPECT_EQ(RoomTable({TwoNodes()[0]}),
            "NODE  RESOURCE     MODEL  WHOLE  FOR SLICES  MOST ON ONE DEVICE\n"
            "n1    amd.com/gpu  MI210  1/3    112 GiB     64 GiB, 100%\n");
}

TEST(Listings, JsonHasAnErrorInPlaceOfAStatus) {
  EXPECT_EQ(ReportsJson({}), "{\n  \"nodes\": []\n}\n");
  EXPECT_THAT(ReportsJson({{"n", absl::UnavailableError("\xff\x1b")}}),
              HasSubstr(R"("error": "\ufffd\u001b")"));
}

TEST(Explanation, AnUnscheduledPodIsSetBesideTheRoom) {
  PodProgress pod = Pod("9", "");
  pod.scheduler_message = "Insufficient";

  EXPECT_EQ(ExplainPod(pod, TwoNodes()),
            "ml/p is not scheduled.\n"
            "The scheduler says: Insufficient\n"
            "Container main asks for amd.com/gpu-memory-gib: 70.\n"
            "amd.com/gpu: the most free whole devices are 1 on n1; the most room on one device is "
            "64 GiB and 100% on n1.\n"
            "c on n1 is healthy,cordoned: fan\\x1b[2J\n"
            "n2 is unreachable: refused\n");
  EXPECT_THAT(ExplainPod(pod, absl::PermissionDeniedError("forbidden")),
              HasSubstr("The room on the nodes is not known: forbidden"));
}

TEST(Explanation, HamisNamesAreKnownOnlyUnderHami) {
  const PodProgress pod = Pod("9", "", "amd.com/gpumem");
  NodeReports reports = TwoNodes();
  EXPECT_THAT(ExplainPod(pod, reports), HasSubstr("No daemon that answered offers amd.com/gpumem"));

  reports[0].status->set_scheduler("hami");
  EXPECT_THAT(ExplainPod(pod, reports), HasSubstr("64 GiB and 100% on n1"));
}

TEST(Explanation, ABoundPodGetsTheDaemonsReason) {
  EXPECT_EQ(ExplainPod(Pod("3", "n1"), TwoNodes()),
            "ml/p waits on n1 for room, since noon.\nThe daemon says: no device has 70 GiB free\n");

  PodProgress claiming = Pod("9", "n1");
  claiming.object.containers[0].claims = {{"gpu"}};
  EXPECT_EQ(ExplainPod(claiming, TwoNodes()),
            "ml/p waits on n1 for claim gpu, since noon.\nThe daemon says: it is cordoned\n");
}

TEST(Explanation, AWaitForSomethingElseIsNotBlamedOnDevices) {
  PodProgress pod = Pod("9", "n1");
  pod.waiting_containers = {"no image"};

  EXPECT_EQ(
      ExplainPod(pod, TwoNodes()),
      "ml/p waits on n1, and the daemon has refused it nothing.\nThe kubelet says: no image\n");
  EXPECT_THAT(ExplainPod(pod, NodeReports{TwoNodes()[1]}),
              HasSubstr("on n1.\nThe kubelet says: no image\nThe daemon could not be asked"));
}

TEST(Explanation, APodThatDoesNotWaitSaysSo) {
  PodProgress pod = Pod("1", "n1");
  pod.object.pending = false;
  pod.phase = "Running";
  EXPECT_THAT(ExplainPod(pod, TwoNodes()), HasSubstr("main has b (healthy): 16380 MiB, 25%"));

  pod.object.finished = true;
  pod.phase = "Succeeded";
  EXPECT_THAT(ExplainPod(pod, TwoNodes()), StartsWith("ml/p does not wait: it has Succeeded."));
}

}  // namespace
}  // namespace accelslice
