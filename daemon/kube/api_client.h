// The Api over HTTPS.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "daemon/base/clock.h"
#include "daemon/kube/api.h"
#include "daemon/kube/credentials.h"

namespace accelslice {

// Reads the credentials and makes no call. An empty `kubeconfig` means the pod's service account,
// and is kNotFound outside a pod.
absl::StatusOr<std::unique_ptr<Api>> ConnectApi(const std::string& kubeconfig,
                                                std::string node_name, Clock& clock);
absl::StatusOr<std::unique_ptr<Api>> ConnectApi(Credentials credentials, std::string node_name,
                                                Clock& clock);

}  // namespace accelslice
