// The configuration file's meaning, as a value. Everything works with the defaults.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "hal/backend.h"

namespace accelslice {

// Every whole-device resource has two siblings, named with these suffixes.
inline constexpr absl::string_view kMemorySuffix = "-memory-gib";
inline constexpr absl::string_view kCoreSuffix = "-core-percent";

struct Config {
  struct BackendConfig {
    std::optional<bool> enabled;  // Empty for the backend's default.
    std::optional<Form> form;
    Settings settings;
    bool operator==(const BackendConfig&) const = default;
  };

  // An entry under `models` or `devices`. What is empty is left to a less specific entry: first
  // comes the device's id, then its PCI address, its model, its backend and its own default.
  struct DeviceConfig {
    std::optional<bool> enabled;
    std::optional<Form> form;
    std::optional<std::string> resource;  // Only a model has one.
    bool operator==(const DeviceConfig&) const = default;
  };

  // The backend's entry, or the defaults.
  BackendConfig ForBackend(const std::string& name) const;
  // The name under which a vendor's resource is advertised.
  std::string ResourceName(const std::string& vendor_name) const;
  // Whether the backend's driver must run: it is on, or an entry may turn on one of its devices.
  bool Scans(const Backend& backend) const;

  // These take a device as its Driver reported it.
  Form FormOf(const Device& device) const;
  std::string ResourceOf(const Device& device) const;
  // The entry that turns the device off, such as "models.MI100"; empty if it is enabled.
  std::string DisablingEntry(const Backend& backend, const Device& device) const;

  bool operator==(const Config&) const = default;

  std::chrono::milliseconds probe_interval{5000};
  // The longest that a container waits for the runtime to read its CDI file.
  std::chrono::milliseconds cdi_settle_time{250};
  // If false, whole devices get a CDI name only where they do not work without one.
  bool cdi_for_whole_devices = true;
  // Whether a pod that finds no room on any device is evicted, and after how long.
  bool evict_stuck_pods = true;
  std::chrono::milliseconds evict_after{30000};
  // Whether a waiting pod may evict running pods of a lower priority.
  bool preempt_for_priority = false;
  std::map<std::string, BackendConfig> backends;
  std::map<std::string, std::string> resource_names;
  std::map<std::string, DeviceConfig> models;
  std::map<DeviceId, DeviceConfig> devices_by_id;
  std::map<PciAddress, DeviceConfig> devices_by_address;

  std::string text;  // Of the file that this was loaded from, if any.
};

// An error names the line, the key and what was expected.
absl::StatusOr<Config> ParseConfig(const std::string& yaml, std::span<const Backend> backends);
absl::StatusOr<std::string> ReadConfigFile(const std::string& path);
absl::StatusOr<Config> LoadConfig(const std::string& path, std::span<const Backend> backends);

}  // namespace accelslice
