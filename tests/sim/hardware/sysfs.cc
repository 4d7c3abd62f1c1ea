#include "tests/sim/hardware/sysfs.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace accelslice::sim {
namespace {

std::string DriverDirectory(const std::string& driver) { return "/sys/bus/pci/drivers/" + driver; }

}  // namespace

std::string PciDirectory(const PciAddress& address) {
  // Each card is behind a root port on the bus before its own.
  const PciAddress port{.domain = address.domain, .bus = address.bus - 1, .device = 1};
  return absl::StrFormat("/sys/devices/pci%04x:%02x/%s/%s", port.domain, port.bus, port.ToString(),
                         address.ToString());
}

void AddPciFunction(Tree& tree, const PciFunction& function, int numa_node,
                    const std::string& driver) {
  const std::string name = function.address.ToString();
  const std::string directory = PciDirectory(function.address);
  const std::string bound = DriverDirectory(driver);
  const std::string module = "/sys/module/" + driver;
  tree.WriteFiles(
      directory,
      {{"vendor", absl::StrFormat("0x%04x", function.vendor_id)},
       {"device", absl::StrFormat("0x%04x", function.device_id)},
       {"class", absl::StrFormat("0x%06x", function.class_code)},
       {"numa_node", absl::StrCat(numa_node)},
       {"uevent", absl::StrFormat("DRIVER=%s\nPCI_ID=%04X:%04X\nPCI_SLOT_NAME=%s", driver,
                                  function.vendor_id, function.device_id, name)}});
  tree.Link(directory + "/subsystem", "/sys/bus/pci");
  tree.Link(directory + "/driver", bound);
  tree.Link(bound + "/module", module);
  tree.Write(module + "/initstate", "live");
  tree.Link(module + "/drivers/pci:" + driver, bound);
  tree.Link(function.address.SysfsPath(), directory);
  tree.Link(bound + "/" + name, directory);
}

void RemovePciFunction(Tree& tree, const PciAddress& address, const std::string& driver) {
  tree.Remove(DriverDirectory(driver) + "/" + address.ToString());
  tree.Remove(address.SysfsPath());
  tree.Remove(PciDirectory(address));
}

std::string AddClassDevice(Tree& tree, const std::string& parent, const std::string& device_class,
                           const std::string& name) {
  std::string directory = absl::StrCat(parent, "/", device_class, "/", name);
  tree.Link(directory + "/device", parent);
  tree.Link(directory + "/subsystem", "/sys/class/" + device_class);
  tree.Link(absl::StrCat("/sys/class/", device_class, "/", name), directory);
  return directory;
}

DrmDevice::DrmDevice(Tree& tree, std::string parent)
    : tree_(tree), parent_(std::move(parent)), number_(tree.Number("drm", parent_)) {}

std::array<std::string, 2> DrmDevice::Names() const {
  // On a server, card0 is the management controller's display, which has no render node.
  return {absl::StrCat("card", number_ + 1), absl::StrCat("renderD", render_minor())};
}

void DrmDevice::Add() const {
  for (const std::string& name : Names()) {
    const std::string number = tree_.MakeDevice("/dev/dri/" + name);
    tree_.Write(AddClassDevice(tree_, parent_, "drm", name) + "/dev", number);
  }
}

void DrmDevice::Remove() const {
  for (const std::string& name : Names()) tree_.Remove("/sys/class/drm/" + name);
  for (const std::string& name : Names()) tree_.Remove("/dev/dri/" + name);
  tree_.FreeNumber("drm", parent_);
}

}  // namespace accelslice::sim
