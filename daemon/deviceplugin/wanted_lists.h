// What the kubelet's device lists should hold: what can still be placed, and the ids of the pods
// that it has admitted, since a kubelet that restarts fails each pod whose ids are not healthy.
// Pure. The entries are in a stable order.
#pragma once

#include <set>
#include <string>

#include "daemon/deviceplugin/scheduler_mode.h"

namespace accelslice {

// Of the checkpoint's pods, one without room has its ids counted against what is free.
struct AdmittedPods {
  std::shared_ptr<const Checkpoint> checkpoint = std::make_shared<Checkpoint>();
  // The ids of these come on top of what is free, since they will never use any of it.
  std::set<std::string> never_starting;
  // Those of these are left out, or the scheduler would see room for their replacements.
  std::set<std::string> leaving;
};

DeviceLists MakeDeviceLists(const Snapshot& snapshot, const SchedulerMode& mode,
                            const AdmittedPods& admitted = {});

// The lists as they would be if nobody held any of the devices that are in service.
DeviceLists MakeListsOfIdleNode(const Snapshot& snapshot, const SchedulerMode& mode);

}  // namespace accelslice
