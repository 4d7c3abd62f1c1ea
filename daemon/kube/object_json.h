// Reads the API server's objects. These throw nlohmann::json::exception, and take a mutable object
// so that a missing key reads as null.
#pragma once

#include "daemon/kube/api.h"
#include "nlohmann/json_fwd.hpp"

namespace accelslice {

PodObject ReadPod(nlohmann::json& object);
NodeObject ReadNode(nlohmann::json& object);
// Whether a Job's podFailurePolicy ignores the condition that an eviction sets.
bool IgnoresDisruptions(nlohmann::json& job);

}  // namespace accelslice
