// The DRA front end while the daemon, the kubelet, the API server or the hardware fails.
#include <csignal>
#include <future>

#include "hal/files.h"
#include "tests/integration/dra_node_test.h"

namespace accelslice::sim {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;
using Mode = ControlPlane::Mode;

class DraFaults : public DraNodeTest {
 protected:
  // For a daemon that may never be ready.
  std::unique_ptr<Process> LaunchUntil(const std::string& logged) {
    std::unique_ptr<Process> process = Must(node().Launch());
    Must(Await(logged, [&] { return process->Log().find(logged) != std::string::npos; }));
    return process;
  }

  void RestartKubelet() {
    dra().Stop();
    Must(dra().Start());
    Must(Await("the registration", [&] { return !dra().socket().empty(); }));
  }

  std::future<absl::Status> PrepareUntilItWaits(const std::string& pod, const std::string& reason) {
    auto prepared = std::async(std::launch::async, [this, pod] { return Prepare(pod); });
    Must(Await(reason, [&] {
      const api::Status status = Status();
      return !status.waiting_claims().empty() &&
             status.waiting_claims(0).reason().find(reason) != std::string::npos;
    }));
    return prepared;
  }
};

TEST_F(DraFaults, AKilledDaemonsSuccessorAnswersAsItDidAndWritesNoSlice) {
  StartDra("910b3");
  const ContainerView view = RunClaim("tenant", {{Card(0), 16, 25}});
  const std::vector<std::string> files = CdiFiles();
  const std::vector<Json> slices = api_.List("resourceslices");
  Must(daemon().Stop(SIGKILL));
  EXPECT_EQ(Must(RestartContainer("tenant")), view);
  Must(node().StartDaemon());
  EXPECT_EQ(api_.List("resourceslices"), slices);

  RestartKubelet();
  EXPECT_EQ(Must(StartPod("tenant")), view);
  EXPECT_EQ(CdiFiles(), files);
  Must(node().StartDaemon());
  Delete("tenant");
  EXPECT_THAT(CdiFiles(), IsEmpty());
}

TEST_F(DraFaults, SlicesThatAreDeletedOrEditedAreMended) {
  StartDra("mixed");
  RestartKubelet();
  ASSERT_EVENTUALLY(Published(), SizeIs(12));

  Json edited = api_.List("resourceslices").at(0);
  const Json devices = edited["spec"]["devices"];
  edited["spec"]["devices"][0]["taints"][0] = {{"key", "k"}, {"effect", "NoSchedule"}};
  api_.Put("resourceslices", edited);
  ASSERT_EVENTUALLY(api_.List("resourceslices").at(0)["spec"]["devices"] == devices, true);

  edited["metadata"]["name"] = "stray";
  api_.Put("resourceslices", edited);
  ASSERT_EVENTUALLY(api_.Get("resourceslices", "stray").is_null(), true);
  EXPECT_THAT(Published(), SizeIs(12));
  EXPECT_EQ(CountCalls("DRY resourceslices"), 2);
}

TEST_F(DraFaults, ADeletedSocketIsMadeAgain) {
  StartDra();
  const std::string first = dra().socket();
  Must(RemoveTree(RegistryDir() + "/" + first));
  ASSERT_EVENTUALLY(dra().socket(), Not(testing::AnyOf("", first)));
  EXPECT_EQ(DeviceOf(RunClaim("tenant", {{Card(0)}})), Card(0));
}

TEST_F(DraFaults, AnOutageDelaysOnlyNewClaimsAndTheGatesAreFoundAgainAfterIt) {
  StartDra();
  const ContainerView view = RunClaim("running", {{Card(0), 16, 25}});
  RunClaim("ending", {{Card(0), 16, 25}});
  Allocate("new", {{Card(1)}});
  Bind("new", {{"new"}});
  api_.SetMode(Mode::kAway);
  ASSERT_EVENTUALLY(Problems(), HasSubstr("DRA: publishing the pool"));
  EXPECT_TRUE(Status().ready());
  RestartKubelet();

  auto prepared = PrepareUntilItWaits("new", "cannot read the claim");
  EXPECT_EQ(Must(StartPod("running")), view);
  Delete("ending");
  api_.SetGates(false);
  api_.SetMode(Mode::kServing);
  EXPECT_OK(prepared.get());
  ASSERT_EVENTUALLY(Status().dra().whole_only_reason(), Not(IsEmpty()));
  ASSERT_EVENTUALLY(Published(), Contains(Card(2)));
}

TEST_F(DraFaults, AfterAForcedDeleteTheNextClaimWaitsForTheOldProcesses) {
  StartDra();
  RunClaim("old", {{Card(0)}});
  ForceDelete("old");
  Allocate("next", {{Card(0)}});
  Bind("next", {{"next"}});
  auto prepared = PrepareUntilItWaits("next", Card(0));
  EXPECT_EQ(DeviceOf(RunClaim("elsewhere", {{Card(1)}})), Card(1));
  // The kubelet ends a pod's stray processes only once it has been unprepared.
  EXPECT_OK(dra().Unprepare("old"));
  EXPECT_THAT(ClaimsWithGrants(), ElementsAre("elsewhere", "old"));

  EndProcesses("old");
  EXPECT_OK(prepared.get());
  EXPECT_THAT(ClaimsWithGrants(), ElementsAre("elsewhere", "next"));
}

TEST_F(DraFaults, AClaimThatWaitsGivesItsReasonInTimeAndHoldsUpNoStop) {
  StartDra();
  RunClaim("old", {{Card(0)}});
  Allocate("next", {{Card(0)}});
  Bind("next", {{"next"}});
  EXPECT_THAT(Prepare("next", std::chrono::seconds(9)), FailsWith(Card(0)));
  Must(dra().Unprepare("next"));

  auto prepared = PrepareUntilItWaits("next", Card(0));
  EXPECT_EQ(Must(daemon().Stop(SIGTERM)), 0);
  EXPECT_THAT(Must(ListDirectory(RegistryDir())), IsEmpty()) << "the stop was cut short";
  EXPECT_FALSE(prepared.get().ok());
}

TEST_F(DraFaults, AClaimThatIsNeverUnpreparedIsReleasedOnceNoPodCanBeUsingIt) {
  StartDra();
  RunClaim("kept", {{Card(1), 16, 25}});
  RunClaim("lost", {{Card(0), 16, 25}});
  Must(daemon().Stop(SIGKILL));
  // The next daemon never sees this pod.
  Bind("unseen", {{"lost"}});
  Must(StartPod("unseen"));
  dra().ForgetClaims();
  EndProcesses("lost");
  ForceDelete("lost");
  ForceDelete("unseen");
  Must(node().StartDaemon());
  ASSERT_EVENTUALLY(Problems(), HasSubstr("still has processes"));
  EXPECT_THAT(ClaimsWithGrants(), ElementsAre("kept", "lost"));

  EndProcesses("unseen");
  ASSERT_EVENTUALLY(ClaimsWithGrants(), ElementsAre("kept"));
  ASSERT_EVENTUALLY(Problems(), IsEmpty());
}

TEST_F(DraFaults, AClaimThatIsAllocatedAgainBehindTheKubeletsBackIsReportedAndKept) {
  StartDra();
  Allocate("shared", {{Card(0)}});
  Bind("old", {{"shared"}});
  Must(StartPod("old"));
  ForceDelete("old");
  Allocate("shared", {{Card(1)}});
  Bind("new", {{"shared"}});
  EXPECT_EQ(DeviceOf(Must(StartPod("new"))), Card(0));
  Delete("old");
  ASSERT_EVENTUALLY(Problems(), HasSubstr("it was allocated again"));
  EXPECT_THAT(Device(Card(0)).grants(), SizeIs(1));
}

TEST_F(DraFaults, ARebootRemakesPartitionsAndSpecsUnderTheirOldNames) {
  StartDra("910b3");
  const ContainerView view = RunClaim("tenant", {{Card(0), 16, 25}});
  Must(daemon().Stop(SIGKILL));
  dra().Stop();
  EndProcesses("tenant");
  Must(RemoveTree(node().cdi_dir()));
  Must(RemoveTree(node().host_root()));
  Must(node().Install("910b3"));
  ASSERT_FALSE(RestartContainer("tenant").ok());

  std::unique_ptr<Process> service = LaunchUntil("listening on");
  RestartKubelet();
  EXPECT_EQ(Must(StartPod("tenant")), view);
  Must(node().Adopt(std::move(service)));
  EXPECT_THAT(Published(), SizeIs(8));
}

TEST_F(DraFaults, NoContainerRestartsOnAVanishedCardOrOnItsOldNodes) {
  StartDra("mixed");
  std::vector<api::Device> cards;
  for (const api::Status status = Status(); const api::Device& device : status.devices()) {
    if (device.resource() == kGpu) cards.push_back(device);
  }
  std::ranges::sort(cards, {}, [](const api::Device& card) {
    return *std::ranges::max_element(card.device_nodes());
  });
  const auto inject = [&](const std::string& fault, const api::Device& card) {
    Must(node().Inject(fault, card.pci_address()));
    Must(Await(fault,
               [&] { return (Device(card.id()).health() == "healthy") == (fault == "heal"); }));
  };
  const ContainerView before = RunClaim("tenant", {{cards[0].id(), 16, 25}});
  inject("remove", cards[0]);
  inject("remove", cards[1]);
  inject("heal", cards[1]);
  ASSERT_EQ(RunClaim("newcomer", {{cards[1].id(), 16, 25}}).nodes, before.nodes);
  ASSERT_EVENTUALLY(RestartContainer("tenant"), FailsWith(cards[0].id()));

  inject("heal", cards[0]);
  ASSERT_EVENTUALLY(RestartContainer("tenant").ok(), true);
  const ContainerView after = Must(RestartContainer("tenant"));
  EXPECT_EQ(DeviceOf(after), cards[0].id());
  EXPECT_NE(after.nodes, before.nodes);
}

TEST_F(DraFaults, AClusterThatCannotServeDraIsNamedAndThePluginCarriesOn) {
  CreateDra("mixed", "backends: {ascend: {api: dra}}");
  api_.SetMode(Mode::kLackingDra);
  std::unique_ptr<Process> process = LaunchUntil("came with Kubernetes 1.34");
  ASSERT_EVENTUALLY(Allocatable(), Contains(testing::Pair(kMemory, 128)));
  EXPECT_THAT(CusOf(RunPod(SlicePod("plain"))), SizeIs(26));
  api_.SetMode(Mode::kForbiddingDra);
  ASSERT_EVENTUALLY(process->Log(), HasSubstr("resourceslices is forbidden"));
  EXPECT_THAT(Must(node().Command({"status", "--output=json"})).output,
              testing::ContainsRegex("\"ready\": ?false"));

  api_.SetMode(Mode::kServing);
  Must(node().Adopt(std::move(process)));
  EXPECT_THAT(Published(), SizeIs(2));
}

TEST_F(DraFaults, ADaemonWithoutApiAccessSaysWhatDraNeeds) {
  Start();
  Must(PutFile(node().config_file(), QuickConfig("api: dra")));
  ASSERT_EVENTUALLY(Problems(), HasSubstr("without API access"));
  EXPECT_FALSE(Status().ready());
}

}  // namespace
}  // namespace accelslice::sim
