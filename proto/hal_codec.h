// Converts between hal/'s values and their messages.
#pragma once

#include "hal/slice.h"
#include "proto/hal.pb.h"

namespace accelslice {

wire::Slice ToWire(const Slice& slice);
Slice FromWire(const wire::Slice& message);

wire::Device ToWire(const Device& device);
absl::StatusOr<Device> FromWire(const wire::Device& message);

}  // namespace accelslice
