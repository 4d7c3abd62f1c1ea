// All that the daemon knows of a vendor.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hal/driver.h"
#include "hal/host_root.h"
#include "hal/planner.h"

namespace accelslice {

// The values of a backend's own configuration keys.
using Settings = std::map<std::string, std::string>;

// The key that every backend with a VendorLibrary takes: the host's directory that holds it.
inline constexpr char kLibraryPathSetting[] = "libraryPath";

struct NumberRange {
  int least = 0;
  int most = 0;
};

// Those libraries hang, crash and need their own library path, so a Driver that loads one runs in a
// worker process.
struct VendorLibrary {
  // Host directories in which the library's own dependencies lie.
  std::function<std::vector<std::string>(const HostRoot&, const Settings&)> search_path =
      [](const HostRoot&, const Settings&) { return std::vector<std::string>(); };
  // The worker runs only while this holds.
  std::function<bool(PciBus&)> hardware_present;
};

struct Backend {
  std::string name;
  // Every name that a Device of this backend may have as its resource.
  std::vector<std::string> resources;
  // The backend's own configuration keys, each with the values that it takes.
  std::map<std::string, std::vector<std::string>> settings;
  // Its keys that take a whole number.
  std::map<std::string, NumberRange> number_settings;

  // Touches no hardware and cannot fail: that is left to the Driver's first call.
  std::function<std::unique_ptr<Driver>(const HostRoot&, const Settings&)> make_driver;
  std::shared_ptr<const Planner> planner;
  // Empty for a Driver that loads none.
  std::optional<VendorLibrary> library;
  // False where an upgrade could take a resource from the vendor's own plugin. Such a backend has
  // a `library`, whose `hardware_present` tells whether there is anything to enable.
  bool enabled_by_default = true;
};

}  // namespace accelslice
