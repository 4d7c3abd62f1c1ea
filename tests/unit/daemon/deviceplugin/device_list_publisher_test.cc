#include "daemon/deviceplugin/device_list_publisher.h"

#include "tests/unit/daemon/deviceplugin/plugin_rig.h"

namespace accelslice {
namespace {

using DeviceListPublisherTest = PluginRig;

// A kubelet that restarts fails each pod whose ids are not listed as healthy.
TEST_F(DeviceListPublisherTest, AFallSparesTheTokensOfAPodThatHasNotStarted) {
  FindCards(2);
  Admit(SlicedPod("ended", 100));
  Admit(SlicedPod("downloading", 16));
  DropFromCheckpoint("ended");
  ASSERT_OK(AdmitAndStart(WholePod("whole")));
  RunFor(std::chrono::seconds(10));

  EXPECT_EQ(Allocatable(kGpuMemory), 64);
  const auto checkpoint = resolver_.Sync().value().checkpoint;
  EXPECT_THAT(HealthyIds(kGpuMemory),
              ::testing::IsSupersetOf(checkpoint->at("downloading").front().ids));
}

}  // namespace
}  // namespace accelslice
