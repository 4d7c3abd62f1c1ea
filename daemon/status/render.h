// The status as text: JSON and metrics for programs, tables and a page for people. Pure.
#pragma once

#include <string>

#include "proto/status.pb.h"

namespace accelslice {

// Prints every field but the unknown readings.
std::string RenderJson(const api::Status& status);
// The same, with only the devices and the problems.
std::string RenderDevicesJson(const api::Status& status);

// The hardware, its health and readings, then the problems.
std::string RenderDevices(const api::Status& status);
// What is wrong, who waits, each device with its pods, the resources and the last changes. Empty
// sections are left out.
std::string RenderStatus(const api::Status& status);

// Prometheus's text format.
std::string RenderMetrics(const api::Status& status);

// A whole HTML document, and the Content-Security-Policy that allows its script and no other.
std::string RenderPage(const api::Status& status);
std::string PagePolicy();

}  // namespace accelslice
