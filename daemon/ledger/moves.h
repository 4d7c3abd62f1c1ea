// Which front end serves each device, and who may become its holder. Pure.
//
// A device is served by the front end that the configuration gives it to, unless it has a holder
// from the other one. It then stays with that one, and is offered by neither, until the last such
// holder has ended. A holder is a grant, a reservation, a leftover, or a pod that has the device
// from the kubelet.
#pragma once

#include <map>
#include <string>

#include "daemon/ledger/snapshot.h"

namespace accelslice {

struct Tenure {
  FrontEnd Serving() const;
  // Each says why not, as "is moving to dra once pod ml/trainer has ended", or is empty.
  std::string BarToOffers(FrontEnd front_end) const;
  // A scheduler may have chosen the device just before it began to move.
  std::string BarToClaim() const;
  std::string BarToPod(bool has_it_already) const;

  FrontEnd configured = FrontEnd::kDevicePlugin;
  // What a move from that side waits for, as "pod ml/trainer has ended"; empty for nothing.
  std::string until_pods_end;
  std::string until_claims_end;
};

// Of every device that has been found.
std::map<DeviceId, Tenure> TenuresOf(const Snapshot& snapshot);

// Whether the pod has the device in its grant or its reservation, or from the kubelet.
bool HasDevice(const Snapshot& snapshot, const std::string& pod_uid, const DeviceId& id);

}  // namespace accelslice
