// The annotator and the drainer, on a node whose daemon follows its annotations.

#include <sstream>

#include "daemon/kubectl/annotator.h"
#include "daemon/kubectl/drainer.h"
#include "daemon/maintenance/node_annotations.h"
#include "daemon/status/wording.h"
#include "tests/unit/daemon/kube/fake_api.h"
#include "tests/unit/daemon/kubectl/statuses.h"
#include "tests/unit/fake_clock.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;

class NodeCommands : public ::testing::Test, public FakeApi {
 protected:
  absl::StatusOr<NodeObject> GetNode() override {
    const NodeObject seen = node_;
    if (rival_) {
      std::exchange(rival_, nullptr)();
      node_.resource_version += "+";
    }
    return seen;
  }

  absl::Status PatchNode(const AnnotationPatch& patch, const std::string& version) override {
    if (version != node_.resource_version) return absl::AbortedError("conflict");
    for (const auto& [key, value] : patch) {
      node_.annotations.erase(key);
      if (value) node_.annotations[key] = *value;
    }
    return absl::OkStatus();
  }

  absl::Status Evict(const PodObject& pod) override {
    if (!refusals_.empty()) {
      const absl::Status refusal = refusals_.front();
      refusals_.pop_front();
      return refusal;
    }
    evicted_.push_back(pod.pod.name);
    pods().list.items.at(pod.pod.uid).deleting = true;
    return absl::OkStatus();
  }

  absl::Status CheckEviction(const PodObject&) override { return refusals_.at(0); }

  absl::StatusOr<api::Status> FetchStatus() {
    if (!outage_.ok()) return outage_;
    if (!follows_) return status_;
    const std::set<std::string> dismissed = *ReadNames(node_.annotations, kDismissAnnotation);
    const NamedCordons cordons = Cordons();
    api::Status status = status_;
    status.clear_devices();
    for (api::Device device : status_.devices()) {
      const auto names = [&](const std::string& name) { return Names(name, device); };
      if (device.missing() && std::ranges::any_of(dismissed, names)) continue;
      if (cordons.contains(device.id()) || cordons.contains(device.pci_address()))
        device.add_cordoned_by(kByAnnotation);
      device.set_cordoned(!device.cordoned_by().empty());
      if (std::ranges::all_of(pods().list.items, [](auto& each) { return each.second.deleting; })) {
        device.clear_grants();
        device.clear_inherited_by();
      }
      *status.add_devices() = device;
    }
    return status;
  }

  NamedCordons Cordons() const { return *ReadCordons(node_.annotations); }

  PodObject& AddHolder(const std::string& name) {
    api::Grant& grant = *status_.mutable_devices(0)->add_grants();
    grant.set_namespace_("ml");
    grant.set_pod(name);
    grant.set_pod_uid("uid-" + name);
    node_.annotations[kCordonAnnotation] = "hip-a";
    return pods().list.items[grant.pod_uid()] = {.pod = {grant.pod_uid(), "ml", name},
                                                 .has_controller = true};
  }

  api::Status status_ = StatusFrom(R"pb(
    ready: true
    devices { id: "hip-a" backend: "hip" pci_address: "0000:63:00.0" }
    devices { id: "hip-b-p0" backend: "hip" pci_address: "0000:6a:00.0" }
    devices { id: "hip-b-p1" backend: "hip" pci_address: "0000:6a:00.0" }
    devices { id: "hip-lost" backend: "hip" pci_address: "0000:70:00.0" missing: true })pb");
  NodeObject node_ = {.resource_version = "1"};
  std::function<void()> rival_;  // Runs once, between a read and a write.
  absl::Status outage_;
  bool follows_ = true;
  std::deque<absl::Status> refusals_;
  std::vector<std::string> evicted_;
  FakeClock clock_;
  std::ostringstream out_;
  const NodeAccess access_ = {*this, [this] { return FetchStatus(); }, clock_, out_};
};

