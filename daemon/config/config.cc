#include "daemon/config/config.h"

#include <algorithm>
#include <array>
#include <set>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "daemon/config/config_text.h"
#include "daemon/config/kubernetes_names.h"
#include "daemon/config/node_selector.h"
#include "daemon/config/yaml_entry.h"
#include "hal/files.h"
#include "hal/status.h"

namespace accelslice {
namespace {

using namespace std::chrono_literals;
using Entry = const YamlEntry&;

// The YAML parser can take 500 bytes of memory for each byte of a file.
constexpr size_t kMaxFileBytes = 128 << 10;

absl::Status ReadResourceNames(Entry section, std::span<const Backend> backends, Config& config) {
  YamlEntry::Keys resources;
  for (const Backend& backend : backends) {
    for (const std::string& resource : backend.resources) {
      resources[resource] = [&](Entry entry) {
        config.resource_names[entry.key()] = entry.text();
        return CheckResourceName(entry);
      };
    }
  }
  RETURN_IF_ERROR(section.ReadKeys(resources));
  // A second pass, so that two resources may swap names.
  return section.ForEach([&](Entry entry) {
    for (const auto& [other, reader] : resources) {
      if (other != entry.key() && entry.text() == config.ResourceName(other)) {
        return entry.Expected("a name that does not collide with that of " + other);
      }
    }
    return absl::OkStatus();
  });
}

absl::Status ReadForm(Entry entry, Form& out) {
  for (const Form form : {Form::kEither, Form::kWhole, Form::kSliced}) {
    out = form;
    if (entry.text() == Name(form)) return absl::OkStatus();
  }
  return entry.Expected("either, whole or sliced");
}

absl::Status ReadFrontEnd(Entry entry, FrontEnd& out) {
  out = entry.text() == Name(FrontEnd::kDra) ? FrontEnd::kDra : FrontEnd::kDevicePlugin;
  return entry.text() == Name(out) ? absl::OkStatus() : entry.Expected("device-plugin or dra");
}

// The keys that a backend, a model and a device have in common.
template <typename Offer>
YamlEntry::Keys OfferKeys(Offer& out) {
  return {{"api", [&](Entry e) { return ReadFrontEnd(e, out.front_end.emplace()); }},
          {"enabled", [&](Entry e) { return e.ReadBool(out.enabled.emplace()); }},
          {"form", [&](Entry e) { return ReadForm(e, out.form.emplace()); }}};
}

// The directory goes into a worker's LD_LIBRARY_PATH, where ':', ';' and '$' have a meaning.
absl::Status ReadLibraryPath(Entry entry, std::string& out) {
  const std::string& path = entry.text();
  const std::vector<absl::string_view> parts = absl::StrSplit(path, '/', absl::SkipEmpty());
  if (!absl::StartsWith(path, "/") || std::ranges::count(parts, "..") > 0 ||
      path.find_first_of(":;$") != std::string::npos ||
      std::ranges::any_of(path, absl::ascii_iscntrl)) {
    return entry.Expected("one absolute path, without '..', ':', ';' or '$'");
  }
  out = "/" + absl::StrJoin(parts, "/");
  return absl::OkStatus();
}

absl::Status ReadBackend(Entry section, const Backend& backend, Config::BackendConfig& out) {
  YamlEntry::Keys keys = OfferKeys(out);
  if (backend.library) {
    keys[kLibraryPathSetting] = [&](Entry e) { return ReadLibraryPath(e, out.settings[e.key()]); };
  }
  for (const auto& setting : backend.settings) {
    keys[setting.first] = [&](Entry e) {
      return e.ReadChoice(setting.second, out.settings[e.key()]);
    };
  }
  for (const auto& setting : backend.number_settings) {
    keys[setting.first] = [&](Entry e) {
      int number = 0;
      RETURN_IF_ERROR(e.ReadNumber(setting.second.least, setting.second.most, number));
      out.settings[e.key()] = absl::StrCat(number);
      return absl::OkStatus();
    };
  }
  return section.ReadKeys(keys);
}

absl::Status ReadBackends(Entry section, std::span<const Backend> backends, Config& config) {
  YamlEntry::Keys keys;
  for (const Backend& backend : backends) {
    keys[backend.name] = [&](Entry e) { return ReadBackend(e, backend, config.backends[e.key()]); };
  }
  return section.ReadKeys(keys);
}

bool IsDeviceId(const std::string& text, std::span<const Backend> backends) {
  return std::ranges::any_of(backends, [&](const Backend& backend) {
    absl::string_view serial = text;
    return absl::ConsumePrefix(&serial, backend.name + "-") &&
           DeviceId::FromSerial(backend.name, serial).str() == text;
  });
}

absl::Status ReadDevices(Entry section, std::span<const Backend> backends, Config& config) {
  std::set<PciAddress> seen;
  return section.ForEach([&](Entry device) {
    const absl::StatusOr<PciAddress> address = PciAddress::Parse(device.key());
    if (!address.ok() && !IsDeviceId(device.key(), backends)) {
      return device.Error(
          "expected a PCI address like 0000:63:00.0, or an id that `accelslice devices` prints");
    }
    if (address.ok() && !seen.insert(*address).second) {
      return device.Error("duplicate key; an earlier one also means " + address->ToString());
    }
    return device.ReadKeys(OfferKeys(address.ok() ? config.devices_by_address[*address]
                                                  : config.devices_by_id[DeviceId(device.key())]));
  });
}

absl::Status ReadModel(Entry model, Config& config) {
  if (model.key().empty()) return model.Error("expected a model that `accelslice devices` prints");
  Config::DeviceConfig& out = config.models[model.key()];
  YamlEntry::Keys keys = OfferKeys(out);
  keys["resource"] = [&](Entry e) {
    out.resource = e.text();
    return CheckResourceName(e);
  };
  return model.ReadKeys(keys);
}

// The keys of both the top level and an entry of `nodes`. Each changes only what it names, so
// reading an entry into a configuration merges the two.
YamlEntry::Keys SettingKeys(std::span<const Backend> backends, Config& config) {
  return {
      {"api", [&](Entry e) { return ReadFrontEnd(e, config.front_end); }},
      {"probeInterval", [&](Entry e) { return e.ReadDuration(10ms, 1h, config.probe_interval); }},
      {"cdiSettleTime", [&](Entry e) { return e.ReadDuration(0s, 10s, config.cdi_settle_time); }},
      {"cdiForWholeDevices", [&](Entry e) { return e.ReadBool(config.cdi_for_whole_devices); }},
      {"evictStuckPods", [&](Entry e) { return e.ReadBool(config.evict_stuck_pods); }},
      {"evictAfter", [&](Entry e) { return e.ReadDuration(0s, 24h, config.evict_after); }},
      {"preemptForPriority", [&](Entry e) { return e.ReadBool(config.preempt_for_priority); }},
      {"evictFromFailedDevices",
       [&](Entry e) { return e.ReadBool(config.evict_from_failed_devices); }},
      {"backends", [backends, &config](Entry e) { return ReadBackends(e, backends, config); }},
      {"resourceNames",
       [backends, &config](Entry e) { return ReadResourceNames(e, backends, config); }},
      {"models", [&](Entry e) { return e.ForEach([&](Entry m) { return ReadModel(m, config); }); }},
      {"devices", [backends, &config](Entry e) { return ReadDevices(e, backends, config); }},
  };
}

// Every node checks every entry, so that a mistake shows before a node is given its label.
absl::Status ReadNodes(Entry section, std::span<const Backend> backends, const NodeIdentity& node,
                       Config& config) {
  // Only these can make an entry that is right by itself wrong.
  const Config top_level = {.resource_names = config.resource_names};
  return section.ForEachItem([&](Entry entry) -> absl::Status {
    Config trial = top_level;
    ASSIGN_OR_RETURN(const NodeSelector selector,
                     NodeSelector::Read(entry, SettingKeys(backends, trial)));
    config.uses_labels |= selector.uses_labels();
    if (config.nodes_caveat.empty()) config.nodes_caveat = selector.Caveat(node);
    if (!selector.Matches(node)) return absl::OkStatus();
    config.matched_nodes.push_back(entry.path());
    return NodeSelector::Read(entry, SettingKeys(backends, config)).status();
  });
}

// Comes before the other keys, whose meaning depends on it.
absl::Status CheckVersion(Entry document) {
  std::string version;
  RETURN_IF_ERROR(document.ForEach([&](Entry e) {
    return e.key() == "version" ? e.ReadChoice({"1"}, version) : absl::OkStatus();
  }));
  if (!version.empty() || document.empty()) return absl::OkStatus();
  return document.Error("version: missing key; expected the line `version: 1`");
}

// The entry for `key`, or one that sets nothing.
template <typename Key, typename Value>
Value EntryFor(const std::map<Key, Value>& entries, const Key& key) {
  const auto entry = entries.find(key);
  return entry == entries.end() ? Value() : entry->second;
}

struct Level {
  std::string name;  // As the file has it.
  Config::DeviceConfig entry;
};

// The most specific first.
std::array<Level, 4> LevelsOf(const Config& config, const Device& device) {
  const Config::BackendConfig backend = config.ForBackend(device.backend);
  return {{{"devices." + device.id.str(), EntryFor(config.devices_by_id, device.id)},
           {"devices." + device.pci_address.ToString(),
            EntryFor(config.devices_by_address, device.pci_address)},
           {"models." + device.model, EntryFor(config.models, device.model)},
           {"backends." + device.backend, {backend.enabled, backend.form, backend.front_end}}}};
}

}  // namespace

Config::BackendConfig Config::ForBackend(const std::string& name) const {
  return EntryFor(backends, name);
}

std::string Config::ResourceName(const std::string& vendor_name) const {
  const auto entry = resource_names.find(vendor_name);
  return entry == resource_names.end() ? vendor_name : entry->second;
}

bool Config::Scans(const Backend& backend) const {
  const auto turns_on = [](const auto& entry) { return entry.second.enabled.value_or(false); };
  const auto turns_on_its_id = [&](const auto& entry) {
    return turns_on(entry) && IsDeviceId(entry.first.str(), {&backend, 1});
  };
  if (ForBackend(backend.name).enabled.value_or(backend.enabled_by_default) ||
      std::ranges::any_of(devices_by_id, turns_on_its_id)) {
    return true;
  }
  // Only a scan can tell whose a model or an address is. The cards of a backend that is off by
  // default may be another plugin's, so its library is not loaded to find out.
  return backend.enabled_by_default && (std::ranges::any_of(devices_by_address, turns_on) ||
                                        std::ranges::any_of(models, turns_on));
}

bool Config::GivesAnyToDra() const {
  const auto has_dra = [](const auto& entries) {
    return std::ranges::any_of(
        entries, [](const auto& entry) { return entry.second.front_end == FrontEnd::kDra; });
  };
  return !provisional && (front_end == FrontEnd::kDra || has_dra(backends) || has_dra(models) ||
                          has_dra(devices_by_id) || has_dra(devices_by_address));
}

Form Config::FormOf(const Device& device) const {
  for (const Level& level : LevelsOf(*this, device)) {
    if (level.entry.form) return *level.entry.form;
  }
  return device.form;
}

FrontEnd Config::FrontEndOf(const Device& device) const {
  for (const Level& level : LevelsOf(*this, device)) {
    if (level.entry.front_end) return *level.entry.front_end;
  }
  return front_end;
}

std::string Config::ResourceOf(const Device& device) const {
  return EntryFor(models, device.model).resource.value_or(ResourceName(device.resource));
}

std::string Config::DisablingEntry(const Backend& backend, const Device& device) const {
  for (const Level& level : LevelsOf(*this, device)) {
    if (level.entry.enabled) return *level.entry.enabled ? "" : level.name;
  }
  return backend.enabled_by_default ? "" : "backends." + backend.name;
}

absl::StatusOr<Config> ParseConfig(const std::string& yaml, std::span<const Backend> backends,
                                   const NodeIdentity& node) {
  ASSIGN_OR_RETURN(const YamlEntry document, YamlEntry::Parse(yaml));
  RETURN_IF_ERROR(CheckVersion(document));
  Config config;
  YamlEntry::Keys keys = SettingKeys(backends, config);
  keys["version"] = keys["nodes"] = [](Entry) { return absl::OkStatus(); };
  RETURN_IF_ERROR(document.ReadKeys(keys));
  // These go over the rest, wherever they stand in the file.
  RETURN_IF_ERROR(document.ForEach([&](Entry e) {
    return e.key() == "nodes" ? ReadNodes(e, backends, node, config) : absl::OkStatus();
  }));
  if (!config.matched_nodes.empty()) config.merged_text = ConfigText(config);
  return config;
}

absl::StatusOr<std::string> ReadConfigFile(const std::string& path) {
  return ReadFile(path, kMaxFileBytes);
}

absl::StatusOr<Config> LoadConfig(const std::string& path, std::span<const Backend> backends,
                                  const NodeIdentity& node) {
  ASSIGN_OR_RETURN(const std::string yaml, ReadConfigFile(path));
  ASSIGN_OR_RETURN(Config config, Annotate(ParseConfig(yaml, backends, node), path));
  config.text = yaml;
  return config;
}

}  // namespace accelslice
