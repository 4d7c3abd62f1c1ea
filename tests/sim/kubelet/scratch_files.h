// The files that a simulated node is made of.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace accelslice::sim {

// Makes the missing parent directories. A reader sees the old content or the new, never a part.
absl::Status PutFile(const std::string& path, absl::string_view content);

absl::StatusOr<std::string> GetFile(const std::string& path);

absl::Status MakeDirectories(const std::string& path);

// A missing path is no error.
absl::Status RemoveTree(const std::string& path);

}  // namespace accelslice::sim
