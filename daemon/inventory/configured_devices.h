// What the configuration makes of the devices that were found. Pure.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "daemon/config/config.h"
#include "daemon/inventory/hardware.h"

namespace accelslice {

using DevicesByBackend = std::map<std::string, std::shared_ptr<const BackendDevices>>;

// Gives the devices, as their Driver reported them, their form, their front end and their resource,
// and marks the disabled ones. Those stay listed, since pods may still hold them. Drops the
// problems of disabled cards, and those of a backend of which nothing is turned on.
void ApplyDeviceSettings(const Config& config, const Backend& backend, BackendDevices& scanned);

// These take a device that has been through ApplyDeviceSettings.
// Whether a problem of its backend could keep a working card at that address out of the scan.
bool MayOverlook(const BackendDevices& scanned, const PciAddress& card);

bool IsDisabled(const Device& device);
// As in Config::DisablingEntry.
std::string DisabledBy(const Device& device);
std::string VendorResourceOf(const Device& device);

// Whether the backend is off with all its `devices`. If it is scanned, that is only because a model
// or an address might have been its own.
bool IsUnwanted(const Config& config, const Backend& backend, const std::vector<Device>& devices);

// The devices that have been given the name of another vendor resource's devices, each with the
// reason for not offering it: a pod could not know which of the two kinds it would get.
std::map<DeviceId, std::string> ResourceClashes(const DevicesByBackend& backends);

// The entries under `models` and `devices` that no device matches, such as "models.MI100".
std::vector<std::string> UnmatchedEntries(const Config& config, const DevicesByBackend& backends);

}  // namespace accelslice
