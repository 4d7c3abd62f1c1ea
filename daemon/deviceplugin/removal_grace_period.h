// Takes ids off a list in two steps: unhealthy first, gone later. From version 1.34 the kubelet
// crashes if a list lacks an id that it is allocating, or a device of a pod that it admits again
// under a topology policy. An unhealthy id is safe, and is no more allocatable than a missing one.
#pragma once

#include <map>
#include <string>

#include "daemon/base/clock.h"
#include "daemon/deviceplugin/device_list.h"
#include "daemon/kubelet/checkpoint.h"

namespace accelslice {

class RemovalGracePeriod {
 public:
  static constexpr std::chrono::seconds kNotice{2};

  // Adds to `list`, as unhealthy, the ids that it lacks and that either left `published` less than
  // kNotice ago or are devices in `checkpoint`. Both lists are sorted, and `list` stays so.
  void Apply(const std::string& resource, const DeviceList& published, const Checkpoint& checkpoint,
             TimePoint now, DeviceList& list);

  // When the next id may go.
  TimePoint next_run() const;

 private:
  std::map<std::string, std::map<std::string, TimePoint>> leaving_;  // By resource and id.
};

}  // namespace accelslice
