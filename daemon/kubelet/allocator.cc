#include "daemon/kubelet/allocator.h"

#include <algorithm>

#include "daemon/kubelet/takeover.h"
#include "daemon/ledger/access.h"
#include "daemon/ledger/grouping.h"
#include "daemon/ledger/occupancy.h"
#include "daemon/system/random_name.h"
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

void Allocator::Learn(const std::string& resource, const Offer& offer) {
  const MutexLock lock(mutex_);
  Resource& known = resources_[resource];
  known.names_devices |= offer.names_devices;
  for (const Offer::Entry& entry : offer.entries) known.receipts.try_emplace(entry.id);
}

absl::Status Allocator::Check(const std::string& resource, std::span<const std::string> ids) const {
  RETURN_IF_ERROR(CheckIdList(resource, ids));
  const MutexLock lock(mutex_);
  const auto known = resources_.find(resource);
  for (const std::string& id : ids) {
    if (known == resources_.end() || !known->second.receipts.contains(id)) {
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
  Occupancy occupancy(*snapshot);
  // The kubelet's list may be older than the ledger, so devices that are still free come first.
  const auto first_taken = std::stable_partition(
      pool.begin() + std::ssize(required), pool.end(), [&](const std::string& id) {
        const Occupied* occupied = occupancy.Find(DeviceId(id));
        return occupied != nullptr && occupied->OpenWhole().ok();
      });
  pool.resize(std::max<ptrdiff_t>(size, first_taken - pool.begin()));

  const Planner* planner = nullptr;
  std::vector<const Device*> devices;
  for (const std::string& id : pool) {
    if (const Occupied* occupied = occupancy.Find(DeviceId(id))) {
      planner = occupied->planner;
      devices.push_back(&occupied->device());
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
  Allocation allocation = {.receipt = RandomName(12)};
  if (NamesDevices(resource)) {
    const std::shared_ptr<const Snapshot> snapshot = ledger_.snapshot();
    ASSIGN_OR_RETURN(const std::vector<DeviceId> devices,
                     DevicesOf(*snapshot, {.resource = resource, .ids = {ids.begin(), ids.end()}}));
    ASSIGN_OR_RETURN(allocation.edits, WholeAccess(*snapshot, devices));
    allocation.receipt_is_cdi_name =
        !allocation.edits.hooks.empty() || !allocation.edits.files.empty();
  } else {
    // Only a runtime that ignores CDI leaves this in place.
    allocation.edits.env[kDevicesVariable] = "unbound";
    allocation.receipt_is_cdi_name = true;
  }
  const MutexLock lock(mutex_);
  for (const std::string& id : ids) resources_[resource].receipts[id] = allocation.receipt;
  last_allocation_ = Clock::now();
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

std::set<std::string> Allocator::ReceiptsOf(const std::string& resource,
                                            std::span<const std::string> ids) const {
  std::set<std::string> receipts;
  const MutexLock lock(mutex_);
  const auto known = resources_.find(resource);
  if (known == resources_.end()) return receipts;
  for (const std::string& id : ids) {
    const auto entry = known->second.receipts.find(id);
    if (entry != known->second.receipts.end() && !entry->second.empty())
      receipts.insert(entry->second);
  }
  return receipts;
}

Clock::time_point Allocator::last_allocation() const {
  const MutexLock lock(mutex_);
  return last_allocation_;
}

}  // namespace accelslice
