// The host's file system as a backend sees it, and the one sysfs reader. Paths are written as on
// the host ("/sys/class/drm") wherever the root is mounted. Immutable, so safe to share.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace accelslice {

class HostRoot {
 public:
  // Is told of each of the host's paths that is asked for, from any thread.
  using Observer = std::function<void(absl::string_view path)>;

  explicit HostRoot(absl::string_view directory, Observer observer = nullptr);

  // Where this process finds the host's `path`.
  std::string Path(absl::string_view path) const;
  // The host's `path` without symbolic links, followed as the host would: an absolute target
  // starts at the host's root. kNotFound if it leads nowhere.
  absl::StatusOr<std::string> Resolve(absl::string_view path) const;

  bool Exists(absl::string_view path) const;
  // A file of at most 1 MiB, without surrounding white space. Error codes are those of files.h.
  absl::StatusOr<std::string> Read(absl::string_view path) const;
  // A decimal number, or a hexadecimal one after "0x". Anything else is kDataLoss.
  absl::StatusOr<int64_t> ReadNumber(absl::string_view path) const;
  // The last component of a symbolic link's target.
  absl::StatusOr<std::string> LinkName(absl::string_view path) const;
  // The entries that start with `prefix`, in natural order.
  absl::StatusOr<std::vector<std::string>> List(absl::string_view path,
                                                absl::string_view prefix = "") const;
  // Stores `value` in an attribute, which must exist.
  absl::Status Write(absl::string_view path, absl::string_view value) const;

 private:
  std::string directory_;  // No trailing slash: empty for "/".
  Observer observer_;
};

// The start of `text` in quotes, escaped, for a message about bad input.
std::string Excerpt(absl::string_view text);

}  // namespace accelslice
