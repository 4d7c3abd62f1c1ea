// The addresses that the HTTP server and its client share.
#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace accelslice {

struct TcpEndpoint {
  // Takes "127.0.0.1:9410", "[::1]:9410", "localhost:9410" or ":9410".
  static absl::StatusOr<TcpEndpoint> Parse(const std::string& host_port);

  std::string ToString() const;

  std::string host;  // Without brackets. Empty means every address.
  int port = 0;
};

}  // namespace accelslice
