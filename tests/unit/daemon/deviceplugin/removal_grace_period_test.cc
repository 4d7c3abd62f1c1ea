#include "daemon/deviceplugin/removal_grace_period.h"

#include "gmock/gmock.h"

namespace accelslice {
namespace {

using ::testing::ElementsAre;

class RemovalGracePeriodTest : public ::testing::Test {
 protected:
  // The list that goes out, with "-" before each unhealthy id.
  std::vector<std::string> Publish(DeviceList list, Duration elapsed) {
    grace_period_.Apply("gpu", published_, checkpoint_, start_ + elapsed, list);
    published_ = list;
    std::vector<std::string> ids;
    for (const DeviceList::Entry& entry : list.entries) {
      ids.push_back((entry.healthy ? "" : "-") + entry.id);
    }
    return ids;
  }

  static constexpr auto kNotice = RemovalGracePeriod::kNotice;
  const TimePoint start_;
  Checkpoint checkpoint_;
  DeviceList published_ = {.entries = {{"a"}, {"b"}}};
  RemovalGracePeriod grace_period_;
};

TEST_F(RemovalGracePeriodTest, AnIdIsUnhealthyBeforeItGoes) {
  const DeviceList shorter = {.entries = {{"b"}}};
  EXPECT_THAT(Publish(shorter, {}), ElementsAre("-a", "b"));
  EXPECT_THAT(Publish(shorter, kNotice / 2), ElementsAre("-a", "b"));
  EXPECT_EQ(grace_period_.next_run(), start_ + kNotice);
  EXPECT_THAT(Publish(shorter, kNotice), ElementsAre("b"));
  EXPECT_EQ(grace_period_.next_run(), kNever);
}

TEST_F(RemovalGracePeriodTest, AnIdThatReturnsGetsNewNotice) {
  const DeviceList whole = published_;
  EXPECT_THAT(Publish({}, {}), ElementsAre("-a", "-b"));
  EXPECT_THAT(Publish(whole, kNotice / 2), ElementsAre("a", "b"));
  EXPECT_THAT(Publish({}, kNotice), ElementsAre("-a", "-b"));
}

TEST_F(RemovalGracePeriodTest, ADeviceStaysWhileTheCheckpointHasIt) {
  checkpoint_["pod"] = {{"main", "gpu", {"a", "foreign"}}, {"main", "other", {"c"}}};
  const DeviceList devices = {.names_devices = true, .entries = published_.entries};
  EXPECT_THAT(Publish(devices, {}), ElementsAre("a", "b", "-foreign"));
  EXPECT_THAT(Publish(devices, 10 * kNotice), ElementsAre("a", "b", "-foreign"));
}

}  // namespace
}  // namespace accelslice
