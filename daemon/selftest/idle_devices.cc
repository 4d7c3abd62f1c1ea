#include "daemon/selftest/idle_devices.h"

#include <algorithm>

#include "daemon/base/unix_socket.h"
#include "daemon/kubelet/takeover.h"
#include "daemon/ledger/state_file.h"
#include "daemon/ledger/state_format.h"
#include "daemon/maintenance/annotation_follower.h"
#include "hal/files.h"
#include "hal/status.h"

namespace accelslice::selftest {
namespace {

// An idle device is not empty: a chip's own system can take 3 GiB of 32, or 4 GiB of 64.
Mebibytes MostMemoryUsedWhileIdle(const Device& device) {
  return std::clamp(Mebibytes(device.memory.count() / 8), Mebibytes::FromGib(1),
                    Mebibytes::FromGib(6));
}

absl::Status InUse(absl::string_view reason) { return absl::FailedPreconditionError(reason); }

}  // namespace

Snapshot NodeUse::With(std::shared_ptr<const BackendDevices> scanned) const {
  auto records = std::make_shared<Records>(stored);
  records->grants.insert(in_specs.begin(), in_specs.end());
  Snapshot snapshot;
  snapshot.records = std::move(records);
  snapshot.node_cordons = node_cordons;
  const std::string backend = scanned->backend;
  snapshot.backends[backend] = std::move(scanned);
  snapshot.reservations = ReservationsIn(checkpoint, snapshot);
  return snapshot;
}

absl::StatusOr<NodeUse> ReadNodeUse(const std::string& state_dir, const SpecDirectory& specs,
                                    const std::string& device_plugin_dir) {
  NodeUse use;
  ASSIGN_OR_RETURN(use.stored, ReadRecords(state_dir));
  use.node_cordons = ReadSavedCordons(state_dir);
  for (const FrontEnd front_end : {FrontEnd::kDevicePlugin, FrontEnd::kDra}) {
    for (const std::string& name : specs.List(front_end)) {
      const std::string path = specs.PathOf(name, front_end);
      ASSIGN_OR_RETURN(const std::string state, Annotate(specs.ReadState(name, front_end), path));
      ASSIGN_OR_RETURN(Records carried, Annotate(DecodeState(state), path));
      use.in_specs.merge(carried.grants);
    }
  }
  const auto checkpoint = CheckpointFile(device_plugin_dir).Read();
  if (absl::IsNotFound(checkpoint.status())) return use;
  RETURN_IF_ERROR(checkpoint.status());
  use.checkpoint = **checkpoint;
  return use;
}

PluginSockets FindPluginSockets(const std::string& device_plugin_dir) {
  PluginSockets sockets;
  for (const std::string& name :
       ListDirectory(device_plugin_dir).value_or(std::vector<std::string>())) {
    const std::string path = absl::StrCat(device_plugin_dir, "/", name);
    if (name == "kubelet.sock" || !CheckSocketLives(path).ok()) continue;
    (name.starts_with("accelslice-") ? sockets.ours : sockets.others).push_back(path);
  }
  return sockets;
}

absl::Status CheckNotHeld(const Snapshot& snapshot, const Device& device) {
  bool held = snapshot.HeldDevices().contains(device.id);
  for (const Grant* grant : snapshot.Holdings()) {
    for (const auto& [id, address] : grant->addresses) held |= address == device.pci_address;
  }
  return held ? InUse("a pod holds it") : absl::OkStatus();
}

absl::Status CheckIdle(const Snapshot& snapshot, const Device& device) {
  RETURN_IF_ERROR(CheckNotHeld(snapshot, device));
  if (std::ranges::count(snapshot.records->leftovers, device.id, &Slice::device) > 0) {
    return InUse("a slice that has ended has yet to be removed from it");
  }
  if (!device.partitions.empty()) {
    return InUse("somebody else has made " + device.partitions.begin()->first + " on it");
  }
  if (device.consumption_by_process && !device.consumption_by_process->empty()) {
    return InUse(
        absl::StrCat("process ", device.consumption_by_process->begin()->first, " is using it"));
  }
  if (const std::optional<Mebibytes>& used = device.readings.memory_used;
      !device.consumption_by_process && used > MostMemoryUsedWhileIdle(device)) {
    return InUse(absl::StrCat("its processes are unknown, and ", Describe(*used), " is in use"));
  }
  return snapshot.CordonOf(device) ? InUse("it is cordoned") : absl::OkStatus();
}

}  // namespace accelslice::selftest
