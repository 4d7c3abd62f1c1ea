// Asks i915 or xe for a card's memory, and learns on the way whether the card is wedged.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/statusor.h"

namespace accelslice::intel {

// ioctl(2) on one DRM node, which stays open as long as this lives. Returns 0 or an errno.
using Ioctl = std::function<int(uint32_t request, void* argument)>;
// Called from several threads at once.
using NodeOpener = std::function<absl::StatusOr<Ioctl>(const std::string& path)>;

absl::StatusOr<Ioctl> OpenDrmNode(const std::string& path);

// All zero for a GPU without memory of its own, and for one that is wedged.
struct DrmAnswer {
  bool wedged = false;
  uint64_t total_bytes = 0;
  uint64_t used_bytes = 0;  // Zero if the caller lacks CAP_PERFMON.
};

absl::StatusOr<DrmAnswer> QueryI915(const Ioctl& call);
absl::StatusOr<DrmAnswer> QueryXe(const Ioctl& call);

}  // namespace accelslice::intel
