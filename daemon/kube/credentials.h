// Where the API server is, and how to prove who we are to it.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "daemon/base/http_client.h"

namespace accelslice {

// Those that do not apply are empty.
struct Credentials {
  HttpTarget target;
  std::string path_prefix;  // For a server behind a reverse proxy.
  std::string token;
  // Read for each call, so that it can be rotated. As in Kubernetes' own client, it wins.
  std::string token_file;
};

// kNotFound outside a pod, or in one without a service account's token.
absl::StatusOr<Credentials> InClusterCredentials();
// Those of the current context. Refuses one that would not verify the server.
absl::StatusOr<Credentials> KubeconfigCredentials(const std::string& path);

}  // namespace accelslice
