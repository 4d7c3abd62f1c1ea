// The daemon replaces a vendor's plugin whose pods still run.
#include "tests/integration/node_test.h"

namespace accelslice::sim {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

// What a vendor's plugin gave a pod, and where that card is on the `mixed` node.
struct Gift {
  std::string name;
  std::string resource;
  std::string id;
  std::vector<std::string> nodes;
  std::string pci_address;
};

Gift AmdCard() { return {"Amd", kGpu, "0000:63:00.0", {}, "0000:63:00.0"}; }
Gift IntelCard() {
  return {"Intel",
          "gpu.intel.com/i915",
          "card5-0",
          {"/dev/dri/card5", "/dev/dri/renderD132"},
          "0000:53:00.0"};
}

class Takeover : public NodeTest {
 protected:
  void Seed(const std::string& pod, const Gift& gift) {
    PodDevicesEntry entry = {"main", gift.resource, {{gift.id, -1}}};
    for (const std::string& path : gift.nodes) {
      v1beta1::DeviceSpec& device = *entry.reply.add_devices();
      device.set_container_path(path);
      device.set_host_path(node().host_root() + path);
      device.set_permissions("rw");
    }
    Must(kubelet().Seed({pod, {App("main", {{gift.resource, 1}})}}, entry));
  }

  void StartAfter(const Gift& gift, const std::string& config = "") {
    Create({.profile = "mixed", .config = QuickConfig(config)});
    Seed("old", gift);
    Must(node().StartDaemon());
  }

