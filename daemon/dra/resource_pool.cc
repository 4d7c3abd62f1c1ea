#include "daemon/dra/resource_pool.h"

#include <algorithm>
#include <array>
#include <map>

#include "hal/utf8.h"

namespace accelslice {
namespace {

// The API's limits.
constexpr size_t kDevicesPerSlice = 64;
constexpr size_t kCounterSetsPerSlice = 8;
constexpr size_t kAttributeBytes = 64;

constexpr int64_t kMemoryStep = Mebibytes(64).bytes();
// Each allocation takes one.
constexpr char kSlicesCapacity[] = "slices";

std::string AttributeText(absl::string_view text) {
  std::string valid = ValidUtf8(text).substr(0, kAttributeBytes);
  valid.erase(utf8::find_invalid(valid.begin(), valid.end()), valid.end());
  return valid;
}

// Divides the devices into groups in which each is linked to every other, and usable with it. A
// group goes by the address of its first card.
std::map<DeviceId, PciAddress> FindLinkGroups(const BackendDevices& scanned) {
  std::multimap<PciAddress, const Device*> by_address;
  for (const Device& device : scanned.devices) by_address.emplace(device.pci_address, &device);
  std::vector<std::vector<const Device*>> groups;
  std::map<DeviceId, PciAddress> names;
  for (const auto& entry : by_address) {
    const Device* device = entry.second;
    const auto suits = [&](const Device* member) {
      return scanned.planner->AreLinked(*member, *device) &&
             scanned.planner->CheckGroup(std::array{member, device}).ok();
    };
    auto group = std::ranges::find_if(
        groups, [&](const auto& members) { return std::ranges::all_of(members, suits); });
    if (group == groups.end()) group = groups.emplace(group);
    group->push_back(device);
    names[device->id] = group->front()->pci_address;
  }
  return names;
}

// What all of a device's entries have in common. A selector that reads a missing attribute fails
// the whole allocation, so those of our own domain are always there.
ResourceDevice DescribeDevice(const Device& device, const BackendDevices& scanned,
                              const PciAddress& link_group) {
  ResourceDevice described;
  described.attributes = {
      {"kind", scanned.planner->KindOf(device)},
      {"id", AttributeText(device.id.str())},
      {"backend", device.backend},
      {"model", AttributeText(device.model)},
      {"driverVersion", AttributeText(device.driver_version)},
      {"memoryGib", int64_t{device.nominal_gib}},
      {"numaNode", int64_t{device.numa_node.value_or(-1)}},
      {"linkGroup", link_group.ToString()},
      {"resource.kubernetes.io/pciBusID", device.pci_address.ToString()},
  };
  if (device.numa_node) {
    described.attributes["resource.kubernetes.io/numaNode"] = int64_t{*device.numa_node};
  }
  if (const auto root = scanned.pcie_roots.find(device.pci_address);
      root != scanned.pcie_roots.end()) {
    described.attributes["resource.kubernetes.io/pcieRoot"] = AttributeText(root->second);
  }
  return described;
}

// The API takes no step that would lead past the value.
DeviceCapacity Consumable(int64_t value, int64_t default_amount, int64_t min, int64_t step) {
  return {value, CapacityRequestPolicy{default_amount, min, min + step <= value ? step : 0}};
}

DeviceCapacity FreeFormCores(const Offer& offer) {
  const int least = offer.free_form->least_core_percent;
  if (offer.free_form->exclusive_cores) {
    return Consumable(offer.core_percent, offer.core_percent, least, 1);
  }
  // Where none may be asked for, only the step can keep a share from being too small. It divides
  // 25, so that four quarters fill the device.
  return Consumable(offer.core_percent, 0, 0,
                    least == 1   ? 1
                    : least <= 5 ? 5
                                 : std::max(least, 25));
}

// Empty if an administrator has left no room for a slice.
std::map<std::string, DeviceCapacity> SharedCapacities(const PoolEntry& entry,
                                                       const Device& device) {
  const DeviceCapacity one_slice = Consumable(1, 1, 1, 1);
  // The scheduler would round any amount up to the whole device, so that has none to ask for.
  if (!entry.takes_amounts) return {{kSlicesCapacity, one_slice}};

  // A claim without amounts takes the default, which only a device that may go whole can meet.
  const int64_t unstated = static_cast<int64_t>(Mebibytes::FromGib(device.nominal_gib).bytes()) +
                           (entry.may_go_whole ? 0 : kMemoryStep);
  const Offer& offer = entry.offer;
  const auto bytes = static_cast<int64_t>(offer.memory.bytes());
  if (!offer.free_form) {
    const int cores = offer.core_percent;
    return {{kMemoryCapacity, Consumable(bytes, unstated, bytes, kMemoryStep)},
            {kCoresCapacity, Consumable(cores, cores, cores, 1)},
            {kSlicesCapacity, one_slice}};
  }
  const int64_t steps = bytes / kMemoryStep;
  const int64_t slices = std::min<int64_t>(steps, offer.free_form->most_slices);
  if (slices <= 0 || offer.core_percent < offer.free_form->least_core_percent) return {};
  return {{kMemoryCapacity, Consumable(steps * kMemoryStep, unstated, kMemoryStep, kMemoryStep)},
          {kCoresCapacity, FreeFormCores(offer)},
          {kSlicesCapacity, Consumable(slices, 1, 1, 1)}};
}

// The scheduler counts a claim only while its entry is in the pool. If a change of the hardware or
// the configuration has taken that away, it would give the same room out again.
bool HasEntryForEachHolder(const Snapshot& snapshot, const DeviceId& id,
                           const PoolEntries& entries) {
  for (const auto& [uid, grant] : snapshot.records->grants) {
    for (const ContainerRequest& container : grant->request.containers) {
      const bool whole = std::ranges::count(container.whole, id) > 0;
      const auto holds = [&](const PoolEntry& entry) {
        return whole ? !entry.is_partition() : entry.offer.shape == container.request.shape;
      };
      if ((whole || container.device == id) && std::ranges::none_of(entries.list, holds))
        return false;
    }
  }
  return true;
}

class PoolBuilder {
 public:
  PoolBuilder(const Snapshot& snapshot, DraFeatures features)
      : snapshot_(snapshot),
        features_(features),
        sliced_(features.consumable_capacity && features.partitionable_devices) {}

