// The CDI specs, from which the container runtime learns what a container gets.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "daemon/config/front_end.h"
#include "hal/container_edits.h"
#include "hal/mebibytes.h"
#include "hal/pci.h"

namespace accelslice {

// A CDI device's qualified name is this, '=' and its own name.
inline constexpr absl::string_view kCdiKind = "accelslice.io/slice";
inline constexpr const char* kDevicesVariable = "ACCELSLICE_DEVICES";

// Where a slice's use is counted: in the files of this spec, as one of its capped slices.
struct CountersId {
  std::string spec;
  size_t index = 0;
};

// What a container has of one device, as the limiter is told.
struct LimiterShare {
  std::optional<Mebibytes> cap;  // Empty for a whole device, and where something else holds it.
  PciAddress address;
  CountersId counters;  // Only with a cap.
  std::string region;   // Likewise: the device's kDmemRegion, if it has one.
};

// The kubelet does not ask before it gives a prepared claim to a further pod. So a hook compares
// these of all the specs in a container, and stops it if one would undo another.
struct ClaimPart {
  std::string claim;  // The UID.
  bool combined = false;
  // The backends, and the limiter, that the spec uses; and those that no other spec may use too.
  std::set<std::string> uses;
  std::set<std::string> slices;
};

// For one container, or for all the containers that use one request of a claim.
struct Spec {
  FrontEnd front_end() const { return part ? FrontEnd::kDra : FrontEnd::kDevicePlugin; }

  std::vector<std::string> names;     // Of its CDI devices. The first also names the spec.
  ContainerEdits edits;               // They set kDevicesVariable.
  std::vector<LimiterShare> limiter;  // Empty if the container needs no limiter.
  std::optional<ClaimPart> part;      // Only in a claim's spec.
  // If not empty, the runtime refuses every container that has this spec, and quotes this.
  std::string refusal;
};

// Called by one thread at a time.
class Specs {
 public:
  virtual ~Specs() = default;

  // Leaves a spec alone that is already right. A new one also carries the text that `state` gives.
  virtual absl::Status Write(const Spec& spec, absl::FunctionRef<std::string()> state) = 0;
  // Succeeds if there is nothing to remove.
  virtual absl::Status Remove(const std::string& name) = 0;
};

}  // namespace accelslice
