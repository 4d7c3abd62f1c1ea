#include "daemon/inventory/configured_devices.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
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

// A problem with a card that is served has its address only in the text.
bool Concerns(const Problem& problem, const PciAddress& card) {
  if (problem.unserved_card) return *problem.unserved_card == card;
  return absl::StrContains(problem.text, card.ToString());
}

}  // namespace

void ApplyDeviceSettings(const Config& config, const Backend& backend, BackendDevices& scanned) {
  for (Device& device : scanned.devices) {
    if (const std::string entry = config.DisablingEntry(backend, device); !entry.empty()) {
      device.attributes.Set(kDisabledBy, entry);
    }
    device.form = config.FormOf(device);
    device.attributes.Set(kVendorResource, device.resource);
    device.resource = config.ResourceOf(device);
  }
  for (const PciAddress& card : DisabledCards(config, scanned.devices)) {
    std::erase_if(scanned.problems, [&](const Problem& each) { return Concerns(each, card); });
  }
}

bool IsDisabled(const Device& device) { return device.attributes.Has(kDisabledBy); }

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
