// The parts of sysfs that look alike for every vendor: PCI functions, device classes and DRM.
#pragma once

#include <array>
#include <string>

#include "hal/pci.h"
#include "tests/sim/hardware/tree.h"

namespace accelslice::sim {

// The function's own directory, under /sys/devices.
std::string PciDirectory(const PciAddress& address);

// Puts a function on the bus, bound to the module `driver`. Write the driver's own attributes
// first, so that a reader who finds the function finds them too.
void AddPciFunction(Tree& tree, const PciFunction& function, int numa_node,
                    const std::string& driver);
void RemovePciFunction(Tree& tree, const PciAddress& address, const std::string& driver);

// Makes <parent>/<device_class>/<name>, lists it in /sys/class, and returns its path.
std::string AddClassDevice(Tree& tree, const std::string& parent, const std::string& device_class,
                           const std::string& name);

// The card and render nodes of the device whose sysfs directory is `parent`. Their numbers are
// taken on first use and freed by Remove.
class DrmDevice {
 public:
  DrmDevice(Tree& tree, std::string parent);

  int render_minor() const { return 128 + number_; }

  void Add() const;
  // Removes the /sys/class entries, then the device nodes. `parent` is the caller's to remove.
  void Remove() const;

 private:
  std::array<std::string, 2> Names() const;

  Tree& tree_;
  std::string parent_;
  int number_;
};

}  // namespace accelslice::sim
