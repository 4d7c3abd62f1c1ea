#include "daemon/deviceplugin/hami/hami_devices.h"

#include <algorithm>

#include "daemon/deviceplugin/hami/annotations.h"
#include "daemon/ledger/node_state.h"

namespace accelslice {
namespace {

// The scheduler knows nothing of an administrator's slices, so they come off what it may book.
Mebibytes BookableMemory(const DeviceState& state, const HamiDevice& booking) {
  Device device = state.device();
  const std::vector<std::string> foreign = state.usage->ForeignPartitions();
  if (foreign.empty()) return booking.memory;
  if (!device.unsliceable.empty()) return {};
  std::erase_if(device.partitions,
                [&](const auto& entry) { return std::ranges::count(foreign, entry.first) == 0; });
  const Capacity free = state.planner->Remaining({&device}, state.host);
  return std::min(Mebibytes::FromGib(free.memory_gib), booking.memory - Mebibytes(1));
}

Registered Register(const DeviceState& state, const HamiDevice& booking) {
  const Device& device = state.device();
  Registered registered = {.id = booking.id,
                           .index = booking.index,
                           .cores = booking.cores,
                           .type = booking.type,
                           .numa_node = device.numa_node.value_or(0),
                           .healthy = state.InService().ok(),
                           .network = booking.network};
  // Volcano ignores health, but does respect a device with no room.
  if (registered.healthy) {
    registered.count = booking.max_containers;
    registered.memory = BookableMemory(state, booking);
  }
  return registered;
}

}  // namespace

const Book::Entry* Book::Find(const std::string& id) const {
  const auto found = std::ranges::find_if(entries, [&](const Entry& entry) {
    return entry.booking.id == id || entry.device->id.str() == id;
  });
  return found == entries.end() ? nullptr : &*found;
}

HamiDevices HamiDevicesOf(const Snapshot& snapshot, Scheduler scheduler) {
  HamiDevices books;
  for (const auto& [backend, scanned] : snapshot.backends) {
    for (const Device& device : scanned->devices) {
      std::optional<HamiDevice> booking = scanned->planner->Book(device, scanned->devices);
      if (!booking || (scheduler == Scheduler::kVolcano && !booking->kind.known_to_volcano))
        continue;
      if (device.form == Form::kWhole || !device.unsliceable.empty()) booking->max_containers = 1;
      Book& book = books[booking->kind.count_resource];
      book.entries.push_back({&device, *std::move(booking)});
    }
  }
  return books;
}

Annotations RegisterAnnotations(const Snapshot& snapshot, const HamiDevices& books) {
  Annotations annotations;
  NodeState node_state(snapshot);
  for (const auto& [resource, book] : books) {
    std::vector<Registered> devices;
    devices.reserve(book.entries.size());
    for (const auto& [device, booking] : book.entries) {
      devices.push_back(Register(*node_state.Find(device->id), booking));
    }
    annotations[book.kind().register_key] = book.kind().registers_as_json
                                                ? EncodeRegisterJson(devices)
                                                : EncodeRegisterRecords(devices);
  }
  return annotations;
}

std::string DeviceConfig(const HamiDevices& books) {
  std::map<std::string, std::string> sections;
  for (const auto& [resource, book] : books)
    sections[book.kind().config_heading] += book.kind().config_entry;
  std::string yaml;
  for (const auto& [heading, entries] : sections) absl::StrAppend(&yaml, heading, entries);
  return yaml;
}

}  // namespace accelslice
