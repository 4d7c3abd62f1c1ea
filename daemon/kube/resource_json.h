// Reads and writes the objects of resource.k8s.io/v1. The readers are as those of object_json.h.
#pragma once

#include <string>

#include "daemon/kube/resource_objects.h"
#include "nlohmann/json_fwd.hpp"

namespace accelslice {

ClaimObject ReadClaim(nlohmann::json& object);
// Leaves out the fields that we never write.
ResourceSliceObject ReadResourceSlice(nlohmann::json& object);
// Without a resource version the slice is new, and its name is only the start of one.
nlohmann::json WriteResourceSlice(const ResourceSliceObject& slice, const std::string& node_name);

}  // namespace accelslice
