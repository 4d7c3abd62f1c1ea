// What the daemon is doing, as operators see it.
#pragma once

#include <map>
#include <string>

#include "daemon/kubelet/plugin_status.h"
#include "proto/status.pb.h"

namespace accelslice {

// Adds the resources, waiting pods, calls, workers and recent changes.
void ReportActivity(const PluginStatus& plugin, const std::map<std::string, int>& worker_restarts,
                    api::Status& status);

}  // namespace accelslice
