#include "daemon/kubelet/withdrawals.h"

#include "gmock/gmock.h"

namespace accelslice {
namespace {

using ::testing::ElementsAre;

class WithdrawalsTest : public ::testing::Test {
 protected:
  // The list that goes out, with "-" before each unhealthy id.
  std::vector<std::string> Publish(Offer offer, Clock::duration elapsed) {
    withdrawals_.Soften("gpu", published_, checkpoint_, start_ + elapsed, offer);
    published_ = offer;
    std::vector<std::string> ids;
    for (const Offer::Entry& entry : offer.entries) {
      ids.push_back((entry.healthy ? "" : "-") + entry.id);
    }
    return ids;
  }

  static constexpr auto kNotice = Withdrawals::kNotice;
  const Clock::time_point start_;
  Checkpoint checkpoint_;
  Offer published_ = {.entries = {{"a"}, {"b"}}};
  Withdrawals withdrawals_;
};

TEST_F(WithdrawalsTest, AnIdIsUnhealthyBeforeItGoes) {
  const Offer shorter = {.entries = {{"b"}}};
  EXPECT_THAT(Publish(shorter, {}), ElementsAre("-a", "b"));
  EXPECT_THAT(Publish(shorter, kNotice / 2), ElementsAre("-a", "b"));
  EXPECT_EQ(withdrawals_.next_look(), start_ + kNotice);
  EXPECT_THAT(Publish(shorter, kNotice), ElementsAre("b"));
  EXPECT_EQ(withdrawals_.next_look(), Alarm::kNever);
}

TEST_F(WithdrawalsTest, AnIdThatReturnsGetsNewNotice) {
  const Offer whole = published_;
  EXPECT_THAT(Publish({}, {}), ElementsAre("-a", "-b"));
  EXPECT_THAT(Publish(whole, kNotice / 2), ElementsAre("a", "b"));
  EXPECT_THAT(Publish({}, kNotice), ElementsAre("-a", "-b"));
}

TEST_F(WithdrawalsTest, ADeviceStaysWhileTheCheckpointHasIt) {
  checkpoint_["pod"] = {{"main", "gpu", {"a", "foreign"}}, {"main", "other", {"c"}}};
  const Offer devices = {.names_devices = true, .entries = published_.entries};
  EXPECT_THAT(Publish(devices, {}), ElementsAre("a", "b", "-foreign"));
  EXPECT_THAT(Publish(devices, 10 * kNotice), ElementsAre("a", "b", "-foreign"));
}

}  // namespace
}  // namespace accelslice
