// The Kubernetes API through which a device is offered. Kubernetes keeps separate books for the
// two, so each device belongs to exactly one.
#pragma once

#include "absl/strings/string_view.h"

namespace accelslice {

enum class FrontEnd { kDevicePlugin, kDra };

// As the configuration's key `api` spells it.
constexpr absl::string_view Name(FrontEnd front_end) {
  return front_end == FrontEnd::kDra ? "dra" : "device-plugin";
}

}  // namespace accelslice
