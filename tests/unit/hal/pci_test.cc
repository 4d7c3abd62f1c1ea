#include "hal/pci.h"

#include "hal/device.h"
#include "tests/unit/file_tree.h"
#include "tests/unit/status_matchers.h"

namespace accelslice {
namespace {

TEST(PciAddress, EverySpellingGivesTheOneThatSysfsUses) {
  for (const char* text : {"0000:a3:00.1", "0000:A3:00.1", "a3:00.1", "00000000:A3:00.1"}) {
    EXPECT_EQ(PciAddress::Parse(text)->ToString(), "0000:a3:00.1") << text;
  }
}

TEST(PciAddress, RefusesWhatIsNoAddress) {
  for (const char* text : {"", "63", "0000:63:00", "0000:63:20.0", "0000:63:00.8", "0:0x1:0.0"}) {
    EXPECT_THAT(PciAddress::Parse(text), FailsWith("not a PCI address")) << text;
  }
}

TEST(PciAddress, MakesAnIdWithoutColons) {
  EXPECT_EQ(DeviceId::FromAddress("hip", {.bus = 0x19}).str(), "hip-0000-19-00.0");
}

TEST(PciBus, FollowsFunctionsThatComeAndGo) {
  const FileTree tree;
  PciBus bus(tree.root());
  EXPECT_TRUE(bus.Functions(0x1002).empty());

  const PciAddress address = {.bus = 3};
  tree.Write(address.SysfsPath("vendor"), "0x1002\n");
  tree.Write(address.SysfsPath("device"), "0x740f\n");
  tree.Write(address.SysfsPath("class"), "0x038000\n");
  EXPECT_EQ(bus.Functions(0x1002).at(0).device_id, 0x740f);
  EXPECT_TRUE(bus.Functions(0x8086).empty());

  tree.Remove(address.SysfsPath());
  EXPECT_TRUE(bus.Functions(0x1002).empty());
}

}  // namespace
}  // namespace accelslice
