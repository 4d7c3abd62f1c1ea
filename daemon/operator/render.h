// The status as text: JSON for scripts and tables for people. Pure. Each result ends in a newline.
#pragma once

#include <string>

#include "proto/status.pb.h"

namespace accelslice {

bool IsUtf8(const std::string& text);

// Prints every field but the unknown readings. Bytes that are not UTF-8 become U+FFFD.
std::string RenderJson(const api::Status& status);
// The same, with only the devices and the problems.
std::string RenderDevicesJson(const api::Status& status);

// The hardware, its health and readings, then the problems.
std::string RenderDevices(const api::Status& status);
// The devices' use, grants, resources, waiting pods and problems. Empty sections are left out.
std::string RenderStatus(const api::Status& status);

}  // namespace accelslice
