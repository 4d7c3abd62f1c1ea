// What the daemon is doing, as operators see it.
#pragma once

#include <map>
#include <string>

#include "daemon/config/config.h"
#include "daemon/kube/api.h"
#include "daemon/kubelet/dra_status.h"
#include "daemon/kubelet/plugin_status.h"
#include "proto/status.pb.h"

namespace accelslice {

// Adds the resources, waiting pods, calls, workers and recent changes.
void ReportActivity(const PluginStatus& plugin, const std::map<std::string, int>& worker_restarts,
                    api::Status& status);
// Adds DRA's own state, its calls and the claims that wait.
void ReportDra(const DraStatus& dra, const PodsByUid& pods, api::Status& status);
void ReportEvictions(const std::string& reason, int count, api::Status& status);
void ReportConfig(const Config& config, api::Status& status);

}  // namespace accelslice