  api::Device CardOf(const Gift& gift) {
    const api::Status status = Status();
    for (const api::Device& device : status.devices()) {
      if (device.pci_address() == gift.pci_address) return device;
    }
    throw std::runtime_error("the status has no device at " + gift.pci_address);
  }
};

class VendorTakeover : public Takeover, public testing::WithParamInterface<Gift> {};

TEST_P(VendorTakeover, AdoptsTheCardAndGrantsItToNobodyElseUntilThePodEnds) {
  const Gift& gift = GetParam();
  StartAfter(gift);
  const api::Device card = CardOf(gift);
  EXPECT_EQ(card.free_memory_gib(), 0);
  ASSERT_EVENTUALLY(CardOf(gift).grants(), ElementsAre(testing::Property(&api::Grant::pod, "old")));
  EXPECT_THAT(Problems(), IsEmpty());
  EXPECT_OK(kubelet().StartPod("old"));

  Must(node().StartDaemon());
  EXPECT_OK(kubelet().Readmit());
  EXPECT_OK(kubelet().StartPod("old"));
  const Limits whole = {{gift.resource, 1}};
  EXPECT_NE(DeviceOf(RunPod({"new", {App("main", whole)}})), card.id());
  EXPECT_FALSE(kubelet().Admit({"third", {App("main", whole)}}).ok());
  ASSERT_EVENTUALLY(Allocatable()[gift.resource + "-memory-gib"], 0);
  EXPECT_FALSE(kubelet().plugins().EverListedHealthy(card.id()));

  Must(kubelet().Delete("old"));
  ASSERT_EVENTUALLY(kubelet().plugins().Listing(gift.resource)[card.id()].healthy, true);
  EXPECT_EQ(DeviceOf(RunPod({"heir", {App("main", whole)}})), card.id());
}

INSTANTIATE_TEST_SUITE_P(
    , VendorTakeover,
    testing::Values(AmdCard(), IntelCard(),
                    Gift{"Gaudi", "habana.ai/gaudi", "AO27687940", {}, "0000:f3:00.0"},
                    Gift{"Ascend", "huawei.com/Ascend910", "Ascend910-0", {}, "0000:83:00.0"}),
    [](const auto& info) { return info.param.name; });

TEST_F(Takeover, PutsSlicesOnOtherCards) {
  StartAfter(AmdCard());
  EXPECT_EQ(Allocatable().at(kMemory), 64);
  EXPECT_NE(DeviceOf(RunPod(SlicePod("slice"))), CardOf(AmdCard()).id());
}

TEST_F(Takeover, SparesTheCardUnderARenamedResource) {
  StartAfter(AmdCard(), "resourceNames: {amd.com/gpu: example.com/gpu}\n");
  EXPECT_EQ(Allocatable().at("example.com/gpu-memory-gib"), 64);
  EXPECT_FALSE(kubelet().plugins().EverListedHealthy(CardOf(AmdCard()).id()));
  Must(kubelet().Delete("old"));
  ASSERT_EVENTUALLY(Allocatable().at("example.com/gpu"), 2);
}

TEST_F(Takeover, SparesTheCardWhereOnlySlicesAreAdvertised) {
  StartAfter(AmdCard(), "backends: {hip: {form: sliced}}\n");
  EXPECT_EQ(Allocatable().at(kMemory), 64);
  Must(kubelet().Delete("old"));
  ASSERT_EVENTUALLY(Allocatable().at(kMemory), 128);
}

TEST_F(Takeover, PartitionsOnlyTheCardsThatNoOldPodCanBeUsing) {
  const std::string config = "backends: {hip: {computePartition: DPX}}\n";
  for (const auto& [id, spared] : {std::pair{"0000:43:00.0", 1}, {"mystery-7", 8}}) {
    Create({.profile = "mi300x", .config = QuickConfig(config)});
    Seed("old", {.resource = kGpu, .id = id});
    Must(node().StartDaemon());
    ASSERT_EVENTUALLY(Problems(), HasSubstr("0000:43:00.0 in DPX mode: a workload holds it"));
    EXPECT_THAT(Status().devices(), SizeIs(16 - spared));
    Must(kubelet().Delete("old"));
    ASSERT_EVENTUALLY(Allocatable().at(kGpu), 16);
  }
}

TEST_F(Takeover, KeepsASharedCardUntilItsLastPodEnds) {
  Create({.profile = "mixed"});
  Gift gift = IntelCard();
  Seed("first", gift);
  gift.id = "card5-1";
  Seed("second", gift);
  Must(node().StartDaemon());
  ASSERT_EVENTUALLY(PodsWithGrants(), SizeIs(1));
  EXPECT_OK(kubelet().StartPod("first"));
  EXPECT_OK(kubelet().StartPod("second"));

  const std::string adopted = *PodsWithGrants().begin();
  Must(kubelet().Delete(adopted));
  ASSERT_EVENTUALLY(PodsWithGrants(), ElementsAre(testing::Ne(adopted)));
  EXPECT_FALSE(kubelet().plugins().EverListedHealthy(CardOf(gift).id()));
}

TEST_F(Takeover, FollowsAnOldIdThatTheKubeletPassesOn) {
  const Gift gift = IntelCard();
  StartAfter(gift);
  ASSERT_EVENTUALLY(Allocatable().at(gift.resource), 2);
  const Limits whole = {{gift.resource, 1}};
  RunPod({"other", {App("main", whole)}});
  Must(kubelet().ForceDelete("old"));
  Must(kubelet().Admit({"heir", {App("main", whole)}}));
  EXPECT_FALSE(kubelet().StartPod("heir").ok());

  Must(kubelet().Delete("old"));
  ASSERT_EVENTUALLY(PodsWithGrants().contains("old"), false);
  EXPECT_EQ(DeviceOf(Must(kubelet().StartPod("heir")).at("main")), CardOf(gift).id());
  EXPECT_OK(kubelet().StartPod("heir"));
}

TEST_F(Takeover, WithholdsTheResourceOfAnUntraceableIdUntilThePodEnds) {
  StartAfter({.resource = kGpu, .id = "mystery-7", .nodes = {"/dev/kfd"}});
  EXPECT_THAT(Problems(),
              testing::AllOf(HasSubstr("amd.com/gpu is withheld"), HasSubstr("mystery-7")));
  EXPECT_EQ(Allocatable().at(kGpu), 0);
  EXPECT_EQ(Allocatable().at(kMemory), 0);
  EXPECT_EQ(Allocatable().at("hygon.com/dcu"), 2);
  EXPECT_OK(kubelet().StartPod("old"));
  EXPECT_FALSE(kubelet().plugins().EverListedHealthy(CardOf(AmdCard()).id()));

  Must(kubelet().Delete("old"));
  ASSERT_EVENTUALLY(Allocatable().at(kGpu), 2);
  ASSERT_EVENTUALLY(Problems(), IsEmpty());
}

}  // namespace
}  // namespace accelslice::sim
