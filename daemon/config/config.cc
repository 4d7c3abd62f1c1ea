#include "daemon/config/config.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "daemon/config/yaml_entry.h"
#include "hal/files.h"
#include "hal/status.h"

namespace accelslice {
namespace {

using namespace std::chrono_literals;
using Entry = const YamlEntry&;

// The YAML parser can take 500 bytes of memory for each byte of a file.
constexpr size_t kMaxFileBytes = 128 << 10;
// A quota puts this before a resource's name, and the result must be a valid name too.
constexpr absl::string_view kQuotaPrefix = "requests.";
constexpr size_t kMaxDomainLength = 253 - kQuotaPrefix.size();
constexpr size_t kMaxNameLength = 63 - std::max(kMemorySuffix.size(), kCoreSuffix.size());

// Letters and digits, with `punctuation` allowed between them.
bool IsWord(absl::string_view text, absl::string_view punctuation) {
  return !text.empty() && absl::ascii_isalnum(text.front()) && absl::ascii_isalnum(text.back()) &&
         std::ranges::all_of(text, [&](char c) {
           return absl::ascii_isalnum(c) || absl::StrContains(punctuation, c);
         });
}

// Kubernetes' rules for an extended resource, which the suffixed names must meet as well.
absl::Status CheckResourceName(Entry entry) {
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(entry.text(), absl::MaxSplits('/', 1));
  const auto& [domain, name] = parts;
  const std::vector<absl::string_view> labels = absl::StrSplit(domain, '.');
  if (!IsWord(name, "-_.") || domain != absl::AsciiStrToLower(domain) ||
      !std::ranges::all_of(labels, [](absl::string_view label) { return IsWord(label, "-"); })) {
    return entry.Expected("a lower-case domain, '/' and a name, like example.com/gpu");
  }
  if (domain.size() > kMaxDomainLength || name.size() > kMaxNameLength) {
    return entry.Expected(absl::StrCat("at most ", kMaxDomainLength, " characters before '/' and ",
                                       kMaxNameLength, " after it"));
  }
  if (absl::EndsWith(domain, "kubernetes.io") || absl::StartsWith(domain, kQuotaPrefix)) {
    return entry.Expected("a domain that Kubernetes does not reserve");
  }
  return absl::OkStatus();
}

bool NamesCollide(const std::string& a, const std::string& b) {
  return std::ranges::any_of(
      std::initializer_list<absl::string_view>{"", kMemorySuffix, kCoreSuffix},
      [&](absl::string_view end) {
        return absl::StrCat(a, end) == b || absl::StrCat(b, end) == a;
      });
}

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
      const std::string name = config.ResourceName(other);
      if (other != entry.key() && NamesCollide(entry.text(), name)) {
        return entry.Expected(absl::StrCat("a name that does not collide with ", name,
                                           " (the name of ", other, ") or its siblings"));
      }
    }
    return absl::OkStatus();
  });
}

absl::Status ReadForm(Entry entry, std::optional<Form>& out) {
  for (const Form form : {Form::kEither, Form::kWhole, Form::kSliced}) {
    if (entry.text() == Name(form)) out = form;
  }
  return out ? absl::OkStatus() : entry.Expected("either, whole or sliced");
}

absl::Status ReadBackend(Entry section, const Backend& backend, Config::BackendConfig& out) {
  YamlEntry::Keys keys = {
      {"enabled", [&](Entry e) { return e.ReadBool(out.enabled.emplace()); }},
      {"form", [&](Entry e) { return ReadForm(e, out.form); }},
  };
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

absl::Status ReadDevice(Entry device, std::span<const Backend> backends, Config& config) {
  const absl::StatusOr<PciAddress> address = PciAddress::Parse(device.key());
  if (!address.ok() && !IsDeviceId(device.key(), backends)) {
    return device.Error(
        "expected a PCI address like 0000:63:00.0, or an id that `accelslice devices` prints");
  }
  std::optional<Form> form;
  RETURN_IF_ERROR(device.ReadKeys({{"form", [&](Entry e) { return ReadForm(e, form); }}}));
  if (!form) return absl::OkStatus();
  if (!address.ok()) {
    config.form_by_id[DeviceId(device.key())] = *form;
  } else if (!config.form_by_address.emplace(*address, *form).second) {
    return device.Error("duplicate key; an earlier one also means " + address->ToString());
  }
  return absl::OkStatus();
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

}  // namespace

Config::BackendConfig Config::ForBackend(const std::string& name) const {
  const auto entry = backends.find(name);
  return entry == backends.end() ? BackendConfig() : entry->second;
}

std::string Config::ResourceName(const std::string& vendor_name) const {
  const auto entry = resource_names.find(vendor_name);
  return entry == resource_names.end() ? vendor_name : entry->second;
}

Form Config::FormOf(const Device& device) const {
  if (form_by_id.contains(device.id)) return form_by_id.at(device.id);
  if (form_by_address.contains(device.pci_address)) return form_by_address.at(device.pci_address);
  return ForBackend(device.backend).form.value_or(device.form);
}

absl::StatusOr<Config> ParseConfig(const std::string& yaml, std::span<const Backend> backends) {
  ASSIGN_OR_RETURN(const YamlEntry document, YamlEntry::Parse(yaml));
  RETURN_IF_ERROR(CheckVersion(document));
  Config config;
  const auto read_device = [&](Entry e) { return ReadDevice(e, backends, config); };
  const YamlEntry::Keys keys = {
      {"version", [](Entry) { return absl::OkStatus(); }},
      {"probeInterval", [&](Entry e) { return e.ReadDuration(10ms, 1h, config.probe_interval); }},
      {"cdiSettleTime", [&](Entry e) { return e.ReadDuration(0s, 10s, config.cdi_settle_time); }},
      {"evictStuckPods", [&](Entry e) { return e.ReadBool(config.evict_stuck_pods); }},
      {"evictAfter", [&](Entry e) { return e.ReadDuration(0s, 24h, config.evict_after); }},
      {"preemptForPriority", [&](Entry e) { return e.ReadBool(config.preempt_for_priority); }},
      {"backends", [&](Entry e) { return ReadBackends(e, backends, config); }},
      {"resourceNames", [&](Entry e) { return ReadResourceNames(e, backends, config); }},
      {"devices", [&](Entry e) { return e.ForEach(read_device); }},
  };
  RETURN_IF_ERROR(document.ReadKeys(keys));
  return config;
}

absl::StatusOr<std::string> ReadConfigFile(const std::string& path) {
  return ReadFile(path, kMaxFileBytes);
}

absl::StatusOr<Config> LoadConfig(const std::string& path, std::span<const Backend> backends) {
  ASSIGN_OR_RETURN(const std::string yaml, ReadConfigFile(path));
  ASSIGN_OR_RETURN(Config config, Annotate(ParseConfig(yaml, backends), path));
  config.text = yaml;
  return config;
}

}  // namespace accelslice
