// The CDI specs, from which the container runtime learns what a container gets.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "hal/container_edits.h"
#include "hal/mebibytes.h"

namespace accelslice {

// A CDI device's qualified name is this, '=' and its own name.
inline constexpr absl::string_view kCdiKind = "accelslice.io/slice";
inline constexpr const char* kDevicesVariable = "ACCELSLICE_DEVICES";

// One container's.
struct Spec {
  std::vector<std::string> names;        // Of its CDI devices. The first also names the spec.
  ContainerEdits edits;                  // They set kDevicesVariable.
  std::optional<Mebibytes> limiter_cap;  // Empty if the container needs no limiter.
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