TEST_F(NodeCommands, ACordonKeepsARivalsAndItsOwnEarlierReason) {
  rival_ = [&] { node_.annotations[kCordonAnnotation] = "hip-a"; };

  EXPECT_OK(CordonDevice(access_, "6A:00.0", "fan"));
  EXPECT_EQ(out_.str(), "hip-b-p0 is cordoned\nhip-b-p1 is cordoned\n");
  EXPECT_OK(CordonDevice(access_, "6a:00.0", ""));

  EXPECT_THAT(Cordons(), ElementsAre(Pair("0000:6a:00.0", "fan"), Pair("hip-a", "")));
}

TEST_F(NodeCommands, BadInputChangesNothing) {
  EXPECT_THAT(CordonDevice(access_, "hip-z", ""), FailsWith("no device of this node"));
  EXPECT_THAT(UncordonDevice(access_, "hip-z"), FailsWith("no device of this node"));
  EXPECT_THAT(CordonDevice(access_, "hip-a", "\xff"), FailsWith("UTF-8"));
  EXPECT_THAT(DismissDevice(access_, "hip-a"), FailsWith("is not missing"));
  outage_ = absl::UnavailableError("refused");
  EXPECT_THAT(CordonDevice(access_, "hip-a,hip-b", ""), FailsWith("not one id"));
  outage_ = absl::PermissionDeniedError("pods/proxy");
  EXPECT_THAT(CordonDevice(access_, "hip-a", ""), FailsWith("pods/proxy"));

  EXPECT_THAT(node_.annotations, IsEmpty());
}

TEST_F(NodeCommands, WithoutTheDaemonTheAnnotationStillCounts) {
  outage_ = absl::UnavailableError("refused\x1b");

  EXPECT_OK(CordonDevice(access_, "63:00.0", ""));
  EXPECT_THAT(out_.str(), HasSubstr("cannot be reached to confirm it: refused\\x1b"));
  EXPECT_THAT(UncordonDevice(access_, "hip-a"), FailsWith("its other names are not known"));
  EXPECT_OK(UncordonDevice(access_, "0000:63:00.0"));
  EXPECT_THAT(node_.annotations, IsEmpty());
}

TEST_F(NodeCommands, ADaemonThatDoesNotFollowIsAFailure) {
  follows_ = false;

  EXPECT_THAT(DismissDevice(access_, "hip-lost"), FailsWith("has not followed"));
  EXPECT_THAT(node_.annotations, IsEmpty());
  EXPECT_THAT(CordonDevice(access_, "hip-a", ""), FailsWith("has not followed"));
}

TEST_F(NodeCommands, UncordonLiftsEveryNameOfTheDeviceAndNoOtherDevicesCordon) {
  node_.annotations[kCordonAnnotation] = "63:00.0,hip-0000-63-00.0,hip-a,typo";
  ASSERT_OK(CordonDevice(access_, "6a:00.0", "fan"));

  for (const char* name : {"hip-a", "hip-b-p0", "typo"}) EXPECT_OK(UncordonDevice(access_, name));

  EXPECT_THAT(Cordons(), ElementsAre(Pair("hip-b-p1", "fan")));
}

TEST_F(NodeCommands, UncordonTellsOfACordonByCommand) {
  status_.mutable_devices(0)->add_cordoned_by(kByCommand);

  EXPECT_THAT(UncordonDevice(access_, "63:00.0"), FailsWith("run `accelslice uncordon hip-a`"));
}

TEST_F(NodeCommands, ADismissalLeavesNoNameOfTheDeviceBehind) {
  node_.annotations[kCordonAnnotation] = "hip-lost,70:00.0,hip-a";

  EXPECT_OK(DismissDevice(access_, "hip-lost"));

  EXPECT_THAT(node_.annotations, ElementsAre(Pair(kCordonAnnotation, "hip-a")));
}

TEST_F(NodeCommands, ADismissalKeepsTheCordonOfTheSlotsNewCard) {
  status_.mutable_devices(3)->set_pci_address("0000:63:00.0");
  node_.annotations[kCordonAnnotation] = "hip-lost,63:00.0";

  EXPECT_OK(DismissDevice(access_, "63:00.0"));

  EXPECT_THAT(Cordons(), ElementsAre(Pair("0000:63:00.0", "")));
}

