// Tells the node and its pods of devices that fail and recover, and sums that up as a condition.
// A fault is told at once. A device that fails again within an hour must then stay well for longer
// and longer before its recovery is told, so one that flaps counts as failed and causes few
// events. Pure but for its memory.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "daemon/base/clock.h"
#include "daemon/kube/api.h"
#include "daemon/ledger/snapshot.h"

namespace accelslice {

class FaultEvents {
 public:
  // The events that are due since the last call.
  std::vector<Event> Update(const Snapshot& snapshot, const PodsByUid& pods, TimePoint now);
  // When Update may have more to tell although nothing has changed.
  TimePoint NextUpdate() const;

  // True while no device counts as failed.
  NodeCondition Condition() const;

 private:
  struct Fault {
    TimePoint RecoversAt() const { return well_since == kNever ? kNever : well_since + probation; }

    std::string message;      // Empty once the device has recovered.
    bool is_unknown = false;  // The message says so, and gives way to one that knows more.
    PciAddress address;
    std::set<std::string> told_pods;
    TimePoint well_since = kNever;
    Duration probation{};
  };

  void AddFault(const Device& device, const std::vector<ObjectReference>& users,
                std::vector<Event>& events);

  std::map<DeviceId, Fault> faults_;
};

}  // namespace accelslice
