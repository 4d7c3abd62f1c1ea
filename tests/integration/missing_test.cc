// A card that is lost while no daemon looks stays in view until an operator dismisses it.
#include <csignal>
#include <fstream>

#include "tests/integration/node_test.h"

namespace accelslice::sim {
namespace {

using testing::HasSubstr;

class Missing : public NodeTest {
 protected:
  std::vector<std::string> MissingIds() {
    const api::Status status = Status();
    std::vector<std::string> ids;
    for (const api::Device& device : status.devices()) {
      if (device.missing()) ids.push_back(device.id());
    }
    return ids;
  }

  void StopOnceSaved(const api::Device& card) {
    ASSERT_EVENTUALLY(GetFile(node().state_dir() + "/devices.json").value_or(""),
                      HasSubstr(card.id()));
    Must(daemon().Stop(SIGKILL));
  }
};

class VendorMissing : public Missing, public testing::WithParamInterface<std::string> {};

TEST_P(VendorMissing, ACardLostOverARebootKeepsItsCordonUntilItIsDismissed) {
  Start({.profile = "mixed"});
  const api::Status before = Status();
  const api::Device card = *std::ranges::find(before.devices(), GetParam(), &api::Device::resource);
  EXPECT_THAT(Must(node().Command({"dismiss", card.id()})).log, HasSubstr("is not missing"));
  Must(node().Command({"cordon", card.id(), "--reason=fan"}));
  StopOnceSaved(card);
  Must(node().Inject("remove", card.pci_address()));
  Must(PutFile(node().state_dir() + "/state.json", "{"));

  Must(node().StartDaemon());
  EXPECT_EQ(MissingIds(), std::vector{card.id()});
  EXPECT_EQ(Device(card.id()).cordon_reason(), "fan");
  EXPECT_EQ(Device(card.id()).model(), card.model());
  EXPECT_THAT(Must(node().Get("/metrics")).body,
              HasSubstr("accelslice_device_missing{device=\"" + card.id() + "\"} 1"));

  EXPECT_EQ(Must(node().Command({"dismiss", card.pci_address()})).output,
            card.id() + " dismissed\n");
  ASSERT_EVENTUALLY(GetFile(node().state_dir() + "/devices.json").value_or(""),
                    testing::Not(HasSubstr(card.id())));
  Must(node().StartDaemon());
  EXPECT_EQ(Status().devices_size(), before.devices_size() - 1);
}

INSTANTIATE_TEST_SUITE_P(, VendorMissing,
                         testing::Values(kGpu, "hygon.com/dcu", "habana.ai/gaudi",
                                         "gpu.intel.com/i915", "kunlunxin.com/xpu",
                                         "huawei.com/Ascend910"));

TEST_F(Missing, ABackendThatIsOffMissesNothingUntilItIsOnAgain) {
  Start();
  const api::Device card = Status().devices(0);
  std::ofstream(node().config_file()) << QuickConfig("backends: {hip: {enabled: false}}\n");
  ASSERT_EVENTUALLY(Status().devices_size(), 0);
  StopOnceSaved(card);
  Must(node().Inject("remove", card.pci_address()));
  Must(node().StartDaemon());
  EXPECT_EQ(Status().devices_size(), 0);

  std::ofstream(node().config_file()) << QuickConfig();
  ASSERT_EVENTUALLY(MissingIds(), std::vector{card.id()});
  Must(node().Inject("heal", card.pci_address()));
  ASSERT_EVENTUALLY(MissingIds(), testing::IsEmpty());
  EXPECT_EQ(Status().devices_size(), 8);
}

TEST_F(Missing, ADamagedListStopsNothing) {
  Create({.profile = "mi210"});
  Must(PutFile(node().state_dir() + "/devices.json", R"({"version":1,"devices":[{"id":)"));
  Must(node().StartDaemon());
  EXPECT_THAT(daemon().Log(), HasSubstr("devices.json cannot be read"));
  EXPECT_EQ(Status().devices_size(), 8);
}

}  // namespace
}  // namespace accelslice::sim