TEST_F(NodeCommands, ADrainOutlastsABudgetAndEvictsEachPodOnce) {
  AddHolder("a");
  AddHolder("b");
  status_.mutable_devices(0)->mutable_grants()->RemoveLast();
  status_.mutable_devices(0)->set_inherited_by("uid-b");
  refusals_ = {absl::ResourceExhaustedError("budget"), absl::AbortedError("changed"),
               absl::ResourceExhaustedError("budget")};

  EXPECT_OK(DrainDevice(access_, "hip-a", {}));

  EXPECT_THAT(evicted_, ElementsAre("b", "a"));
  EXPECT_EQ(
      out_.str(),
      "cannot evict ml/a yet: budget\ncannot evict ml/b yet: changed\n"
      "waiting: hip-a is held by ml/a, uid-b\nevicted ml/b\nevicted ml/a\nhip-a is drained\n");
}

TEST_F(NodeCommands, ADrainEvictsNobodyWhileOnePodMustStay) {
  AddHolder("a");
  PodObject& bare = AddHolder("b");
  bare.has_controller = false;
  EXPECT_THAT(DrainDevice(access_, "hip-a", {}), FailsWith("replace ml/b; --force"));
  bare.static_uid = "hash";
  EXPECT_THAT(DrainDevice(access_, "hip-a", {.force = true}), FailsWith("ml/b is a static pod"));
  EXPECT_THAT(evicted_, IsEmpty());

  bare.static_uid = "";
  EXPECT_OK(DrainDevice(access_, "hip-a", {.force = true}));
  EXPECT_THAT(evicted_, ElementsAre("a", "b"));
}

TEST_F(NodeCommands, ADrainSparesAPodThatOnlySharesAHoldersName) {
  AddHolder("a");
  status_.mutable_devices(0)->mutable_grants(0)->set_pod_uid("earlier");

  EXPECT_THAT(DrainDevice(access_, "hip-a", {.timeout = std::chrono::seconds(30)}),
              FailsWith("timed out: hip-a is held by ml/a"));
  EXPECT_THAT(evicted_, IsEmpty());
}

TEST_F(NodeCommands, ADrainEndsWhenAReplacementJoinsTheSameClaim) {
  const auto fetch_with_one_more_pod = [&] {
    AddHolder(absl::StrCat("replica-", evicted_.size()));
    status_.mutable_devices(0)->mutable_grants()->rbegin()->set_claim_uid("shared");
    return FetchStatus();
  };

  EXPECT_THAT(DrainDevice({*this, fetch_with_one_more_pod, clock_, out_}, "hip-a", {}),
              FailsWith("keeps new pods on hip-a"));
  EXPECT_THAT(evicted_, ElementsAre("replica-0"));
}

TEST_F(NodeCommands, ADeviceWithAnUnlistedHolderIsNotDrained) {
  node_.annotations[kCordonAnnotation] = "hip-a";
  status_.mutable_devices(0)->set_unlisted_holder("ml/a holds it as hip-old");

  EXPECT_THAT(DrainDevice(access_, "hip-a", {}), FailsWith("may still be in use: ml/a"));
}

TEST_F(NodeCommands, ADaemonThatHasYetToScanRefusesNoName) {
  status_.Clear();

  EXPECT_OK(CordonDevice(access_, "hip-a", ""));
  EXPECT_THAT(Cordons(), ElementsAre(Pair("hip-a", "")));
  EXPECT_THAT(out_.str(), HasSubstr("the daemon is not ready"));
}

TEST_F(NodeCommands, ADrainEndsWithoutTheRightOrTheCordon) {
  AddHolder("a");
  refusals_ = {absl::PermissionDeniedError("pods/eviction")};
  EXPECT_THAT(CheckMayDrain(*this, {status_.devices(0)}), FailsWith("pods/eviction"));
  EXPECT_THAT(DrainDevice(access_, "hip-a", {}), FailsWith("cannot evict ml/a: pods/eviction"));

  node_.annotations.clear();
  EXPECT_THAT(DrainDevice(access_, "hip-a", {}), FailsWith("hip-a is not cordoned"));
  EXPECT_THAT(evicted_, IsEmpty());
}

}  // namespace
}  // namespace accelslice
