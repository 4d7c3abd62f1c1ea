#include "hal/card_checks.h"

#include <algorithm>

#include "absl/strings/str_join.h"

namespace accelslice {

absl::StatusOr<std::string> BoundDriver(const HostRoot& root, const PciAddress& address,
                                        absl::string_view noun,
                                        std::span<const char* const> drivers) {
  std::string bound = root.LinkName(address.SysfsPath("driver")).value_or("");
  if (std::ranges::count(drivers, bound) > 0) return bound;
  return absl::FailedPreconditionError(
      absl::StrCat("the ", noun, " at ", address.ToString(),
                   bound.empty() ? " has no driver; load " : " is bound to " + bound + ", not to ",
                   absl::StrJoin(drivers, " or ")));
}

Health CheckNodes(const HostRoot& root, const Device& device) {
  for (const std::string& node : device.device_nodes) {
    if (!root.Exists(node)) return Health::Unhealthy(absl::StrCat(node, " is missing"));
  }
  return {};
}

absl::Status UnknownPartition(const Device& device, const Slice& slice) {
  return absl::InvalidArgumentError(
      absl::StrCat(device.id.str(), " takes no partition such as ", Excerpt(slice.partition)));
}

}  // namespace accelslice
