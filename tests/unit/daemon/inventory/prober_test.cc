#include "daemon/inventory/prober.h"

#include "daemon/inventory/deadline_driver.h"
#include "tests/unit/daemon/inventory/toy_backend.h"
#include "tests/unit/fake_clock.h"
#include "tests/unit/ledger_steps.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

using testing::IsEmpty;
using testing::SizeIs;

constexpr std::chrono::milliseconds kShort(1);

// A ledger whose hardware is the prober.
class ProberTest : public ::testing::Test, public Rig {
 protected:
  ProberTest() : Rig({}) {}

  absl::Status CreatePartition(const std::string& /*backend*/, const Slice& slice) override {
    return prober_.CreatePartition(slice);
  }
  absl::Status DestroyPartition(const std::string& /*backend*/, const Slice& slice) override {
    return prober_.DestroyPartition(slice);
  }

  // As a reload does.
  bool ReplaceDriverAndProbe(Deadlines deadlines = {}) {
    const bool replaced = prober_.ReplaceDriver([&] {
      return std::make_shared<DeadlineDriver>(std::make_unique<ToyDriver>(hardware_), deadlines);
    });
    prober_.Probe();
    return replaced;
  }

  size_t Partitions() {
    size_t count = 0;
    for (const Device& device : hardware_->Devices()) count += device.partitions.size();
    return count;
  }

  const std::shared_ptr<ToyHardware> hardware_ = std::make_shared<ToyHardware>();
  const Backend backend_ = ToyBackend(hardware_);
  FakeClock clock_;
  Prober prober_{backend_, clock_, std::bind_front(&Ledger::Observe, &ledger())};
};

TEST_F(ProberTest, TheLedgerHasSeenAChangeByTheTimeThatItsCallReturns) {
  ASSERT_TRUE(ReplaceDriverAndProbe());
  ASSERT_OK(ledger().Prepare(ToyPod("a")));
  const DeviceId device = SlicesOf("a").at(0).device;
  EXPECT_THAT(ledger().snapshot()->Find(device)->device->partitions, SizeIs(1));
  ASSERT_OK(ReleaseNow(ledger(), "a"));
  ASSERT_OK(DestroyLeftovers(ledger()));
  EXPECT_THAT(ledger().snapshot()->Find(device)->device->partitions, IsEmpty());
}

TEST_F(ProberTest, AReloadDuringACreationThatOverranLeaksNoPartition) {
  ASSERT_TRUE(ReplaceDriverAndProbe({.change = kShort}));
  hardware_->partitioning.Arm();
  EXPECT_THAT(ledger().Prepare(ToyPod("a")), FailsWith("did not answer within 1ms"));
  ASSERT_OK(hardware_->partitioning.AwaitPaused());

  EXPECT_FALSE(ReplaceDriverAndProbe());
  EXPECT_THAT(DestroyLeftovers(ledger()), FailsWith("not answering"));

  hardware_->partitioning.Resume();
  ASSERT_OK(sim::Await("the late partition", [&] { return Partitions() == 1; }));
  ASSERT_OK(sim::Await("the new driver", [&] { return ReplaceDriverAndProbe(); }));
  ASSERT_OK(DestroyLeftovers(ledger()));
  EXPECT_EQ(Partitions(), 0);
}

TEST_F(ProberTest, ADriverThatHangsInAScanCanBeReplaced) {
  hardware_->scanning.Arm();
  ASSERT_TRUE(ReplaceDriverAndProbe({.scan = kShort}));
  ASSERT_OK(hardware_->scanning.AwaitPaused());
  EXPECT_THAT(prober_.Probe()->problems, SizeIs(1));
  EXPECT_TRUE(ReplaceDriverAndProbe());
  EXPECT_OK(ledger().Prepare(ToyPod("a")));
  hardware_->scanning.Resume();
}

}  // namespace
}  // namespace accelslice
