// One accelerator, or one fixed partition of it, as its Driver last saw it. A plain value.
#pragma once

#include <compare>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "hal/attributes.h"
#include "hal/container_edits.h"
#include "hal/mebibytes.h"
#include "hal/pci.h"

namespace accelslice {

// A name that outlives reboots and reordering. It is made of letters, digits, '-', '.' and '_'.
class DeviceId {
 public:
  DeviceId() = default;
  // For an id that one of the functions below once made.
  explicit DeviceId(std::string text) : text_(std::move(text)) {}
  // "<backend>-<serial>", with other characters replaced by '-'.
  static DeviceId FromSerial(absl::string_view backend, absl::string_view serial);
  // For hardware without a serial.
  static DeviceId FromAddress(absl::string_view backend, const PciAddress& address);

  DeviceId Partition(int index) const;

  const std::string& str() const { return text_; }
  auto operator<=>(const DeviceId&) const = default;

 private:
  std::string text_;
};

struct Health {
  enum class State { kHealthy, kUnhealthy, kUnknown };

  static Health Unhealthy(std::string reason) { return {State::kUnhealthy, std::move(reason)}; }
  static Health Unknown(std::string reason) { return {State::kUnknown, std::move(reason)}; }

  bool healthy() const { return state == State::kHealthy; }
  bool operator==(const Health&) const = default;

  State state = State::kHealthy;
  std::string reason;
};

// How a device may be handed out.
enum class Form { kEither, kWhole, kSliced };

absl::string_view Name(Health::State state);
absl::string_view Name(Form form);

// A reading that the driver does not give stays empty.
struct Readings {
  std::optional<Mebibytes> memory_used;
  std::optional<double> utilization_percent;
  std::optional<double> temperature_celsius;
  std::optional<double> power_watts;
};

// What one process or partition takes of a device, as the kernel or the driver counts it. What is
// not reported stays empty.
struct Consumption {
  std::optional<Mebibytes> memory_used;
  std::optional<double> utilization_percent;  // Of the whole device.

  bool operator==(const Consumption&) const = default;
};

struct Device {
  DeviceId id;
  std::string backend;
  std::string model;
  std::string driver_version;
  // The vendor's name for a whole device, and its usual form. The configuration can change both.
  std::string resource;
  Form form = Form::kEither;
  // Part of the CPU's package, and so the last choice among the devices of its resource.
  bool integrated = false;

  PciAddress pci_address;
  std::optional<int> numa_node;
  // The cards that the vendor's own fabric reaches from this one, each with the link's cost.
  std::map<PciAddress, int> fabric_peers;
  Mebibytes memory;     // Zero if unknown.
  int nominal_gib = 0;  // What `memory` counts as in requests: 64 for a 65520 MiB card.
  int cores = 0;
  // What a container needs for the whole device, at the same paths as on the host.
  std::vector<std::string> device_nodes;
  // The host driver's libraries and programs, where an image cannot bring its own.
  std::vector<Mount> driver_files;
  // Why the device can only be served whole; empty if it can be sliced.
  std::string unsliceable;

  Health health;
  Readings readings;
  // By process id, as in the host's /proc. No value where the vendor does not tell processes apart.
  std::optional<std::map<int, Consumption>> consumption_by_process;
  // By the name that Planner::MeasuredPartition gives.
  std::map<std::string, Consumption> consumption_by_partition;

  // What has been made in the hardware, by us or by an administrator, by name: a virtual NPU, or
  // the card's split into SR-IOV functions. A device with a partition is never served whole.
  std::map<std::string, Attributes> partitions;
  Attributes attributes;
};

}  // namespace accelslice
