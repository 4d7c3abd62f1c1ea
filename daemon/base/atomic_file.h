// Files that readers see whole or not at all.
#pragma once

#include <functional>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace accelslice {

enum class Durability { kUntilReboot, kSynced };

// Writes "<path>.tmp" and renames it into place. One writer for each path at a time.
// `before_rename` is given the finished draft's path.
absl::Status WriteAtomically(
    const std::string& path, absl::string_view content, int mode, Durability durability,
    const std::function<void(const std::string&)>& before_rename = nullptr);

// Makes the directory and its missing parents.
absl::Status MakeDirectories(const std::string& path);

// Removes a file, or a directory and its content. Succeeds if it is already gone.
absl::Status RemovePath(const std::string& path);

}  // namespace accelslice
