#include "daemon/maintenance/failed_device_evictor.h"

#include "tests/unit/daemon/kube/fake_api.h"
#include "tests/unit/daemon/ledger/rig.h"
#include "tests/unit/fake_clock.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

struct EvictionApi : FakeApi {
  absl::Status Evict(const PodObject& object) override {
    if (refusal.ok()) evicted.push_back(object.pod.name);
    return refusal;
  }
  absl::Status RecordEvent(const Event&) override { return absl::OkStatus(); }

  absl::Status refusal;
  std::vector<std::string> evicted;
};

class FailedDeviceEvictorTest : public testing::Test {
 protected:
  FailedDeviceEvictorTest() {
    for (const std::string name : {"bare", "replica"}) {
      const AllocationRequest request = ToyPod(name);
      EXPECT_OK(rig_.ledger().Prepare(request));
      pods_[request.owner.uid] = {.pod = request.owner, .has_controller = name == "replica"};
    }
  }

  const std::vector<std::string>& EvictedAfter(int seconds, const Health& health) {
    rig_.backends[0].devices[0].health = health;
    rig_.Scan();
    for (int i = 0; i < seconds; ++i) {
      loop_.RunDueTasks();
      loop_.Join();
      clock_.Advance(std::chrono::seconds(1));
    }
    return api_.evicted;
  }

  const Health ill_ = Health::Unhealthy("ECC");
  Rig rig_{{ToyDevices(1)}};
  FakeClock clock_;
  Loop loop_{clock_};
  EvictionApi api_;
  PodsByUid pods_;
  Problems problems_;
  LiveConfig config_{{.evict_from_failed_devices = true}};
  FailedDeviceEvictor evictor_{loop_,         api_,      [this] { return pods_; },
                               rig_.ledger(), problems_, config_};
};

TEST_F(FailedDeviceEvictorTest, OnlyAControllersPodGoesAndOnlyAfterALastingFault) {
  EXPECT_THAT(EvictedAfter(20, ill_), IsEmpty());
  EXPECT_THAT(EvictedAfter(4, {}), IsEmpty());
  EXPECT_THAT(EvictedAfter(20, ill_), IsEmpty());
  EXPECT_THAT(EvictedAfter(60, ill_), ElementsAre("replica"));
  EXPECT_EQ(evictor_.evictions(), 1);
}

TEST_F(FailedDeviceEvictorTest, NothingGoesByDefaultOrForUnknownHealth) {
  EXPECT_THAT(EvictedAfter(60, Health::Unknown("the worker hangs")), IsEmpty());
  config_.Set({});
  EXPECT_THAT(EvictedAfter(60, ill_), IsEmpty());
}

TEST_F(FailedDeviceEvictorTest, NothingGoesFromAVanishedCardThatItsBackendCannotRead) {
  BackendDevices& scanned = rig_.backends[0];
  scanned.vanished = {scanned.devices[0].id};
  scanned.problems.emplace_back("cannot be read").unserved_card = scanned.devices[0].pci_address;
  EXPECT_THAT(EvictedAfter(60, ill_), IsEmpty());
  scanned.problems[0].unserved_card = PciAddress{.bus = 0xff};
  EXPECT_THAT(EvictedAfter(60, ill_), ElementsAre("replica"));
}

TEST_F(FailedDeviceEvictorTest, ABudgetIsAwaitedAndAMissingRightIsAProblem) {
  api_.refusal = absl::ResourceExhaustedError("budget");
  EvictedAfter(60, ill_);
  EXPECT_THAT(problems_.List(), IsEmpty());
  api_.refusal = absl::PermissionDeniedError("forbidden");
  EvictedAfter(12, ill_);
  EXPECT_THAT(problems_.List(), ElementsAre(HasSubstr("forbidden")));
  api_.refusal = absl::OkStatus();
  EXPECT_THAT(EvictedAfter(12, ill_), ElementsAre("replica"));
}

}  // namespace
}  // namespace accelslice
