// `accelslice drain`, on the node.

#include <iostream>

#include "daemon/commands/commands.h"
#include "daemon/kube/api_client.h"
#include "daemon/kubectl/drainer.h"
#include "daemon/status/client.h"
#include "hal/status.h"

namespace accelslice {
namespace {

absl::Status WithAdvice(const absl::Status& failure) {
  if (failure.ok()) return failure;
  return {failure.code(),
          absl::StrCat("cannot evict pods from here (", failure.message(),
                       "); use `kubectl accelslice drain NODE DEVICE`, which has your own rights")};
}

}  // namespace

absl::Status Drain(const Flags& flags) {
  ASSIGN_OR_RETURN(const api::Status status, FetchStatusUnix(flags.AdminSocket()));
  ASSIGN_OR_RETURN(const std::vector<api::Device> devices, FindDevices(flags.operand, status));
  Clock clock;
  const auto api = ConnectApi(flags.kubeconfig,
                              flags.node_name.empty() ? status.node() : flags.node_name, clock);
  // Before the cordon, which only another command on the node could lift.
  RETURN_IF_ERROR(WithAdvice(api.ok() ? CheckMayDrain(**api, devices) : api.status()));

  ASSIGN_OR_RETURN(const std::string cordoned,
                   PostCordon(flags.AdminSocket(), flags.operand,
                              flags.reason.empty() ? devices[0].cordon_reason() : flags.reason));
  std::cout << cordoned;
  // The socket is gone while the daemon restarts.
  const auto fetch_status = [&]() -> absl::StatusOr<api::Status> {
    absl::StatusOr<api::Status> fetched = FetchStatusUnix(flags.AdminSocket());
    if (!fetched.ok()) return absl::UnavailableError(fetched.status().message());
    return fetched;
  };
  return DrainDevice({**api, fetch_status, clock, std::cout}, flags.operand,
                     {flags.force, flags.timeout});
}

}  // namespace accelslice
