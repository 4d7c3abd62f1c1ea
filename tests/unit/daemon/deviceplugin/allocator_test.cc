#include "daemon/deviceplugin/allocator.h"

#include "tests/unit/daemon/ledger/pairing_planner.h"
#include "tests/unit/daemon/ledger/rig.h"
#include "tests/unit/fake_clock.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

using Ids = std::vector<std::string>;
using testing::UnorderedElementsAre;

// Two cards, one with toy-0 and toy-1 and one with toy-2 and toy-3.
class AllocatorTest : public testing::Test {
 protected:
  AllocatorTest() {
    rig_.backends[0].planner = &planner_;
    DeviceList list = {.names_devices = true};
    for (Device& device : rig_.backends[0].devices) {
      device.pci_address.bus = list.entries.size() / 2;
      list.entries.push_back({device.id.str()});
    }
    rig_.Scan();
    allocator_.Learn(kToy, list);
  }

  const PairingPlanner planner_;
  Rig rig_{{ToyDevices(4)}};
  FakeClock clock_;
  LiveConfig config_{{}};
  Allocator allocator_{rig_.ledger(), config_, clock_};
};

TEST_F(AllocatorTest, PrefersDevicesThatWorkTogether) {
  EXPECT_THAT(allocator_.Prefer(kToy, Ids{"toy-1", "toy-2", "toy-3"}, {}, 2).value(),
              UnorderedElementsAre("toy-2", "toy-3"));
}

TEST_F(AllocatorTest, RefusesDevicesThatDoNotWithThePlannersReason) {
  EXPECT_THAT(allocator_.Allocate(kToy, Ids{"toy-1", "toy-2"}),
              FailsWith("example.com/toy: ask for whole cards"));
  EXPECT_OK(allocator_.Allocate(kToy, Ids{"toy-2", "toy-3"}));
  EXPECT_OK(allocator_.Allocate(kToy, Ids{"toy-1"}));
}

TEST_F(AllocatorTest, PrefersAnIntegratedDeviceLast) {
  rig_.backends[0].devices[0].integrated = true;
  rig_.Scan();
  for (const Ids& available : {Ids{"toy-0", "toy-2"}, Ids{"toy-2", "toy-0"}}) {
    EXPECT_EQ(allocator_.Prefer(kToy, available, {}, 1).value(), Ids{"toy-2"});
  }
}

}  // namespace
}  // namespace accelslice
