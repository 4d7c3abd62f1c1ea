// The configuration file's meaning, as a value. Everything works with the defaults.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "daemon/config/front_end.h"
#include "hal/backend.h"

namespace accelslice {

// Every whole-device resource has two siblings, named with these suffixes.
inline constexpr absl::string_view kMemorySuffix = "-memory-gib";
inline constexpr absl::string_view kCoreSuffix = "-core-percent";

using NodeLabels = std::map<std::string, std::string>;

// What the entries of `nodes` are matched against.
struct NodeIdentity {
  std::string name;                  // Empty if it is not known.
  std::optional<NodeLabels> labels;  // Likewise.
};

// As it applies to one node.
struct Config {
  struct BackendConfig {
    std::optional<bool> enabled;  // Empty for the backend's default.
    std::optional<Form> form;
    Settings settings;
    std::optional<FrontEnd> front_end;
    bool operator==(const BackendConfig&) const = default;
  };

  // An entry under `models` or `devices`. What is empty is left to a less specific entry: first
  // comes the device's id, then its PCI address, its model, its backend and the default.
  struct DeviceConfig {
    std::optional<bool> enabled;
    std::optional<Form> form;
    std::optional<FrontEnd> front_end;
    std::optional<std::string> resource;  // Only a model has one.
    bool operator==(const DeviceConfig&) const = default;
  };

  // The backend's entry, or the defaults.
  BackendConfig ForBackend(const std::string& name) const;
  // The name under which a vendor's resource is advertised.
  std::string ResourceName(const std::string& vendor_name) const;
  // Whether the backend's driver must run: it is on, or an entry may turn on one of its devices.
  bool Scans(const Backend& backend) const;
  // Whether `api` is `dra` at any level, even if the node has no such device.
  bool GivesAnyToDra() const;

  // These take a device as its Driver reported it.
  Form FormOf(const Device& device) const;
  FrontEnd FrontEndOf(const Device& device) const;
  std::string ResourceOf(const Device& device) const;
  // The entry that turns the device off, such as "models.MI100"; empty if it is enabled.
  std::string DisablingEntry(const Backend& backend, const Device& device) const;

  bool operator==(const Config&) const = default;

  FrontEnd front_end = FrontEnd::kDevicePlugin;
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
  // Whether controllers' pods are evicted from a device that has been unhealthy for `evict_after`.
  bool evict_from_failed_devices = false;
  std::map<std::string, BackendConfig> backends;
  std::map<std::string, std::string> resource_names;
  std::map<std::string, DeviceConfig> models;
  std::map<DeviceId, DeviceConfig> devices_by_id;
  std::map<PciAddress, DeviceConfig> devices_by_address;

  std::string text;  // Of the file that this was loaded from, if any.
  // The entries of `nodes` that match, such as "nodes[0]". If there is one, `merged_text` is a file
  // without `nodes` that means the same on this node.
  std::vector<std::string> matched_nodes;
  std::string merged_text;
  // Why some entries of `nodes` could not be judged, and so do not match; empty if all could.
  std::string nodes_caveat;
  bool uses_labels = false;  // Some entry has matchLabels.
  // The daemon has started and still waits for the node's labels, so it must not touch a device.
  bool provisional = false;
};

// An error names the line, the key and what was expected.
absl::StatusOr<Config> ParseConfig(const std::string& yaml, std::span<const Backend> backends,
                                   const NodeIdentity& node = {});
absl::StatusOr<std::string> ReadConfigFile(const std::string& path);
absl::StatusOr<Config> LoadConfig(const std::string& path, std::span<const Backend> backends,
                                  const NodeIdentity& node = {});

}  // namespace accelslice
