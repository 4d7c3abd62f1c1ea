#include "daemon/inventory/inventory.h"

#include "tests/unit/daemon/inventory/toy_backend.h"
#include "tests/unit/fake_clock.h"
#include "tests/unit/file_tree.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

using testing::IsEmpty;
using testing::SizeIs;

AllocationRequest WholePod(const std::string& device) {
  return PodOf("on-" + device, {{.resource = kToy, .whole = {DeviceId(device)}}});
}

// The toy backend has a setting, and has been scanned but not yet configured.
class InventoryTest : public ::testing::Test {
 protected:
  InventoryTest() {
    inventory_.AddTasks(loop_, ledger());
    inventory_.ScanOnce();
  }

  void TearDown() override {
    hardware_->configuring.Resume();
    hardware_->scanning.Resume();
    loop_.Join();
  }

  Ledger& ledger() { return rig_.ledger(); }
  std::shared_ptr<const BackendDevices> Scanned() {
    return ledger().snapshot()->backends.at("toy");
  }

  void RunAfter(Duration duration) {
    clock_.Advance(duration);
    loop_.RunDueTasks();
    loop_.Join();
  }

  absl::Status HangAt(PausePoint& point) {
    point.Arm();
    clock_.Advance(config_.Get()->probe_interval);
    loop_.RunDueTasks();
    return point.AwaitPaused();
  }

  const std::shared_ptr<ToyHardware> hardware_ = std::make_shared<ToyHardware>();
  const std::vector<Backend> backends_ = {ToyBackend(hardware_)};
  const FileTree host_ = {};
  FakeClock clock_;
  Loop loop_{clock_};
  Rig rig_{{}};
  LiveConfig config_{{.backends = {{"toy", {.settings = {{"mode", "quarters"}}}}}}};
  Inventory inventory_{backends_, host_.root(), config_, clock_,
                       std::bind_front(&Ledger::Observe, &ledger())};
};

TEST_F(InventoryTest, TouchesNoDeviceWhileTheConfigurationIsProvisional) {
  Config config = *config_.Get();
  config.provisional = true;
  config_.Set(config);
  const std::shared_ptr<const BackendDevices> before = Scanned();
  RunAfter(config.probe_interval);
  EXPECT_EQ(Scanned(), before);

  config.provisional = false;
  config_.Set(config);
  inventory_.Refresh();
  RunAfter(std::chrono::seconds(1));
  EXPECT_NE(Scanned(), before);
}

TEST_F(InventoryTest, GivesDevicesToDraAndTakesThemBackLive) {
  RunAfter(Duration());
  Config config = *config_.Get();
  for (const FrontEnd front_end : {FrontEnd::kDra, FrontEnd::kDevicePlugin}) {
    config.backends["toy"].front_end = front_end;
    config_.Set(config);
    inventory_.Refresh();
    RunAfter(std::chrono::seconds(1));
    EXPECT_EQ(Scanned()->FrontEndOf(Scanned()->devices.at(0).id), front_end);
  }
}

TEST_F(InventoryTest, ABackendThatIsTurnedOffLosesItsDevicesBeforeTheNextScanIsDue) {
  RunAfter({});
  EXPECT_THAT(Scanned()->devices, SizeIs(2));
  config_.Set({.backends = {{"toy", {.enabled = false}}}});
  inventory_.Refresh();
  RunAfter(config_.Get()->probe_interval / 10);
  EXPECT_THAT(Scanned()->devices, IsEmpty());
}

TEST_F(InventoryTest, ASettingThatChangesNoDeviceCostsNoExtraScan) {
  hardware_->scans = 0;
  RunAfter({});
  EXPECT_EQ(hardware_->scans, 1);
}

TEST_F(InventoryTest, AfterAFailedScanDevicesAreConfiguredBeforeTheyAreReported) {
  hardware_->unconfigured = true;
  hardware_->scans_to_fail = 1;
  RunAfter({});
  EXPECT_FALSE(Scanned()->devices.at(0).health.healthy());
  RunAfter(config_.Get()->probe_interval);
  EXPECT_EQ(Scanned()->devices.at(0).model, "configured");
}

// In these tests, a caller that waited for the driver would find its overrun among the problems.
TEST_F(InventoryTest, AHungScanDoesNotHoldUpAWholeDevice) {
  RunAfter({});
  ASSERT_OK(HangAt(hardware_->scanning));
  EXPECT_OK(ledger().Prepare(WholePod("toy-0")));
  EXPECT_THAT(Scanned()->problems, IsEmpty());
}

TEST_F(InventoryTest, AHungConfigureDoesNotHoldUpAWholeDeviceThatItSpares) {
  ledger().SetReservationRule(
      [](const Snapshot&) { return Reservations{.allocated = {{DeviceId("toy-0"), "on-toy-0"}}}; });
  ASSERT_OK(HangAt(hardware_->configuring));
  EXPECT_OK(ledger().Prepare(WholePod("toy-0")));
  EXPECT_THAT(Scanned()->problems, IsEmpty());
}

TEST_F(InventoryTest, ADeviceThatConfigureMayReshapeIsRefusedAtOnceUntilItIsDone) {
  ASSERT_OK(HangAt(hardware_->configuring));
  EXPECT_THAT(ledger().Prepare(WholePod("toy-1")), FailsWith("toy-1 is being reconfigured"));
  hardware_->configuring.Resume();
  loop_.Join();
  EXPECT_OK(ledger().Prepare(WholePod("toy-1")));
}

}  // namespace
}  // namespace accelslice
