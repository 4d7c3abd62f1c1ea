// Kubernetes' rules for the names that a configuration holds.
#pragma once

#include "absl/status/status.h"
#include "daemon/config/yaml_entry.h"

namespace accelslice {

// The value is an extended resource, and stays one with a slice's suffixes.
absl::Status CheckResourceName(const YamlEntry& entry);
absl::Status CheckNodeName(const YamlEntry& entry);
// Both the key and the value.
absl::Status CheckLabel(const YamlEntry& entry);

}  // namespace accelslice
