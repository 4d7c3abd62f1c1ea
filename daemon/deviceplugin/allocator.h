// Answers the kubelet while it admits a pod, which it does not name. Whole devices are handed over
// at once. Tokens get a fresh CDI name, which means nothing until the PreStartHandler has placed
// the pod. Touches neither disk nor driver. Thread-safe.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "absl/status/statusor.h"
#include "daemon/base/clock.h"
#include "daemon/base/mutex.h"
#include "daemon/config/live_config.h"
#include "daemon/deviceplugin/device_list.h"
#include "daemon/ledger/ledger.h"

namespace accelslice {

struct Allocation {
  ContainerEdits edits;
  // Random, and kept by the kubelet in its checkpoint, which shows that a record there is current.
  std::string allocation_id;
  bool has_cdi_name = false;
};

// Refuses an empty list, and ids that are empty or repeated.
absl::Status CheckIdList(const std::string& resource, std::span<const std::string> ids);

class Allocator {
 public:
  Allocator(const Ledger& ledger, const LiveConfig& config, const Clock& clock)
      : ledger_(ledger), config_(config), clock_(clock) {}

  // Makes the list's ids known. They stay known, since the kubelet may still act on an older list.
  void Learn(const std::string& resource, const DeviceList& list);
  // As CheckIdList, and also refuses unknown ids.
  absl::Status Check(const std::string& resource, std::span<const std::string> ids) const;

  absl::StatusOr<std::vector<std::string>> Prefer(const std::string& resource,
                                                  std::span<const std::string> available,
                                                  std::span<const std::string> required,
                                                  int size) const;
  absl::StatusOr<Allocation> Allocate(const std::string& resource,
                                      std::span<const std::string> ids);

  bool Serves(const std::string& resource) const;
  bool NamesDevices(const std::string& resource) const;
  // The allocation ids of the ids' latest allocations, as far as this process made them.
  std::set<std::string> AllocationIdsOf(const std::string& resource,
                                        std::span<const std::string> ids) const;
  TimePoint last_allocation() const;

 private:
  struct Resource {
    bool names_devices = false;
    std::unordered_map<std::string, std::string> allocation_ids;  // By id.
  };

  const Ledger& ledger_;
  const LiveConfig& config_;
  const Clock& clock_;
  mutable Mutex mutex_;
  std::map<std::string, Resource> resources_ ABSL_GUARDED_BY(mutex_);
  TimePoint last_allocation_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace accelslice
