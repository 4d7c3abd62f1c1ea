#include "daemon/deviceplugin/allocator.h"

#include <algorithm>

#include "daemon/base/random_name.h"
#include "daemon/cdi/needs_cdi.h"
#include "daemon/kubelet/takeover.h"
#include "daemon/ledger/container_access.h"
#include "daemon/ledger/grouping.h"
#include "daemon/ledger/node_state.h"
#include "hal/host_root.h"
#include "hal/status.h"

namespace accelslice {
namespace {

template <typename... Pieces>
absl::Status Refuse(const std::string& resource, const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(resource, ": ", pieces...));
}

}  // namespace

absl::Status CheckIdList(const std::string& resource, std::span<const std::string> ids) {
  if (ids.empty()) return Refuse(resource, "the list of ids is empty");
  std::vector<absl::string_view> sorted(ids.begin(), ids.end());
  std::ranges::sort(sorted);
  if (sorted.front().empty()) return Refuse(resource, "an id is empty");
  if (const auto twice = std::ranges::adjacent_find(sorted); twice != sorted.end()) {
    return Refuse(resource, "id ", Excerpt(*twice), " is repeated");
  }
  return absl::OkStatus();
}

void Allocator::Learn(const std::string& resource, const DeviceList& list) {
  const MutexLock lock(mutex_);
  Resource& known = resources_[resource];
  known.names_devices |= list.names_devices;
  for (const DeviceList::Entry& entry : list.entries) known.allocation_ids.try_emplace(entry.id);
}

absl::Status Allocator::Check(const std::string& resource, std::span<const std::string> ids) const {
  RETURN_IF_ERROR(CheckIdList(resource, ids));
  const MutexLock lock(mutex_);
  const auto known = resources_.find(resource);
  for (const std::string& id : ids) {
    if (known == resources_.end() || !known->second.allocation_ids.contains(id)) {
      return Refuse(resource, "id ", Excerpt(id), " is unknown: it was never offered");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> Allocator::Prefer(const std::string& resource,
                                                           std::span<const std::string> available,
                                                           std::span<const std::string> required,
                                                           int size) const {
  RETURN_IF_ERROR(Check(resource, available));
  if (!required.empty()) RETURN_IF_ERROR(Check(resource, required));
  std::vector<std::string> pool(required.begin(), required.end());
  for (const std::string& id : available) {
    if (std::ranges::count(required, id) == 0) pool.push_back(id);
  }
  if (size < std::ssize(required) || size > std::ssize(pool)) {
    return Refuse(resource, "cannot choose ", size, " of ", pool.size(), " ids, of which ",
                  required.size(), " are required");
  }

  const std::shared_ptr<const Snapshot> snapshot = ledger_.snapshot();
  NodeState node_state(*snapshot, FrontEnd::kDevicePlugin);
  // The kubelet's list may be older than the ledger, so devices that are still free come first.
  const auto first_taken = std::stable_partition(
      pool.begin() + std::ssize(required), pool.end(), [&](const std::string& id) {
        const DeviceState* state = node_state.Find(DeviceId(id));
        return state != nullptr && state->OpenWhole().ok();
      });
  pool.resize(std::max<ptrdiff_t>(size, first_taken - pool.begin()));

  const Planner* planner = nullptr;
  std::vector<const Device*> devices;
  for (const std::string& id : pool) {
    if (const DeviceState* state = node_state.Find(DeviceId(id))) {
      planner = state->planner;
      devices.push_back(&state->device());
    }
  }
  if (std::ssize(pool) > size && devices.size() == pool.size()) {
    pool.clear();
    for (const Device* device :
         BestGroup(*planner, devices, std::span(devices).first(required.size()), size)) {
      pool.push_back(device->id.str());
    }
  }
  pool.resize(size);
  return pool;
}

absl::StatusOr<Allocation> Allocator::Allocate(const std::string& resource,
                                               std::span<const std::string> ids) {
  RETURN_IF_ERROR(Check(resource, ids));
  Allocation allocation = {.allocation_id = RandomName(12)};
  if (NamesDevices(resource)) {
    const std::shared_ptr<const Snapshot> snapshot = ledger_.snapshot();
    ASSIGN_OR_RETURN(const std::vector<DeviceId> devices,
                     DevicesOf(*snapshot, {.resource = resource, .ids = {ids.begin(), ids.end()}}));
    RETURN_IF_ERROR(Annotate(CheckGroup(*snapshot, devices), resource));
    ASSIGN_OR_RETURN(allocation.edits, WholeDeviceEdits(*snapshot, devices));
    allocation.has_cdi_name = config_.Get()->cdi_for_whole_devices ? GainsFromCdi(allocation.edits)
                                                                   : NeedsCdi(allocation.edits);
  } else {
    // CDI overwrites this, unless the runtime ignores CDI or is a CRI-O that applies it first.
    allocation.edits.env[kDevicesVariable] = "unbound";
    allocation.has_cdi_name = true;
  }
  const MutexLock lock(mutex_);
  for (const std::string& id : ids)
    resources_[resource].allocation_ids[id] = allocation.allocation_id;
  last_allocation_ = clock_.Now();
  return allocation;
}

bool Allocator::Serves(const std::string& resource) const {
  const MutexLock lock(mutex_);
  return resources_.contains(resource);
}

bool Allocator::NamesDevices(const std::string& resource) const {
  const MutexLock lock(mutex_);
  const auto known = resources_.find(resource);
  return known != resources_.end() && known->second.names_devices;
}

std::set<std::string> Allocator::AllocationIdsOf(const std::string& resource,
                                                 std::span<const std::string> ids) const {
  std::set<std::string> allocation_ids;
  const MutexLock lock(mutex_);
  const auto known = resources_.find(resource);
  if (known == resources_.end()) return allocation_ids;
  for (const std::string& id : ids) {
    const auto entry = known->second.allocation_ids.find(id);
    if (entry != known->second.allocation_ids.end() && !entry->second.empty())
      allocation_ids.insert(entry->second);
  }
  return allocation_ids;
}

TimePoint Allocator::last_allocation() const {
  const MutexLock lock(mutex_);
  return last_allocation_;
}

}  // namespace accelslice