  void AddDevice(const DeviceState& state) {
    const Device& device = state.device();
    const PoolEntries entries = PoolEntries::Of(state, sliced_);
    if (!sliced_ && !state.usage->slices.empty()) return;
    if (!HasEntryForEachHolder(snapshot_, device.id, entries)) return;

    const BackendDevices& scanned = *snapshot_.backends.at(device.backend);
    if (!link_groups_.contains(device.id)) link_groups_.merge(FindLinkGroups(scanned));
    const ResourceDevice common = DescribeDevice(device, scanned, link_groups_.at(device.id));
    for (const PoolEntry& entry : entries.list) AddEntry(entry, device, common);
    if (!entries.counters.empty()) counter_sets_[PoolNameOf(device.id)] = entries.counters;
  }

  std::vector<SliceContent> Finish() && {
    std::vector<SliceContent> slices;
    for (size_t count = 0; auto& [rank, device] : devices_) {
      if (count++ % kDevicesPerSlice == 0) slices.emplace_back();
      slices.back().devices.push_back(std::move(device));
    }
    for (size_t count = 0; const auto& counter_set : counter_sets_) {
      if (count++ % kCounterSetsPerSlice == 0) slices.emplace_back();
      slices.back().shared_counters.insert(counter_set);
    }
    return slices;
  }

 private:
  // The scheduler takes the first entry that fits. So devices that can only go whole come first,
  // and then the smallest entries. Equals stay in the order of their devices, which fills one by
  // one.
  struct Rank {
    auto operator<=>(const Rank&) const = default;

    bool integrated = false;
    bool takes_amounts = false;
    Mebibytes memory;
    int core_percent = 0;
    bool may_go_whole = false;
  };

  void AddEntry(const PoolEntry& entry, const Device& device, ResourceDevice published) {
    const Offer& offer = entry.offer;
    published.name = entry.name;
    published.attributes["partition"] = entry.is_partition();
    if (sliced_) {
      // Even a whole device is shared, once: the scheduler would overlook the shares of an entry
      // that has stopped allowing them.
      published.allow_multiple_allocations = true;
      published.capacity = SharedCapacities(entry, device);
      if (published.capacity.empty()) return;
    } else if (!features_.consumable_capacity) {
      // No claim can state amounts here, so these are for selectors alone.
      published.capacity[kMemoryCapacity].value = static_cast<int64_t>(offer.memory.bytes());
      published.capacity[kCoresCapacity].value = offer.core_percent;
    }
    if (!offer.takes.empty()) published.consumes_counters[PoolNameOf(device.id)] = offer.takes;
    devices_.emplace(Rank{device.integrated, entry.takes_amounts, offer.memory, offer.core_percent,
                          entry.may_go_whole},
                     std::move(published));
  }

  const Snapshot& snapshot_;
  const DraFeatures features_;
  const bool sliced_;
  std::map<DeviceId, PciAddress> link_groups_;
  std::multimap<Rank, ResourceDevice> devices_;
  CounterSets counter_sets_;
};

}  // namespace

std::vector<SliceContent> MakeResourcePool(const Snapshot& snapshot, DraFeatures features) {
  NodeState node_state(snapshot, FrontEnd::kDra);
  PoolBuilder builder(snapshot, features);
  for (const DeviceState& state : node_state.devices()) {
    if (state.InService().ok()) builder.AddDevice(state);
  }
  return std::move(builder).Finish();
}

std::vector<std::string> PoolNamesOf(const Snapshot& snapshot, const DeviceId& id) {
  std::vector<std::string> names = {PoolNameOf(id)};
  NodeState node_state(snapshot);
  const DeviceState* state = node_state.Find(id);
  if (state == nullptr) return names;
  for (PoolEntry& entry : PoolEntries::Of(*state, /*sliced=*/true).list) {
    if (entry.is_partition()) names.push_back(std::move(entry.name));
  }
  return names;
}

}  // namespace accelslice
