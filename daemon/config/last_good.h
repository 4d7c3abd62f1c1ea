// The file and the node's labels that last gave a configuration, kept in the state directory for a
// start at which the file is bad or the API server is away.
#pragma once

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "daemon/config/config.h"

namespace accelslice {

struct LastGood {
  bool operator==(const LastGood&) const = default;

  std::optional<std::string> text;
  std::optional<NodeLabels> labels;
};

// What is missing, damaged or of a later version is left empty.
LastGood ReadLastGood(const std::string& state_directory);
// Writes and syncs the parts that differ from what is there.
absl::Status SaveLastGood(const std::string& state_directory, const LastGood& good);

}  // namespace accelslice
