#include "daemon/config/config_text.h"

#include "absl/time/time.h"
#include "yaml-cpp/yaml.h"

namespace accelslice {
namespace {

std::string Text(std::chrono::milliseconds duration) {
  return absl::FormatDuration(absl::FromChrono(duration));
}

template <typename Offer>
void WriteOffer(const Offer& offer, YAML::Emitter& out) {
  if (offer.front_end) out << "api" << std::string(Name(*offer.front_end));
  if (offer.enabled) out << "enabled" << *offer.enabled;
  if (offer.form) out << "form" << std::string(Name(*offer.form));
}

// The key is quoted, since other readers take some models and addresses for numbers.
void WriteDevice(const std::string& key, const Config::DeviceConfig& entry, YAML::Emitter& out) {
  out << YAML::DoubleQuoted << key << YAML::Flow << YAML::BeginMap;
  WriteOffer(entry, out);
  if (entry.resource) out << "resource" << *entry.resource;
  out << YAML::EndMap;
}

void WriteBackends(const Config& config, YAML::Emitter& out) {
  out << "backends" << YAML::BeginMap;
  for (const auto& [name, entry] : config.backends) {
    out << name << YAML::Flow << YAML::BeginMap;
    WriteOffer(entry, out);
    for (const auto& [key, value] : entry.settings) out << key << value;
    out << YAML::EndMap;
  }
  out << YAML::EndMap;
}

void WriteDevices(const Config& config, YAML::Emitter& out) {
  out << "devices" << YAML::BeginMap;
  for (const auto& [address, entry] : config.devices_by_address) {
    WriteDevice(address.ToString(), entry, out);
  }
  for (const auto& [id, entry] : config.devices_by_id) WriteDevice(id.str(), entry, out);
  out << YAML::EndMap;
}

}  // namespace

std::string ConfigText(const Config& config) {
  YAML::Emitter out;
  out << YAML::BeginMap << "version" << 1;
  out << "api" << std::string(Name(config.front_end));
  out << "probeInterval" << Text(config.probe_interval);
  out << "cdiSettleTime" << Text(config.cdi_settle_time);
  out << "cdiForWholeDevices" << config.cdi_for_whole_devices;
  out << "evictStuckPods" << config.evict_stuck_pods;
  out << "evictAfter" << Text(config.evict_after);
  out << "preemptForPriority" << config.preempt_for_priority;
  out << "evictFromFailedDevices" << config.evict_from_failed_devices;
  if (!config.backends.empty()) WriteBackends(config, out);
  if (!config.resource_names.empty()) {
    out << "resourceNames" << YAML::BeginMap;
    for (const auto& [resource, name] : config.resource_names) out << resource << name;
    out << YAML::EndMap;
  }
  if (!config.models.empty()) {
    out << "models" << YAML::BeginMap;
    for (const auto& [model, entry] : config.models) WriteDevice(model, entry, out);
    out << YAML::EndMap;
  }
  if (!config.devices_by_address.empty() || !config.devices_by_id.empty())
    WriteDevices(config, out);
  out << YAML::EndMap;
  return std::string(out.c_str()) + "\n";
}

}  // namespace accelslice
