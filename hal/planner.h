// The pure half of a backend: it decides over values and touches nothing, so any thread may call
// it.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hal/container_edits.h"
#include "hal/device.h"
#include "hal/offers.h"
#include "hal/slice.h"

namespace accelslice {

// A device and the slices granted on it, whether or not their partitions exist yet.
struct DeviceUsage {
  // The device's partitions that none of `slices` names. They are an administrator's, and count as
  // used.
  std::vector<std::string> ForeignPartitions() const;

  const Device* device = nullptr;
  std::vector<const Slice*> slices;
};

// Nominal amounts, as requests state them.
struct Capacity {
  int memory_gib = 0;
  int core_percent = 0;
  bool operator==(const Capacity&) const = default;
};

// What a container has of one device.
struct DeviceShare {
  const Device* device = nullptr;
  const Slice* slice = nullptr;  // Null for the whole device.
};

// A fixed size of slice that a request can name.
struct Shape {
  std::string name;
  Mebibytes memory;  // Nominal.
  int cores = 0;
  int most = 0;  // How many fit on an empty device.
  Attributes attributes;
};

// `usage` is always of a sliceable device. `host` holds all the backend's devices, that one among
// them, for limits that span the host.
class Planner {
 public:
  virtual ~Planner() = default;

  // The slice that `request` would become, or why there is none. The request is positive and no
  // larger than the device. Four quarters must fill an empty device. A request that names a shape
  // gets no other.
  virtual absl::StatusOr<Slice> Plan(const Request& request, const DeviceUsage& usage,
                                     std::span<const DeviceUsage> host) const = 0;

  // What further slices could still take together: nothing at all if not one more fits.
  virtual Capacity Remaining(const DeviceUsage& usage, std::span<const DeviceUsage> host) const = 0;

  // Rates two devices for one job; lower is better. A group's rating is the sum over its pairs.
  // Symmetric and not negative.
  virtual int LinkCost(const Device& a, const Device& b) const = 0;

  // Whether the vendor's own fabric joins two devices directly. Symmetric.
  virtual bool AreLinked(const Device& a, const Device& b) const;

  // Why one container cannot use these whole devices together, if it cannot.
  virtual absl::Status CheckGroup(std::span<const Device* const> /*devices*/) const {
    return absl::OkStatus();
  }

  // What a container needs for whole devices, all of one resource.
  virtual ContainerEdits WholeEdits(std::span<const Device* const> devices) const = 0;

  // What a container needs for `slice`, whose partition, if any, is among the device's.
  virtual absl::StatusOr<ContainerEdits> SliceEdits(const Device& device,
                                                    const Slice& slice) const = 0;

  // What one container needs for several shares, at least one of them a slice. Two slices may lie
  // on one device. Fails, with the reason, where the vendor's software cannot use them together.
  virtual absl::StatusOr<ContainerEdits> CombinedEdits(std::span<const DeviceShare> shares) const;

  // The PCI address by which the vendor's runtime knows the device. The limiter counts by it.
  virtual PciAddress RuntimeAddress(const Device& device) const { return device.pci_address; }

  // The slice's key in Device::consumption_by_partition; empty if it has no hardware of its own.
  virtual std::string MeasuredPartition(const Slice& slice) const { return slice.partition; }

  // The smallest first, and of one size the one that is most likely to fit. Empty where shapes
  // have no names.
  virtual std::vector<Shape> Shapes(const Device& /*device*/) const { return {}; }

  // What the device offers beside an administrator's partitions. Slices that were made from the
  // offers do not change them. None if the device can only be served whole.
  virtual Offers OffersOf(const DeviceUsage& /*usage*/,
                          std::span<const DeviceUsage> /*host*/) const {
    return {};
  }

  // The devices that run the same programs, such as "amd-gpu". No configuration changes it.
  virtual std::string KindOf(const Device& device) const { return device.backend; }
};

// Arithmetic for slices of any size, rounded so that four quarters fill a device.

// The real memory behind a request: 16 GiB of a 65520 MiB card is 16380 MiB.
Mebibytes ScaledMemory(const Request& request, const Device& device);
// How many of a device's `steps` equal core steps a request gets: rounded down, at least one.
int CoreSteps(const Request& request, const Device& device, int steps);
// The real memory that no slice holds, and the whole nominal GiB that this is enough for.
Mebibytes FreeMemory(const DeviceUsage& usage);
int FreeGib(const DeviceUsage& usage);

// The devices' nodes, each once.
ContainerEdits NodeEdits(std::span<const Device* const> devices);
// What each of the shares needs by itself, with each path once. Of a variable, the first value.
absl::StatusOr<ContainerEdits> MergedEdits(const Planner& planner,
                                           std::span<const DeviceShare> shares);

}  // namespace accelslice
