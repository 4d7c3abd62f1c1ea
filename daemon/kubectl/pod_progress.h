// How far a pod has come, in the words of the scheduler and the kubelet. Pure.
#pragma once

#include <string>
#include <vector>

#include "daemon/kube/api.h"
#include "nlohmann/json_fwd.hpp"

namespace accelslice {

struct PodProgress {
  PodObject object;
  std::string phase;
  std::string cause;     // Its status's reason and message, as of a pod that has failed.
  bool refused = false;  // It failed at the kubelet's admission.
  std::string scheduler;
  std::string scheduler_message;  // Empty until the scheduler has turned it down.
  std::string nominated_node;
  bool has_claims = false;
  std::vector<std::string> waiting_containers;  // Each with its reason.
};

// As ReadPod.
PodProgress ReadPodProgress(nlohmann::json& pod);

}  // namespace accelslice
