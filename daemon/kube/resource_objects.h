// What the daemon writes and reads of resource.k8s.io/v1, as plain values. A quantity is in its
// base unit, such as bytes.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "daemon/ledger/grant.h"

namespace accelslice {

inline constexpr char kDraDriver[] = "accelslice.io";

using Quantities = std::map<std::string, int64_t>;

struct CapacityRequestPolicy {
  bool operator==(const CapacityRequestPolicy&) const = default;

  int64_t default_amount = 0;
  int64_t min = 0;
  int64_t step = 1;  // Zero for none.
};

struct DeviceCapacity {
  bool operator==(const DeviceCapacity&) const = default;

  int64_t value = 0;
  std::optional<CapacityRequestPolicy> request_policy;
};

using CounterSets = std::map<std::string, Quantities>;

// One entry of a ResourceSlice: a device, or a partition that can be made of one.
struct ResourceDevice {
  bool operator==(const ResourceDevice&) const = default;

  std::string name;
  std::map<std::string, std::variant<bool, int64_t, std::string>> attributes;
  std::map<std::string, DeviceCapacity> capacity;
  bool allow_multiple_allocations = false;
  CounterSets consumes_counters;
};

// A slice has devices or counters, and never both.
struct SliceContent {
  bool operator==(const SliceContent&) const = default;

  std::vector<ResourceDevice> devices;
  CounterSets shared_counters;
};

struct ResourceSliceObject {
  std::string resource_version;
  std::string uid;
  std::string name;
  int64_t spec_generation = 0;  // The server raises it at each change of the spec.
  std::string node_uid;         // Of the Node that owns it.
  std::string pool;
  int64_t pool_generation = 0;
  int64_t slice_count = 0;
  SliceContent content;
};

// The feature gates that slices need. Without one, the API server drops its fields.
struct DraFeatures {
  bool operator==(const DraFeatures&) const = default;

  bool consumable_capacity = false;
  bool partitionable_devices = false;
};

// One of the devices that the scheduler has allocated to a claim.
struct AllocationResult {
  std::string request;  // "request", or "request/subrequest" under firstAvailable.
  std::string pool;
  std::string device;
  std::string share_id;
  bool admin_access = false;
  Quantities requested;  // As the claim's spec states them.
  Quantities consumed;   // As the scheduler has booked them, on a device that allows shares.
};

struct ClaimObject {
  ObjectReference claim;
  std::vector<AllocationResult> results;  // Of our driver only.
  std::vector<ObjectReference> pods;      // Those that it is reserved for.
};

}  // namespace accelslice
