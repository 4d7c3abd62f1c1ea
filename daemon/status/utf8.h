// Strings come from sysfs and vendor libraries, and JSON, metrics and pages must be UTF-8. Pure.
#pragma once

#include <string>

#include "proto/status.pb.h"

namespace accelslice {

bool IsUtf8(const std::string& text);
// Bytes that are not UTF-8 become U+FFFD.
api::Status WithValidUtf8(api::Status status);

}  // namespace accelslice
