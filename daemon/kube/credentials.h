// Where the API server is, and how to prove who we are to it.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "daemon/base/memory_file.h"
#include "daemon/base/tcp_endpoint.h"

namespace accelslice {

// Files are named and not read, so that a rotated token or certificate is picked up. Those that do
// not apply are empty.
struct Credentials {
  TcpEndpoint server;
  bool tls = true;
  std::string path_prefix;  // For a server behind a proxy.
  std::string ca_file;      // Empty for the system's authorities.
  std::string token_file;
  std::string certificate_file;
  std::string key_file;
  std::vector<MemoryFile> memory_files;  // A kubeconfig's inline data.
};

// kNotFound outside a pod, or in one without a service account's token.
absl::StatusOr<Credentials> InClusterCredentials();
// Those of the current context. Refuses one that would not verify the server.
absl::StatusOr<Credentials> KubeconfigCredentials(const std::string& path);

}  // namespace accelslice
