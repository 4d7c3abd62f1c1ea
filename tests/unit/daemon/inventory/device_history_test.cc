#include "daemon/inventory/device_history.h"

#include "gtest/gtest.h"

namespace accelslice {
namespace {

class DeviceHistoryTest : public testing::Test {
 protected:
  // Takes the next scan, a second after the last, and returns the first device's reason.
  std::string RecordScan(std::vector<Device> devices) {
    history_.RecordScan(std::move(devices), now_ += std::chrono::seconds(1),
                        std::chrono::seconds(2));
    return history_.devices().at(0).health.reason;
  }

  const Device well_ = {.id = DeviceId("a")};
  const Device ill_ = {.id = DeviceId("a"), .health = Health::Unhealthy("ECC")};
  DeviceHistory history_;
  TimePoint now_;
};

TEST_F(DeviceHistoryTest, FallsIllAtOnceAndRecoversOnTheThirdGoodScan) {
  EXPECT_EQ(RecordScan({well_}), "");
  EXPECT_EQ(RecordScan({ill_}), "ECC");
  EXPECT_EQ(RecordScan({well_}), "recovering from: ECC");
  EXPECT_EQ(RecordScan({well_}), "recovering from: ECC");
  EXPECT_EQ(RecordScan({well_}), "");
}

TEST_F(DeviceHistoryTest, AFlappingDeviceStaysUnhealthy) {
  for (int i = 0; i < 5; ++i) {
    for (const Device& device : {ill_, well_, well_}) EXPECT_NE(RecordScan({device}), "");
  }
}

TEST_F(DeviceHistoryTest, AVanishedDeviceStaysListed) {
  RecordScan({well_});
  EXPECT_EQ(RecordScan({}), "the device has vanished");
}

TEST_F(DeviceHistoryTest, ARepartitionedCardIsNotAVanishedOne) {
  RecordScan({well_});
  EXPECT_EQ(RecordScan({{.id = DeviceId("a-p0")}, {.id = DeviceId("a-p1")}}), "");
  EXPECT_EQ(history_.devices().size(), 2);
}

TEST_F(DeviceHistoryTest, PartitionsThatMergedHaveNotVanished) {
  RecordScan({{.id = DeviceId("a-p0"), .cores = 38}, {.id = DeviceId("a-p7"), .cores = 38}});
  RecordScan({{.id = DeviceId("a-p0"), .cores = 152}});
  EXPECT_EQ(history_.devices().size(), 1);
}

TEST_F(DeviceHistoryTest, AKnownDeviceIsAbsentUntilItOrItsSuccessorIsFound) {
  const auto at = [](const char* id, uint32_t bus) {
    return Device{.id = DeviceId(id), .pci_address = {.bus = bus}};
  };
  history_ = DeviceHistory({at("a-p0", 1), at("a-p1", 1), at("b", 2), at("c", 3)});
  RecordScan({at("a-p0", 1), at("new", 2)});
  ASSERT_EQ(history_.absent().size(), 2);
  EXPECT_EQ(history_.absent()[0].id.str(), "a-p1");
  history_.Dismiss(DeviceId("a-p1"));
  RecordScan({at("a-p0", 1), at("new", 2), at("c", 3)});
  EXPECT_TRUE(history_.absent().empty());
}

TEST_F(DeviceHistoryTest, OnlyADeviceThatIsGoneCanBeDismissed) {
  RecordScan({well_});
  history_.Dismiss(well_.id);
  EXPECT_EQ(RecordScan({}), "the device has vanished");
  history_.Dismiss(well_.id);
  EXPECT_TRUE(history_.devices().empty());
}

TEST_F(DeviceHistoryTest, AFailedScanMakesHealthUnknown) {
  RecordScan({well_});
  history_.RecordFailure(absl::DeadlineExceededError("no answer"));
  EXPECT_EQ(history_.devices().at(0).health, Health::Unknown("no answer"));
}

}  // namespace
}  // namespace accelslice
