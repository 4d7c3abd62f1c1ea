#include "daemon/status/report.h"

#include "daemon/ledger/refusal.h"
#include "daemon/status/activity.h"
#include "daemon/status/render.h"
#include "tests/unit/daemon/kubelet/claim_pods.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class ReportTest : public ::testing::Test {
 protected:
  const DeviceId& card() { return rig_.backends[0].devices[0].id; }
  void GiveToDra() { rig_.Give(card(), FrontEnd::kDra); }
  void Claim(const std::vector<int>& gibs) {
    GiveToDra();
    ASSERT_OK(rig_.ledger().Prepare(SlicesClaim("share", card(), gibs)));
  }
  api::Status Status() { return Report(*rig_.ledger().snapshot(), nullptr, usages_, pods_); }

  // Each as "REQUEST NAMESPACE/POD/CONTAINER<BORROWED_FROM".
  std::vector<std::string> Grants() {
    const api::Status status = Status();
    std::vector<std::string> grants;
    for (const api::Grant& g : status.devices(0).grants()) {
      grants.push_back(absl::StrCat(g.request(), " ", g.namespace_(), "/", g.pod(), "/",
                                    g.container(), "<", g.borrowed_from()));
    }
    return grants;
  }

  Rig rig_{{SimulatedDevices("mi210", 1)}};
  PodsByUid pods_;
  SliceUsages usages_;
};

TEST_F(ReportTest, AClaimWhosePodsAreNotKnownIsShownAndCountsForItsNamespace) {
  Claim({16});
  EXPECT_THAT(Grants(), ElementsAre("c0 ml//<"));
  EXPECT_EQ(Status().devices(0).api(), "dra");
  EXPECT_THAT(RenderStatus(Status()), HasSubstr("a  claim ml/share (no pod known)\n"));
  EXPECT_THAT(RenderMetrics(Status()), HasSubstr(R"(grant_cores_ratio{namespace="ml",pod="",)"));
}

TEST_F(ReportTest, EachContainerIsShownWithTheRequestsThatItNames) {
  Claim({16, 8});
  AddPod(pods_, "p", {Using("both", "share"), Using("one", "share", "c1"), Using("no", "other")});
  EXPECT_THAT(Grants(), ElementsAre("c0 ml/p/both<", "c1 ml/p/both<", "c1 ml/p/one<both"));
}

TEST_F(ReportTest, AnInitContainerBorrowsAndOtherNamespacesAndEndedPodsAreLeftOut) {
  Claim({16});
  AddPod(pods_, "ended", {Using("main", "share")}).finished = true;
  AddPod(pods_, "stranger", {Using("main", "share")}).pod.name_space = "web";
  AddPod(pods_, "p", {Using("fetch", "share"), Using("main", "share")}).containers[0].kind =
      PodObject::Container::Kind::kInit;
  EXPECT_THAT(Grants(), ElementsAre("c0 ml/p/main<", "c0 ml/p/fetch<main"));
}

TEST_F(ReportTest, ASharedClaimCountsOnceUnderItsOldestPod) {
  Claim({16});
  AddPod(pods_, "old", {Using("main", "share")});
  AddPod(pods_, "new", {Using("main", "share")});
  usages_[{"share-uid", 0}] = {{Mebibytes(30000)}, "too much"};
  EXPECT_THAT(Grants(), ElementsAre("c0 ml/old/main<", "c0 ml/new/main<old/main"));
  const api::Status status = Status();
  EXPECT_THAT(status.problems(), ElementsAre("too much"));
  EXPECT_THAT(RenderStatus(status),
              AllOf(HasSubstr("] 16/64 GiB"), HasSubstr("a  ml/old (claim share) main\n"),
                    HasSubstr("shares with old/main\n")));
  EXPECT_THAT(
      RenderMetrics(status),
      AllOf(HasSubstr(R"(grant_memory_measured_bytes{namespace="ml",pod="old",container="main",)"),
            Not(ContainsRegex("grant_[^}\n]*\"new\"")),
            ContainsRegex("claim_info[^}]*pod=\"new\"[^}]*claim=\"share\"} 1\n")));
}

TEST_F(ReportTest, AMoveNamesThePodsThatItWaitsFor) {
  AllocationRequest request = PodOf("p", {Sliced(16)});
  request.owner = {"p", "ml", "p"};
  ASSERT_OK(rig_.ledger().Prepare(request));
  EXPECT_EQ(Status().devices(0).moving_to(), "");
  GiveToDra();
  EXPECT_EQ(Status().devices(0).api(), "device-plugin");
  EXPECT_THAT(RenderStatus(Status()), ContainsRegex("is moving to dra: [^\n]*\n +on it: ml/p\n"));
  EXPECT_THAT(RenderMetrics(Status()), ContainsRegex("device_moving[^}]*} 1\n"));
}

TEST_F(ReportTest, ACardThatIsHeldUnderAnEarlierIdSaysSo) {
  const DeviceId earlier = card();
  ASSERT_OK(rig_.ledger().Prepare(PodOf("p", {Whole(earlier)})));
  rig_.backends[0].devices[0].id = DeviceId("hip-new");
  rig_.Scan();
  EXPECT_EQ(Status().devices(0).unlisted_holder(), "default/p holds it as " + earlier.str());
  EXPECT_THAT(RenderStatus(Status()), HasSubstr("healthy,barred"));
}

TEST_F(ReportTest, AClaimThatWaitsIsStuckUnlessItLacksRoom) {
  AddPod(pods_, "p", {Using("a", "full"), Using("b", "full")});
  DraStatus dra;
  dra.active = true;
  dra.waiting = {{{"1", "ml", "full"}, Refuse(Refusal::kNoRoom, "no room")},
                 {{"2", "ml", "bad"}, absl::InvalidArgumentError("add cores")}};
  api::Status status;
  ReportDra(dra, pods_, status);
  ASSERT_EQ(status.waiting_claims_size(), 2);
  EXPECT_THAT(status.waiting_claims(0).pods(), ElementsAre("p"));
  EXPECT_FALSE(status.waiting_claims(0).stuck());
  EXPECT_TRUE(status.waiting_claims(1).stuck());
}

}  // namespace
}  // namespace accelslice
