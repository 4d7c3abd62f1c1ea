// A driver is reloaded, and a card comes back under the device nodes that another card had.
#include <algorithm>

#include "tests/integration/node_test.h"

namespace accelslice::sim {
namespace {

struct Vendor {
  std::string name;
  std::string resource;
  bool reuses_nodes = true;
};

using Nodes = std::set<std::string>;

Nodes NodesOf(const api::Device& device) {
  return {device.device_nodes().begin(), device.device_nodes().end()};
}

// The pod "tenant" holds the first of a vendor's two cards. Both leave, and the second returns
// first.
class Renumbering : public NodeTest, public testing::WithParamInterface<Vendor> {
 protected:
  void SetUp() override {
    Start({.profile = "mixed", .config = QuickConfig("backends: {gaudi: {form: either}}")});
    const api::Status status = Status();
    std::vector<api::Device> cards;
    for (const api::Device& device : status.devices()) {
      if (device.resource() == GetParam().resource) cards.push_back(device);
    }
    std::ranges::sort(cards, {}, NodesOf);
    first_ = cards.at(0);
    second_ = cards.at(1);
  }

  void Inject(const std::string& fault, const api::Device& card) {
    Must(node().Inject(fault, card.pci_address()));
    Must(Await(fault,
               [&] { return (Device(card.id()).health() == "healthy") == (fault == "heal"); }));
  }

  ContainerView RunOn(const api::Device& card, const std::string& pod, const Limits& limits) {
    Must(Await("the kubelet to hear of the last fault", [&] {
      auto listing = kubelet().plugins().Listing(card.resource());
      return listing[card.id()].healthy && listing[second_.id()].healthy == (&card == &second_);
    }));
    return RunPod({pod, {App("main", limits)}});
  }

  // Leaves the second card to the pod "newcomer".
  void ExpectNoStartWhileTheFirstCardIsGone() {
    Inject("remove", first_);
    Inject("heal", second_);
    EXPECT_EQ(NodesOf(Device(second_.id())) == NodesOf(first_), GetParam().reuses_nodes);
    EXPECT_EQ(DeviceOf(RunOn(second_, "newcomer", {{GetParam().resource, 1}})), second_.id());
    EXPECT_THAT(kubelet().StartPod("tenant"), FailsWith(first_.id()));
    Must(node().StartDaemon());
    EXPECT_THAT(kubelet().StartPod("tenant"), FailsWith(first_.id()));
    Must(node().Inject("heal", first_.pci_address()));
    // The new daemon lists it only as a device that a pod holds, until it has found it.
    ASSERT_EVENTUALLY(Device(first_.id()).health(), "healthy");
  }

  api::Device first_;
  api::Device second_;
};

TEST_P(Renumbering, AWholeDevicesPodNeverStartsOnAnotherCardsNodes) {
  Inject("remove", second_);
  ASSERT_EQ(DeviceOf(RunOn(first_, "tenant", {{GetParam().resource, 1}})), first_.id());
  ASSERT_NO_FATAL_FAILURE(ExpectNoStartWhileTheFirstCardIsGone());
  if (GetParam().reuses_nodes) {
    EXPECT_THAT(kubelet().StartPod("tenant"), FailsWith("delete the pod and create it again"));
  } else {
    EXPECT_OK(kubelet().StartPod("tenant"));
  }
}

TEST_P(Renumbering, APodOfTheVendorsPluginNeverStartsOnAnotherCardsNodes) {
  PodDevicesEntry entry = {"main", GetParam().resource, {{first_.pci_address(), -1}}};
  for (const std::string& path : first_.device_nodes()) {
    v1beta1::DeviceSpec& device = *entry.reply.add_devices();
    device.set_container_path(path);
    device.set_host_path(node().host_root() + path);
  }
  Must(kubelet().Seed({"tenant", {App("main", {{GetParam().resource, 1}})}}, entry));
  ASSERT_EVENTUALLY(Device(first_.id()).grants_size(), 1);
  Inject("remove", second_);
  ASSERT_NO_FATAL_FAILURE(ExpectNoStartWhileTheFirstCardIsGone());
  EXPECT_EQ(kubelet().StartPod("tenant").ok(), !GetParam().reuses_nodes);
}

TEST_P(Renumbering, ASliceFollowsItsCardToItsNewNodes) {
  Inject("remove", second_);
  const Limits slice = {{GetParam().resource + "-memory-gib", 4}};
  ASSERT_EQ(DeviceOf(RunOn(first_, "tenant", slice)), first_.id());
  ASSERT_NO_FATAL_FAILURE(ExpectNoStartWhileTheFirstCardIsGone());
  const ContainerView tenant = Must(kubelet().StartPod("tenant")).at("main");
  EXPECT_EQ(DeviceOf(tenant), first_.id());
  const Nodes own = NodesOf(Device(first_.id()));
  const Nodes others = NodesOf(Device(second_.id()));
  for (const auto& [in_container, on_host] : tenant.nodes) {
    const std::string path = on_host.substr(node().host_root().size());
    EXPECT_TRUE(own.contains(path) || !others.contains(path)) << path;
  }
}

INSTANTIATE_TEST_SUITE_P(, Renumbering,
                         testing::Values(Vendor{"Amd", kGpu}, Vendor{"Hygon", "hygon.com/dcu"},
                                         Vendor{"Intel", "gpu.intel.com/i915"},
                                         Vendor{"Gaudi", "habana.ai/gaudi"},
                                         Vendor{"Kunlun", "kunlunxin.com/xpu"},
                                         // A chip's node is named for its place on the board.
                                         Vendor{"Ascend", "huawei.com/Ascend910", false}),
                         [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace accelslice::sim
