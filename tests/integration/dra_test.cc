// The DRA front end on a node where nothing fails: registration, the pool, claims and moves.
#include <csignal>

#include "hal/files.h"
#include "tests/integration/dra_node_test.h"

namespace accelslice::sim {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;

using Dra = DraNodeTest;

std::vector<nlohmann::json> WarningsOf(ControlPlane& api) {
  std::vector<nlohmann::json> events = api.List("events");
  std::erase_if(events, [](const nlohmann::json& event) { return event.at("type") != "Warning"; });
  return events;
}

TEST_F(Dra, StaysAsleepUntilTheConfigurationGivesItADevice) {
  StartDra("mi210", "");
  RunPod(SlicePod("plain"));
  EXPECT_THAT(Must(ListDirectory(RegistryDir())), IsEmpty());
  EXPECT_THAT(api_.DraCalls(), IsEmpty());
  EXPECT_FALSE(Status().has_dra());

  Must(PutFile(node().config_file(), QuickConfig("api: dra")));
  ASSERT_EVENTUALLY(Published(), SizeIs(7));
  Must(PutFile(node().config_file(), QuickConfig()));
  ASSERT_EVENTUALLY(api_.List("resourceslices"), IsEmpty());
}

TEST_F(Dra, ANodeWithOnlyDraDevicesIsReadyOnceItsPoolIsPublished) {
  StartDra();
  EXPECT_THAT(Published(), SizeIs(8));
  EXPECT_THAT(Allocatable(), IsEmpty());
  EXPECT_TRUE(Status().dra().registered() && Status().dra().published());
  Json slice = api_.List("resourceslices").at(0);
  EXPECT_EQ(slice["metadata"]["ownerReferences"][0]["uid"],
            api_.Get("nodes", ControlPlane::kNodeName)["metadata"]["uid"]);
  EXPECT_EQ(slice["spec"]["nodeName"], ControlPlane::kNodeName);
}

TEST_F(Dra, FourQuartersFillACardAndTheirLivesChangeNoResourceSlice) {
  StartDra();
  const std::vector<Json> slices = api_.List("resourceslices");
  std::set<int> cus;
  for (const char* pod : {"a", "b", "c", "d"}) {
    const ContainerView view = RunClaim(pod, {{Card(3), 16, 25}});
    EXPECT_EQ(DeviceOf(view), Card(3));
    cus.merge(CusOf(view));
  }
  EXPECT_THAT(cus, SizeIs(104));
  for (const char* pod : {"a", "b", "c", "d"}) Delete(pod);
  EXPECT_THAT(ClaimsWithGrants(), IsEmpty());
  EXPECT_THAT(CdiFiles(), IsEmpty());
  EXPECT_EQ(api_.List("resourceslices"), slices);
  EXPECT_EQ(CountCalls("DRY resourceslices"), 2);
  EXPECT_EQ(CountCalls("GET resourceclaims"), 4);
  EXPECT_THAT(WarningsOf(api_), IsEmpty());
}

TEST_F(Dra, EveryVendorServesAWholeDeviceAndASlice) {
  StartDra("mixed");
  std::set<std::string> resources;
  for (const api::Status status = Status(); const api::Device& card : status.devices()) {
    const bool sliced = !resources.insert(card.resource()).second && card.form() != "whole";
    const Ask ask = sliced ? Ask{card.id(), card.nominal_memory_gib() / 4, 25} : Ask{card.id()};
    const ContainerView view = RunClaim(absl::StrCat("pod-", ClaimsWithGrants().size()), {ask});
    EXPECT_EQ(DeviceOf(view), card.id());
    EXPECT_EQ(view.env.contains("ACCELSLICE_MEMORY_MIB"), sliced) << card.id();
  }
  EXPECT_THAT(ClaimsWithGrants(), SizeIs(12));
}

TEST_F(Dra, AContainerGetsTheWholeClaimOrTheRequestThatItNames) {
  StartDra();
  Allocate("pair", {{Card(0), 32, 50, "left"}, {Card(1), 16, 25, "right"}});
  Bind("both", {{"pair"}});
  Bind("one", {{"pair", "right"}});
  EXPECT_EQ(DeviceOf(Must(StartPod("both"))), Card(0) + "," + Card(1));
  EXPECT_EQ(DeviceOf(Must(StartPod("one"))), Card(1));
  Delete("both");
  EXPECT_OK(RestartContainer("one"));
  Delete("one");
  EXPECT_THAT(CdiFiles(), IsEmpty());
}

TEST_F(Dra, AContainerThatCannotBeMadeRightIsRefusedWithTheFormToWrite) {
  StartDra();
  Allocate("first", {{Card(0), 16, 25}});
  Allocate("second", {{Card(1), 16, 25}});
  Bind("two-claims", {{"first"}, {"second"}});
  EXPECT_THAT(StartPod("two-claims"), FailsWith("write their requests in one claim"));
  Allocate("pair", {{Card(0), 16, 25, "left"}, {Card(1), 16, 25, "right"}});
  Bind("two-requests", {{"pair", "left"}, {"pair", "right"}});
  EXPECT_THAT(StartPod("two-requests"), FailsWith("the claim without a request"));
  EXPECT_THAT(Status().waiting_claims(), SizeIs(2));

  Delete("two-claims");
  Delete("two-requests");
  EXPECT_THAT(Status().waiting_claims(), IsEmpty());
  EXPECT_THAT(ClaimsWithGrants(), IsEmpty());
}

TEST_F(Dra, WithoutTheGatesEveryPodIsToldOnceThatItHasAWholeDevice) {
  api_.SetGates(false);
  StartDra();
  EXPECT_THAT(Status().dra().whole_only_reason(), HasSubstr("DRAConsumableCapacity"));
  EXPECT_FALSE(RunClaim("first", {{Card(0), 16, 25}}).env.contains("HSA_CU_MASK"));
  ASSERT_EVENTUALLY(WarningsOf(api_), SizeIs(1));
  EXPECT_THAT(
      WarningsOf(api_)[0].dump(),
      AllOf(HasSubstr(Card(0)), HasSubstr("DRAConsumableCapacity"), HasSubstr("WholeDevice")));

  // The kubelet makes no call for the second pod of a claim.
  Must(node().StartDaemon());
  ASSERT_EVENTUALLY(PodsWithGrants(), Contains("first"));
  Bind("second", {{"first"}});
  ASSERT_EVENTUALLY(Json(WarningsOf(api_)).dump(), HasSubstr("second"));
  EXPECT_THAT(WarningsOf(api_), SizeIs(2));
}

TEST_F(Dra, AFailedOrCordonedDeviceLeavesThePoolAndHealthReachesTheKubelet) {
  StartDra();
  RunClaim("tenant", {{Card(0), 16, 25}});
  ASSERT_EVENTUALLY(dra().HealthOf("tenant"), "HEALTHY");
  const Json before = api_.List("resourceslices").at(0)["spec"]["pool"]["generation"];
  Must(node().Inject("fail", Device(Card(0)).pci_address()));
  ASSERT_EVENTUALLY(dra().HealthOf("tenant"), "UNHEALTHY");
  Must(node().Command({"cordon", Card(1)}));
  ASSERT_EVENTUALLY(Published(), AllOf(SizeIs(6), Not(Contains(Card(0))), Not(Contains(Card(1)))));
  EXPECT_GT(api_.List("resourceslices").at(0)["spec"]["pool"]["generation"], before);
}

TEST_F(Dra, ADeviceMovesEitherWayOnlyOnceItsLastHolderHasEnded) {
  StartDra("mi210", "");
  const std::string card = DeviceOf(RunPod(SlicePod("old")));
  Must(PutFile(node().config_file(), QuickConfig("api: dra")));
  ASSERT_EVENTUALLY(Published(), AllOf(SizeIs(7), Not(Contains(card))));
  EXPECT_OK(kubelet().StartPod("old"));
  Must(kubelet().Delete("old"));
  const ContainerView claimed = RunClaim("new", {{card, 16, 25}});

  Must(PutFile(node().config_file(), QuickConfig()));
  ASSERT_EVENTUALLY(api_.List("resourceslices"), IsEmpty());
  ASSERT_EVENTUALLY(Allocatable(), Totals(7, 448, 700));
  EXPECT_EQ(Must(RestartContainer("new")), claimed);
  // A daemon that has no device to publish still serves the claims that it holds.
  Must(node().StartDaemon());
  Delete("new");
  ASSERT_EVENTUALLY(Allocatable(), Totals(8, 512, 800));
}

TEST_F(Dra, ASuccessorTakesOverTheSocketThePoolAndTheClaims) {
  StartDra();
  const std::string card = Card(0);
  const ContainerView first = RunClaim("first", {{card, 16, 25}});
  const std::unique_ptr<Process> successor = Must(node().Launch());
  ASSERT_EVENTUALLY(successor->Log(), HasSubstr("published generation"));
  EXPECT_THAT(Must(ListDirectory(RegistryDir())), ElementsAre(dra().socket()));
  EXPECT_NE(CusOf(RunClaim("second", {{card, 16, 25}})), CusOf(first));
  ASSERT_EVENTUALLY(RestartContainer("first").value_or(ContainerView()), first);

  Must(successor->Stop(SIGKILL));
  ASSERT_EVENTUALLY(daemon().Log(), testing::ContainsRegex("making way.*registered the DRA"));
  Delete("first");
  Delete("second");
  EXPECT_THAT(CdiFiles(), IsEmpty());
}

TEST_F(Dra, AnOrderlyStopTakesThePoolAndTheSocketAway) {
  StartDra();
  EXPECT_EQ(Must(daemon().Stop(SIGTERM)), 0);
  EXPECT_THAT(api_.List("resourceslices"), IsEmpty());
  EXPECT_THAT(Must(ListDirectory(RegistryDir())), IsEmpty());
}

}  // namespace
}  // namespace accelslice::sim
