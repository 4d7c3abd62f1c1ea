// The entries that one device has in the pool: its Planner's offers as far as the configuration and
// the cluster allow them, each under a name that Kubernetes takes. Pure.
#pragma once

#include <string>
#include <vector>

#include "daemon/ledger/node_state.h"
#include "hal/offers.h"

namespace accelslice {

// The capacities that a claim may state.
inline constexpr char kMemoryCapacity[] = "memory";
inline constexpr char kCoresCapacity[] = "cores";

// The name of the device's own entry and of its counter set. Those of its partitions start with it.
std::string PoolNameOf(const DeviceId& id);

struct PoolEntry {
  bool is_partition() const { return !offer.name.empty(); }

  std::string name;
  Offer offer;
  bool takes_amounts = false;  // A claim that states amounts may have it.
  bool may_go_whole = false;   // A claim that states none may have it.
};

struct PoolEntries {
  // Without `sliced`, there is at most the whole device.
  static PoolEntries Of(const DeviceState& state, bool sliced);

  std::vector<PoolEntry> list;
  Counters counters;
};

}  // namespace accelslice
