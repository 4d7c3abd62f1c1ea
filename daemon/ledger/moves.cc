#include "daemon/ledger/moves.h"

namespace accelslice {

FrontEnd Tenure::Serving() const {
  if (!until_claims_end.empty()) return FrontEnd::kDra;
  return until_pods_end.empty() ? configured : FrontEnd::kDevicePlugin;
}

std::string Tenure::BarToOffers(FrontEnd front_end) const {
  if (Serving() != configured) {
    return absl::StrCat("is moving to ", Name(configured), " once ",
                        configured == FrontEnd::kDra ? until_pods_end : until_claims_end);
  }
  if (front_end != configured) return absl::StrCat("is offered through ", Name(configured));
  // A release that knows no claims may have given it to a pod as well.
  return front_end == FrontEnd::kDra ? BarToClaim() : "";
}

std::string Tenure::BarToClaim() const {
  return until_pods_end.empty() ? "" : "takes no claim until " + until_pods_end;
}

std::string Tenure::BarToPod(bool has_it_already) const {
  if (has_it_already && until_claims_end.empty()) return "";
  return BarToOffers(FrontEnd::kDevicePlugin);
}

std::map<DeviceId, Tenure> TenuresOf(const Snapshot& snapshot) {
  std::map<DeviceId, Tenure> tenures;
  for (const auto& [backend, scanned] : snapshot.backends) {
    for (const Device& device : scanned->devices)
      tenures[device.id].configured = scanned->FrontEndOf(device.id);
  }
  const auto hold = [&](const DeviceId& id, FrontEnd side, const auto&... end) {
    const auto found = tenures.find(id);
    if (found == tenures.end()) return;
    std::string& until =
        side == FrontEnd::kDra ? found->second.until_claims_end : found->second.until_pods_end;
    if (until.empty()) until = absl::StrCat(end...);
  };
  for (const Grant* grant : snapshot.Holdings()) {
    const AllocationRequest& request = grant->request;
    for (const auto& [id, address] : grant->addresses)
      hold(id, request.front_end, request.OwnerKind(), " ", request.owner.Describe(), " has ended");
  }
  for (const Slice& leftover : snapshot.records->leftovers)
    hold(leftover.device, FrontEndOfLeftover(leftover), leftover.partition, " has been destroyed");

  constexpr FrontEnd kPods = FrontEnd::kDevicePlugin;
  const Reservations& reservations = snapshot.reservations;
  for (const auto& [id, uid] : reservations.inherited) hold(id, kPods, "pod ", uid, " has ended");
  for (const auto& [backend, scanned] : snapshot.backends) {
    for (const Device& device : scanned->devices) {
      if (reservations.withheld.contains(device.resource))
        hold(device.id, kPods, "the pod of another plugin has ended");
      // A pod that the kubelet has given it to cannot have started, and the pool must not change.
      const Tenure& tenure = tenures.at(device.id);
      if (tenure.configured == FrontEnd::kDra && !tenure.until_claims_end.empty()) continue;
      if (const auto pod = reservations.allocated.find(device.id);
          pod != reservations.allocated.end()) {
        hold(device.id, kPods, "pod ", pod->second, " has ended");
      }
      if (reservations.unknown) hold(device.id, kPods, "the kubelet's checkpoint can be read");
    }
  }
  return tenures;
}

bool HasDevice(const Snapshot& snapshot, const std::string& pod_uid, const DeviceId& id) {
  const auto gives = [&](const std::map<DeviceId, std::string>& pods) {
    return pods.contains(id) && pods.at(id) == pod_uid;
  };
  const Grant* room = snapshot.RoomOf(pod_uid);
  return (room != nullptr && room->addresses.contains(id)) ||
         gives(snapshot.reservations.allocated) || gives(snapshot.reservations.inherited);
}

}  // namespace accelslice
