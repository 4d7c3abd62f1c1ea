#include "proto/hal_codec.h"

#include <algorithm>

#include "hal/status.h"

namespace accelslice {
namespace {

using WireAttributes = google::protobuf::Map<std::string, std::string>;

static_assert(static_cast<int>(Enforcement::kLibrary) == wire::Slice::LIBRARY &&
              static_cast<int>(Enforcement::kRuntime) == wire::Slice::RUNTIME &&
              static_cast<int>(Enforcement::kHardware) == wire::Slice::HARDWARE);

WireAttributes ToMap(const Attributes& attributes) {
  WireAttributes message;
  for (const auto& [key, value] : attributes.all()) message[key] = value;
  return message;
}

Attributes FromMap(const WireAttributes& message) {
  Attributes attributes;
  for (const auto& [key, value] : message) attributes.Set(key, value);
  return attributes;
}

template <typename Key>
void SetConsumption(const std::map<Key, Consumption>& by_key,
                    google::protobuf::Map<Key, wire::Consumption>& messages) {
  for (const auto& [key, used] : by_key) {
    wire::Consumption& message = messages[key];
    if (used.memory_used) message.set_memory_used_mib(used.memory_used->count());
    if (used.utilization_percent) message.set_utilization_percent(*used.utilization_percent);
  }
}

template <typename Key>
std::map<Key, Consumption> GetConsumption(
    const google::protobuf::Map<Key, wire::Consumption>& messages) {
  std::map<Key, Consumption> by_key;
  for (const auto& [key, message] : messages) {
    Consumption& used = by_key[key];
    if (message.has_memory_used_mib()) used.memory_used = Mebibytes(message.memory_used_mib());
    if (message.has_utilization_percent()) used.utilization_percent = message.utilization_percent();
  }
  return by_key;
}

}  // namespace

wire::Slice ToWire(const Slice& slice) {
  wire::Slice message;
  message.set_device(slice.device.str());
  message.set_memory_mib(static_cast<int32_t>(slice.memory.count()));
  message.set_core_percent(slice.core_percent);
  message.set_memory_enforcement(static_cast<wire::Slice::Enforcement>(slice.memory_enforcement));
  message.set_core_enforcement(static_cast<wire::Slice::Enforcement>(slice.core_enforcement));
  message.set_carving(slice.partition);
  *message.mutable_attributes() = ToMap(slice.attributes);
  return message;
}

Slice FromWire(const wire::Slice& message) {
  return {.device = DeviceId(message.device()),
          .memory = Mebibytes(message.memory_mib()),
          .core_percent = message.core_percent(),
          .memory_enforcement = static_cast<Enforcement>(message.memory_enforcement()),
          .core_enforcement = static_cast<Enforcement>(message.core_enforcement()),
          .partition = message.carving(),
          .attributes = FromMap(message.attributes())};
}

wire::Device ToWire(const Device& device) {
  wire::Device message;
  message.set_id(device.id.str());
  message.set_backend(device.backend);
  message.set_model(device.model);
  message.set_driver_version(device.driver_version);
  message.set_resource(device.resource);
  message.set_form(static_cast<int>(device.form));
  message.set_integrated(device.integrated);
  message.set_pci_address(device.pci_address.ToString());
  if (device.numa_node) message.set_numa_node(*device.numa_node);
  for (const auto& [peer, cost] : device.fabric_peers) {
    (*message.mutable_fabric_peers())[peer.ToString()] = cost;
  }
  message.set_memory_mib(device.memory.count());
  message.set_nominal_gib(device.nominal_gib);
  message.set_cores(device.cores);
  message.mutable_device_nodes()->Assign(device.device_nodes.begin(), device.device_nodes.end());
  for (const Mount& file : device.driver_files) {
    wire::Mount& mount = *message.add_driver_files();
    mount.set_container_path(file.container_path);
    mount.set_host_path(file.host_path);
    mount.set_read_only(file.read_only);
  }
  message.set_unsliceable(device.unsliceable);
  message.set_health(static_cast<int>(device.health.state));
  message.set_health_reason(device.health.reason);

  const Readings& readings = device.readings;
  if (readings.memory_used) message.set_memory_used_mib(readings.memory_used->count());
  if (readings.utilization_percent) message.set_utilization_percent(*readings.utilization_percent);
  if (readings.temperature_celsius) message.set_temperature_celsius(*readings.temperature_celsius);
  if (readings.power_watts) message.set_power_watts(*readings.power_watts);
  if (device.consumption_by_process) {
    message.set_tells_processes_apart(true);
    SetConsumption(*device.consumption_by_process, *message.mutable_consumption_by_process());
  }
  SetConsumption(device.consumption_by_partition, *message.mutable_consumption_by_partition());

  for (const auto& [name, attributes] : device.partitions) {
    *(*message.mutable_carvings())[name].mutable_values() = ToMap(attributes);
  }
  *message.mutable_attributes() = ToMap(device.attributes);
  return message;
}

absl::StatusOr<Device> FromWire(const wire::Device& message) {
  Device device = {
      .id = DeviceId(message.id()),
      .backend = message.backend(),
      .model = message.model(),
      .driver_version = message.driver_version(),
      .resource = message.resource(),
      .form = static_cast<Form>(message.form()),
      .integrated = message.integrated(),
      .memory = Mebibytes(message.memory_mib()),
      .nominal_gib = message.nominal_gib(),
      .cores = message.cores(),
      .device_nodes = {message.device_nodes().begin(), message.device_nodes().end()},
      .unsliceable = message.unsliceable(),
      .health = {static_cast<Health::State>(message.health()), message.health_reason()},
      .attributes = FromMap(message.attributes())};
  ASSIGN_OR_RETURN(device.pci_address, PciAddress::Parse(message.pci_address()));
  if (message.has_numa_node()) device.numa_node = message.numa_node();
  for (const auto& [text, cost] : message.fabric_peers()) {
    ASSIGN_OR_RETURN(const PciAddress peer, PciAddress::Parse(text));
    device.fabric_peers[peer] = cost;
  }
  for (const wire::Mount& file : message.driver_files()) {
    device.driver_files.push_back({file.container_path(), file.host_path(), file.read_only()});
  }

  Readings& readings = device.readings;
  if (message.has_memory_used_mib()) readings.memory_used = Mebibytes(message.memory_used_mib());
  if (message.has_utilization_percent())
    readings.utilization_percent = message.utilization_percent();
  if (message.has_temperature_celsius())
    readings.temperature_celsius = message.temperature_celsius();
  if (message.has_power_watts()) readings.power_watts = message.power_watts();
  if (message.tells_processes_apart()) {
    device.consumption_by_process = GetConsumption(message.consumption_by_process());
  }
  device.consumption_by_partition = GetConsumption(message.consumption_by_partition());

  for (const auto& [name, attributes] : message.carvings()) {
    device.partitions[name] = FromMap(attributes.values());
  }
  return device;
}

}  // namespace accelslice
