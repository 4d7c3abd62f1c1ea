// What depends on the cluster's scheduler: which resources the kubelet is offered, and what a pod's
// ids for them mean. Thread-safe.
#pragma once

#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "daemon/deviceplugin/device_list.h"
#include "daemon/kubelet/checkpoint.h"
#include "daemon/kubelet/pod_resources.h"
#include "daemon/ledger/snapshot.h"

namespace accelslice {

// All that the kubelet says of one pod's use of our resources.
struct PodRecord {
  ObjectReference pod;
  std::vector<Assignment> assignments;
  // Its sidecars and app containers in starting order. Empty if none of them has an assignment.
  std::vector<std::string> lasting_containers;
};

class SchedulerMode {
 public:
  virtual ~SchedulerMode() = default;

  // Extends `lists`, which has the ids of placed pods, by what can still be placed.
  virtual void AddDeviceLists(const Snapshot& snapshot, DeviceLists& lists) const = 0;

  // What the pod asks for, or why that cannot be given in this form.
  virtual absl::StatusOr<AllocationRequest> ReadRequest(const Snapshot& snapshot,
                                                        const PodRecord& record) const = 0;
};

}  // namespace accelslice
