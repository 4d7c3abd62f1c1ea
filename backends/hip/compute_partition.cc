#include "backends/hip/compute_partition.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "backends/hip/kfd_topology.h"
#include "backends/hip/names.h"
#include "hal/await_change.h"
#include "hal/status.h"

namespace accelslice::hip {
namespace {

// The driver's usual reason for refusing is a process on any of the host's cards.
absl::Status Refusal(const HostRoot& root, absl::string_view cause) {
  const auto users = root.List(kKfdProcesses);
  if (!users.ok() || users->empty()) return absl::FailedPreconditionError(cause);
  return absl::FailedPreconditionError(absl::StrCat(cause, "; a process has ", kKfdNode, " open"));
}

}  // namespace

bool NeedsPartitioning(const HostRoot& root, const PciAddress& card, const std::string& mode) {
  const absl::StatusOr<std::string> current = root.Read(card.SysfsPath(kCurrentPartition));
  return current.ok() ? *current != mode : !absl::IsNotFound(current.status());
}

absl::Status Partition(const HostRoot& root, const PciAddress& card, const std::string& mode,
                       std::chrono::steady_clock::time_point deadline) {
  const std::string control = card.SysfsPath(kCurrentPartition);
  RETURN_IF_ERROR(root.Read(control).status());
  ASSIGN_OR_RETURN(const std::string available,
                   root.Read(card.SysfsPath("available_compute_partition")));
  if (!absl::StrContains(available, mode)) {
    return absl::InvalidArgumentError(absl::StrCat("it offers only ", Excerpt(available)));
  }

  const std::string generation = ReadKfdGeneration(root);
  if (const absl::Status written = root.Write(control, mode); !written.ok()) {
    return Refusal(root, written.message());
  }
  const bool settled = AwaitChange(deadline - std::chrono::steady_clock::now(), [&] {
    return ReadKfdGeneration(root) != generation || NeedsPartitioning(root, card, mode);
  });
  ASSIGN_OR_RETURN(const std::string current, root.Read(control));
  if (current != mode) return Refusal(root, absl::StrCat("the driver kept ", Excerpt(current)));
  if (settled) return absl::OkStatus();
  return absl::DeadlineExceededError("the driver took the mode, but KFD has not followed yet");
}

}  // namespace accelslice::hip
