#include "daemon/cluster/books.h"

#include <algorithm>

#include "daemon/cluster/annotations.h"
#include "daemon/ledger/occupancy.h"

namespace accelslice {
namespace {

// The scheduler knows nothing of an administrator's slices, so they come off what it may book.
Mebibytes BookableMemory(const Occupied& occupied, const Booking& booking) {
  Device device = occupied.device();
  const std::vector<std::string> foreign = occupied.tenancy->ForeignCarvings();
  if (foreign.empty()) return booking.memory;
  if (!device.unsliceable.empty()) return {};
  std::erase_if(device.carvings,
                [&](const auto& entry) { return std::ranges::count(foreign, entry.first) == 0; });
  const Capacity free = occupied.planner->Remaining({&device}, occupied.host);
  return std::min(Mebibytes::FromGib(free.memory_gib), booking.memory - Mebibytes(1));
}

Registered Register(const Occupied& occupied, const Booking& booking) {
  const Device& device = occupied.device();
  Registered registered = {.id = booking.id,
                           .index = booking.index,
                           .cores = booking.cores,
                           .type = booking.type,
                           .numa_node = device.numa_node.value_or(0),
                           .healthy = occupied.InService().ok(),
                           .network = booking.network};
  // Volcano ignores health, but does respect a device with no room.
  if (registered.healthy) {
    registered.count = booking.max_containers;
    registered.memory = BookableMemory(occupied, booking);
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

Books BooksOf(const Snapshot& snapshot, Scheduler scheduler) {
  Books books;
  for (const auto& [backend, fleet] : snapshot.fleets) {
    for (const Device& device : fleet->devices) {
      std::optional<Booking> booking = fleet->planner->Book(device, fleet->devices);
      if (!booking || (scheduler == Scheduler::kVolcano && !booking->kind.known_to_volcano))
        continue;
      if (device.form == Form::kWhole || !device.unsliceable.empty()) booking->max_containers = 1;
      Book& book = books[booking->kind.count_resource];
      book.entries.push_back({&device, *std::move(booking)});
    }
  }
  return books;
}

Annotations RegisterAnnotations(const Snapshot& snapshot, const Books& books) {
  Annotations annotations;
  Occupancy occupancy(snapshot);
  for (const auto& [resource, book] : books) {
    std::vector<Registered> devices;
    devices.reserve(book.entries.size());
    for (const auto& [device, booking] : book.entries) {
      devices.push_back(Register(*occupancy.Find(device->id), booking));
    }
    annotations[book.kind().register_key] = book.kind().registers_as_json
                                                ? EncodeRegisterJson(devices)
                                                : EncodeRegisterRecords(devices);
  }
  return annotations;
}

std::string DeviceConfig(const Books& books) {
  std::map<std::string, std::string> sections;
  for (const auto& [resource, book] : books)
    sections[book.kind().config_heading] += book.kind().config_entry;
  std::string yaml;
  for (const auto& [heading, entries] : sections) absl::StrAppend(&yaml, heading, entries);
  return yaml;
}

}  // namespace accelslice
