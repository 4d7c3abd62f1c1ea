// What an owner asks for, and what it holds. An owner is a pod or a ResourceClaim, and is known by
// its UID. Plain values.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "daemon/config/front_end.h"
#include "hal/device.h"
#include "hal/slice.h"

namespace accelslice {

struct ObjectReference {
  // "ml/trainer", or the UID where the name is not known.
  std::string Describe() const { return name.empty() ? uid : name_space + "/" + name; }
  bool operator==(const ObjectReference&) const = default;

  std::string uid;
  std::string name_space;
  std::string name;
};

// One container's ask of one resource: whole devices, or a slice. In a claim it is one allocated
// device, under the name of its request.
struct ContainerRequest {
  bool operator==(const ContainerRequest&) const = default;

  std::string name;
  std::string resource;  // As in Device::resource.

  std::vector<DeviceId> whole;

  // Which of the owner's slices, counted from 0 without gaps. Containers that never run together
  // may name the same one, which then covers each one's request.
  std::optional<size_t> slice;
  Request request;

  // What the front end knows this by, for each resource. The ledger only stores it.
  std::map<std::string, std::vector<std::string>> ids;
  // Those that have the same CDI names get one spec together.
  std::vector<std::string> cdi_names;

  // Where the slice must lie, if a scheduler has chosen that.
  std::optional<DeviceId> device;
};

struct AllocationRequest {
  // The names of its containers' specs.
  std::vector<std::string> SpecNames() const {
    std::vector<std::string> names;
    for (const ContainerRequest& container : containers) {
      if (!container.cdi_names.empty() && std::ranges::count(names, container.cdi_names[0]) == 0)
        names.push_back(container.cdi_names[0]);
    }
    if (!combined_cdi_name.empty()) names.push_back(combined_cdi_name);
    return names;
  }

  // As messages call the owner.
  const char* OwnerKind() const { return front_end == FrontEnd::kDra ? "claim" : "pod"; }

  ObjectReference owner;
  // Of several that share a slice or a device, the last owns it and the others borrow it.
  std::vector<ContainerRequest> containers;
  FrontEnd front_end = FrontEnd::kDevicePlugin;  // Under DRA the owner is a claim, else a pod.
  // If not empty, it names one more spec, for a container that uses all of `containers` at once.
  // The runtime applies that spec after theirs.
  std::string combined_cdi_name;
  bool operator==(const AllocationRequest&) const = default;
};

struct Grant {
  AllocationRequest request;
  std::vector<Slice> slices;
  // Where its devices were, so that a card is not granted again under a new id.
  std::map<DeviceId, PciAddress> addresses;
  bool operator==(const Grant&) const = default;
};

using Grants = std::map<std::string, std::shared_ptr<const Grant>>;  // By owner UID.

// A slice of an ended grant of `front_end`, as Records::leftovers keeps it, and the way back.
Slice MakeLeftover(Slice slice, FrontEnd front_end);
FrontEnd FrontEndOfLeftover(const Slice& leftover);

// All that the ledger stores.
struct Records {
  // One front end's grants and leftovers. The cordons go with the device plugin's.
  Records Of(FrontEnd front_end) const;
  // Adds what `other` has. A grant or a cordon that both have stays as it is here.
  void Merge(Records other);
  // A grant is equal only to itself, and not to a copy.
  bool operator==(const Records&) const = default;

  Grants grants;
  // Slices of ended grants whose partitions may still exist. They count as used.
  std::vector<Slice> leftovers;
  // Devices that take no new owners, each with the operator's reason.
  std::map<DeviceId, std::string> cordons;
};

}  // namespace accelslice
