#include "tests/simulation/invariants.h"

#include <algorithm>

#include "backends/hip/core_steps.h"
#include "backends/hip/vdcu.h"
#include "daemon/ledger/node_state.h"
#include "daemon/ledger/placement.h"
#include "tests/integration/assertions.h"
#include "tests/unit/ledger_steps.h"

namespace accelslice::sim {
namespace {

Share SliceShare(const Planner& planner, const Device& device, const ContainerEdits& edits,
                 const std::string& partition) {
  Share share = {.device = &device,
                 .mebibytes = std::stoll(edits.env.at("ACCELSLICE_MEMORY_MIB")),
                 .partition = partition};
  if (const auto mask = edits.env.find("HSA_CU_MASK"); mask != edits.env.end()) {
    for (const int cu : Must(hip::ParseRanges(mask->second.substr(2), kMaxCus))) share.cus.set(cu);
  }
  for (const auto& [path, content] : edits.files) {
    for (const int cu : Must(hip::ParseVdcu(content)).cus) share.cus.set(cu);
  }
  const ContainerEdits whole = planner.WholeEdits(std::array{&device});
  for (const DeviceNode& node : edits.nodes) {
    if (std::ranges::count(whole.nodes, node.host_path, &DeviceNode::host_path) == 0) {
      share.functions.insert(node.host_path);
    }
  }
  return share;
}

bool Overlap(const Share& a, const Share& b) {
  return a.device == b.device &&
         (a.whole || b.whole || (a.cus & b.cus).any() ||
          std::ranges::find_first_of(a.functions, b.functions) != a.functions.end());
}

void CheckShare(const Share& share, std::span<const Share* const> others, const Machine& machine) {
  const Device& device = *share.device;
  const std::string& id = device.id.str();
  Require(share.partition.empty() || device.partitions.contains(share.partition), share.partition,
          " of ", id, " was destroyed under a running owner");
  Require(!share.partition.empty() || device.partitions.empty(), id,
          " is partitioned, and in use as if it were not");
  int64_t mebibytes = share.mebibytes;
  for (const Share* other : others) {
    Require(!Overlap(share, *other), "all or part of ", id, " is granted twice");
    if (other->device != &device) continue;
    Require(other->front_end == share.front_end, id, " runs both a pod and a claim");
    mebibytes += other->mebibytes;
  }
  for (const Slice& slice : machine.foreign()) {
    if (slice.device != device.id) continue;
    Require(slice.partition != share.partition, "an owner has the administrator's partition of ",
            id);
    mebibytes += slice.memory.count();
  }
  Require(mebibytes <= device.memory.count(), "memory of ", id, " is granted twice");
}

}  // namespace

void StartContainers(LiveOwner& owner, Machine& machine, Tally& tally) {
  std::set<DeviceId> whole;
  std::set<size_t> slices;
  for (const ContainerRequest& container : owner.request.containers) {
    const auto spec = machine.specs().find(container.cdi_names.front());
    Require(spec != machine.specs().end() && spec->second.usable, owner.request.owner.uid,
            " was prepared without a spec");
    const ContainerEdits& edits = owner.specs[spec->first] = spec->second.edits;
    const Device& device = machine.DeviceOf(DeviceId(edits.env.at(kDevicesVariable)));
    if (!container.slice) {
      if (whole.insert(device.id).second) owner.shares.push_back({&device, true});
    } else if (slices.insert(*container.slice).second) {
      owner.shares.push_back(SliceShare(*machine.backends().at(device.backend).planner, device,
                                        edits,
                                        spec->second.grant->slices.at(*container.slice).partition));
    }
    ++tally["containers started on " + device.backend];
  }
  for (Share& share : owner.shares) share.front_end = owner.request.front_end;
  ++tally[absl::StrCat(owner.request.OwnerKind(), "s started")];
}

void CheckRunningOwners(const LiveOwners& owners, const Machine& machine) {
  std::vector<const Share*> shares;
  for (const auto& [uid, owner] : owners) {
    for (const auto& [name, edits] : owner.specs) {
      const auto spec = machine.specs().find(name);
      Require(spec != machine.specs().end() &&
                  (spec->second.usable ? spec->second.edits == edits
                                       : owner.request.front_end == FrontEnd::kDra),
              "the spec of running owner ", uid, " was changed or removed");
    }
    for (const Share& share : owner.shares) {
      CheckShare(share, shares, machine);
      shares.push_back(&share);
    }
  }
}

void CheckAdministratorsPartitions(Machine& machine) {
  for (const Slice& slice : machine.foreign()) {
    Require(machine.DeviceOf(slice.device).partitions.contains(slice.partition),
            "the administrator's ", slice.partition, " of ", slice.device.str(), " was destroyed");
  }
}

void CheckOffers(const LiveOwners& owners, Machine& machine) {
  const std::shared_ptr<const Snapshot> snapshot = machine.ledger().snapshot();
  Records held = *snapshot->records;
  held.Merge({.grants = *snapshot->reserved_grants});
  RequireOneFrontEndEach(held, "in the ledger");
  NodeState node_state(*snapshot);
  for (const DeviceState& state : node_state.devices()) {
    Require(!state.InService().ok() || state.front_end == machine.ConfiguredFor(state.device()),
            state.device().id.str(), " is offered by the front end that it is leaving");
  }
  for (const auto& [uid, owner] : owners) {
    for (const Share& share : owner.shares) {
      const DeviceState* state = node_state.Find(share.device->id);
      Require(state == nullptr || state->front_end == share.front_end, share.device->id.str(),
              " has moved from under ", uid);
    }
  }
}

void CheckReservationsHold(Machine& machine) {
  const std::shared_ptr<const Snapshot> snapshot = machine.ledger().snapshot();
  if (snapshot->reserved_grants->empty() || !machine.foreign().empty()) return;
  const auto in_service = [&](const auto& entry) {
    const Device& device = machine.DeviceOf(entry.first);
    return device.health.healthy() && !snapshot->CordonOf(device);
  };
  for (const auto& [uid, grant] : *snapshot->reserved_grants) {
    if (!std::ranges::all_of(grant->addresses, in_service)) continue;
    const absl::Status placed = Place(*snapshot, grant->request).status();
    Require(placed.ok(), uid, " has lost its room: ", placed.message());
  }
}

void CheckNothingLeaks(Machine& machine) {
  machine.SetFaultOdds(0);
  for (const auto& [backend, scanned] : machine.backends()) {
    for (const Device& device : scanned.devices) machine.DeviceOf(device.id).health = {};
  }
  machine.ScanAll();
  const std::shared_ptr<const Snapshot> before = machine.ledger().snapshot();
  for (const Grant* grant : before->Holdings()) {
    machine.ledger().CancelReservation(grant->request.owner.uid);
    Must(ReleaseNow(machine.ledger(), grant->request.owner.uid));
  }
  Must(DestroyLeftovers(machine.ledger()));
  CheckAdministratorsPartitions(machine);
  while (!machine.foreign().empty()) machine.DestroyByHand();
  Require(machine.specs().empty(), "a spec has leaked");
  for (const auto& [backend, scanned] : machine.backends()) {
    for (const Device& device : scanned.devices) {
      Require(device.partitions.empty(), "a partition of ", device.id.str(), " has leaked");
    }
  }
  const std::shared_ptr<const Snapshot> after = machine.ledger().snapshot();
  Require(after->records->grants.empty() && after->records->leftovers.empty(),
          "a record has leaked");
  NodeState node_state(*after);
  for (const DeviceState& state : node_state.devices())
    Require(!state.moving_to, state.device().id.str(), " is still moving");
}

}  // namespace accelslice::sim
