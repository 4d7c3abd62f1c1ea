// The kubelet's record of which container holds which ids, and its two published forms.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/device_plugin.pb.h"
#include "proto/pod_resources.pb.h"
#include "tests/sim/kubelet/pod.h"

namespace accelslice::sim {

// One container's ids of one resource.
struct PodDevicesEntry {
  std::string container;
  std::string resource;
  std::map<std::string, int> numa_node_by_id;  // -1 for none.
  v1beta1::ContainerAllocateResponse reply;
  std::string text;  // FormatCheckpoint keeps its text here, since the rest never changes.
};

// The content of kubelet_internal_checkpoint, without its checksum and its list of idle ids.
std::string FormatCheckpoint(std::map<std::string, std::vector<PodDevicesEntry>>& entries_by_uid);
absl::StatusOr<std::map<std::string, std::vector<PodDevicesEntry>>> ParseCheckpoint(
    const std::string& text);

// The pod as pod-resources lists it: one entry for each id, and no ordinary init container.
v1::PodResources DescribePod(const Pod& pod, const std::vector<PodDevicesEntry>& entries);

}  // namespace accelslice::sim
