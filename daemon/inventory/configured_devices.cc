#include "daemon/inventory/configured_devices.h"

#include <algorithm>
#include <set>

#include "hal/alias.h"

namespace accelslice {
namespace {

// The attribute of a disabled device.
constexpr char kDisabledBy[] = "disabled_by";

// A card of which no device was found is known only by its address.
std::set<PciAddress> DisabledCards(const Config& config, const std::vector<Device>& devices) {
  std::set<PciAddress> cards;
  for (const auto& [address, entry] : config.devices_by_address) {
    if (!entry.enabled.value_or(true)) cards.insert(address);
  }
  for (const Device& device : devices) {
    if (IsDisabled(device)) cards.insert(device.pci_address);
  }
  for (const Device& device : devices) {
    if (!IsDisabled(device)) cards.erase(device.pci_address);
  }
  return cards;
}

void DropProblemsOfDisabled(const Config& config, const Backend& backend, BackendDevices& scanned) {
  if (scanned.problems.empty()) return;
  const std::set<PciAddress> disabled = DisabledCards(config, scanned.devices);
  std::set<PciAddress> turned_on;
  for (const auto& [address, entry] : config.devices_by_address) {
    if (entry.enabled.value_or(false)) turned_on.insert(address);
  }
  const bool unwanted = IsUnwanted(config, backend, scanned.devices);
  // A backend that has found nothing cannot tell whether an address is one of its cards.
  const bool may_miss_a_card = scanned.devices.empty() && !turned_on.empty();
  std::erase_if(scanned.problems, [&](const Problem& problem) {
    const auto& card = problem.unserved_card ? problem.unserved_card : problem.served_card;
    if (!card) return unwanted && !may_miss_a_card;
    return disabled.contains(*card) || (unwanted && !turned_on.contains(*card));
  });
}

}  // namespace

void ApplyDeviceSettings(const Config& config, const Backend& backend, BackendDevices& scanned) {
  for (Device& device : scanned.absent) {
    const std::string entry =
        config.Scans(backend) ? config.DisablingEntry(backend, device) : "backends." + backend.name;
    if (!entry.empty()) device.attributes.Set(kDisabledBy, entry);
  }
  for (Device& device : scanned.devices) {
    if (const std::string entry = config.DisablingEntry(backend, device); !entry.empty()) {
      device.attributes.Set(kDisabledBy, entry);
    }
    device.form = config.FormOf(device);
    if (config.FrontEndOf(device) == FrontEnd::kDra) scanned.given_to_dra.insert(device.id);
    device.attributes.Set(kVendorResource, device.resource);
    device.resource = config.ResourceOf(device);
  }
  DropProblemsOfDisabled(config, backend, scanned);
}

bool MayOverlook(const BackendDevices& scanned, const PciAddress& card) {
  return std::ranges::any_of(scanned.problems, [&](const Problem& problem) {
    return problem.unserved_card ? problem.unserved_card == card : !problem.served_card;
  });
}

bool IsDisabled(const Device& device) { return device.attributes.Has(kDisabledBy); }

bool IsUnwanted(const Config& config, const Backend& backend, const std::vector<Device>& devices) {
  if (!std::ranges::all_of(devices, IsDisabled)) return false;
  const Config by_name = {.backends = config.backends, .devices_by_id = config.devices_by_id};
  return !by_name.Scans(backend);
}

std::string DisabledBy(const Device& device) { return device.attributes.Text(kDisabledBy); }

std::string VendorResourceOf(const Device& device) {
  return device.attributes.Has(kVendorResource) ? device.attributes.Text(kVendorResource)
                                                : device.resource;
}

std::map<DeviceId, std::string> ResourceClashes(const DevicesByBackend& backends) {
  // By resource, and then by vendor resource.
  std::map<absl::string_view, std::map<std::string, std::vector<const Device*>>> sharers;
  for (const auto& [backend, scanned] : backends) {
    for (const Device& device : scanned->devices) {
      if (!IsDisabled(device))
        sharers[device.resource][VendorResourceOf(device)].push_back(&device);
    }
  }
  std::map<DeviceId, std::string> clashes;
  for (const auto& [resource, kinds] : sharers) {
    if (kinds.size() == 1) continue;
    for (const auto& [kind, devices] : kinds) {
      if (kind == resource) continue;
      const auto other = std::next(kinds.begin(), kinds.begin()->first == kind ? 1 : 0);
      for (const Device* device : devices) {
        clashes[device->id] =
            absl::StrCat("cannot share ", resource, " with the ", other->second.front()->model,
                         "; give them different resources under `models`");
      }
    }
  }
  return clashes;
}

std::vector<std::string> UnmatchedEntries(const Config& config, const DevicesByBackend& backends) {
  Config unmatched = config;
  for (const auto& [backend, scanned] : backends) {
    for (const Device& device : scanned->devices) {
      unmatched.models.erase(device.model);
      unmatched.devices_by_id.erase(device.id);
      unmatched.devices_by_address.erase(device.pci_address);
    }
  }
  std::vector<std::string> entries;
  for (const auto& [model, entry] : unmatched.models) entries.push_back("models." + model);
  for (const auto& [id, entry] : unmatched.devices_by_id) entries.push_back("devices." + id.str());
  for (const auto& [address, entry] : unmatched.devices_by_address) {
    entries.push_back("devices." + address.ToString());
  }
  return entries;
}

}  // namespace accelslice
